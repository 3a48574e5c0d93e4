package mcp_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// An offering completes every argument with the same values.
type offering struct {
	mcp.Resource
	values []string
}

func (o offering) Complete(context.Context, protocol.CompleteArgument, map[string]string) (protocol.Completion, error) {
	return protocol.Completion{Values: o.values, Total: new(len(o.values))}, nil
}

func completeURI(p *wire.Client, template, name, value, filled string) *wire.Reply {
	return p.Do("completion/complete", `"ref":{"type":"ref/resource","uri":%q},"argument":{"name":%q,"value":%q},"context":{"arguments":{%s}}`, template, name, value, filled)
}

func TestCompletionLeavesOutWhatIsHidden(t *testing.T) {
	for _, tt := range []struct{ template, name, filled, value, hidden string }{
		{"tickets://{id}", "id", "", "7", "tickets://7"},
		{"tickets://{id}", "id", "", "é b", "tickets://é b"},
		{"tickets://{id}", "id", "", "é/b", "tickets://%C3%A9%2Fb"},
		{"repo://{owner}/{name}", "name", `"owner":"acme"`, "plans", "repo://acme/plans"},
		{"repo://{owner}/{name}", "owner", `"name":"plans"`, "acme", "repo://acme/plans"},
		{"file:///{+path}", "path", "", "a/b", "file:///a/b"},
		{"t://x{/path*}", "path", "", "a/b", "t://x/a/b"},
		{"t://find{?user-id,page}", "user-id", `"page":"2"`, "7", "t://find?user-id=7&page=2"},
	} {
		bubble(t, tt.hidden, func(t *testing.T) {
			for _, sourced := range []bool{false, true} {
				srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != tt.hidden }})
				r := offering{namedResource(tt.template), []string{"6", tt.value, "8"}}
				if sourced {
					srv.AddResourceSource(&templateSource{listSource[mcp.Resource]{items: []mcp.Resource{r}}})
				} else {
					srv.AddResources(r)
				}
				completeURI(visit(t, srv, modernRev), tt.template, tt.name, "", tt.filled).OK(`"values":["6","8"]`, `"total":2`)
				completeURI(visit(t, srv, modernRev), tt.template, "other", "", fmt.Sprintf(`%q:"6"`, tt.name)).OK(`"values":[]`)
			}
		})
	}

	bubble(t, "scopes", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(offering{namedResource("tickets://{id}"), []string{"6", "7"}}, namedResource("tickets://7", "staff"))
		p := visit(t, srv, modernRev)
		completeURI(p, "tickets://{id}", "id", "", "").OK(`"values":["6"]`)
		completeURI(p.As(&mcp.Caller{Scopes: []string{"staff"}}), "tickets://{id}", "id", "", "").OK(`"values":["6","7"]`)
	})

	bubble(t, "many", func(t *testing.T) {
		var ids, even []string
		for n := range 1000 {
			if ids = append(ids, strconv.Itoa(n)); n%2 == 0 {
				even = append(even, strconv.Quote(ids[n]))
			}
		}
		srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool {
			return !strings.ContainsAny(item.Name[len(item.Name)-1:], "13579")
		}})
		srv.AddResources(offering{namedResource("tickets://{id}"), ids})
		completeURI(visit(t, srv, modernRev), "tickets://{id}", "id", "", "").
			OK(fmt.Sprintf(`"values":[%s]`, strings.Join(even[:100], ",")), `"hasMore":true`, "!total")
	})
}
