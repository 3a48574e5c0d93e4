package modelcontext_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const budget = 3000

// rows returns a JSON list that is far over the budget.
func rows() string {
	var all []string
	for i := range 100 {
		all = append(all, fmt.Sprintf(`{"id":%d,"at":"2026-01-02T03:04:05Z","note":"%s"}`, i, strings.Repeat("語🙂", i%20)))
	}
	return "[" + strings.Join(all, ",") + "]"
}

func jsonTool(name, outputSchema, value string) mcp.Tool {
	// SkipValidation lets "broken" reach the client, and is how a gateway serves tools.
	info := mcp.ToolInfo{Name: name, OutputSchema: json.RawMessage(outputSchema), SkipValidation: name == "broken" || name == "closed"}
	return mcp.NewTool(info, func(context.Context, struct{}) (*protocol.CallToolResult, error) {
		return &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(value)}, StructuredContent: []byte(value)}, nil
	})
}

func TestTypeScriptClientsAcceptPreviews(t *testing.T) {
	harness.Node(t)
	const list = `{"type":"array","minItems":3,"items":{"type":"object","required":["id","at","note"],"properties":{"at":{"type":"string","format":"date-time"}}}}`
	object, link := `{"rows":`+rows()+`}`, `"https://example.com/`+strings.Repeat("a", 400)+`"`
	cases := map[string]struct {
		schema, value string
		whole         bool // No marked preview fits its schema.
	}{
		"open":   {schema: `{"type":"object","required":["rows"],"properties":{"rows":` + list + `}}`, value: object},
		"closed": {schema: `{"type":"object","additionalProperties":false,"properties":{"rows":` + list + `}}`, value: object},
		"list":   {schema: list, value: rows()},
		"string": {schema: `{"type":"object","additionalProperties":false,"properties":{"text":{"type":"string"}}}`, value: `{"text":"` + strings.Repeat("word ", 1000) + `"}`},
		"links": {
			schema: `{"type":"object","additionalProperties":false,"properties":{"links":{"type":"array","items":{"type":"string","format":"uri"}}}}`,
			value:  `{"links":[` + strings.Repeat(link+",", 20) + link + `]}`, whole: true,
		},
		"formats": {
			schema: `{"type":"object","properties":{"link":{"type":"string","format":"uri"},"data":{"type":"string","format":"byte"}}}`,
			value:  `{"link":` + link + `,"data":"` + strings.Repeat("AAAA", 1500) + `"}`,
		},
		"unfit": {schema: `{"type":"object","required":["rows"],"properties":{"rows":{"minItems":100,"allOf":[` + list + `]}}}`, value: object, whole: true},
	}
	srv := mcp.NewServer("rows", "1", nil)
	srv.AddTools(jsonTool("broken", `{"type":"object","required":["rows"]}`, `{}`))
	pinned := []string{"broken"}
	for name, c := range cases {
		srv.AddTools(jsonTool(name, c.schema, c.value))
		pinned = append(pinned, name)
	}
	must(t, overflow.Install(srv, &overflow.Options{Budget: budget}))
	must(t, toolsearch.Install(srv, &toolsearch.Options{Pinned: pinned}))
	site := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	defer site.Close()
	defer func() { must(t, srv.Shutdown(context.Background())) }()

	for _, mode := range []string{"sdk", "legacy", "2026-07-28"} {
		t.Run(mode, func(t *testing.T) {
			var seen map[string]struct {
				Refused, Resource, Pages string
				Structured               string
				Size                     int
				IsError                  bool
			}
			must(t, json.Unmarshal(harness.RunNode(t, "previews.mjs", append([]string{mode, site.URL}, pinned...)...), &seen))
			if got := seen["broken"].Refused; !strings.Contains(got, "output schema") {
				t.Errorf("the client does not check output schemas: %q", got)
			}
			for name, c := range cases {
				for _, call := range []string{name, "call_tool " + name} {
					got := seen[call]
					if c.whole {
						got.Size -= utf8.RuneCountInString(c.value)
					}
					markedOrWhole := c.whole && got.Structured == c.value || !c.whole && strings.Contains(got.Structured, "Shortened.")
					if got.Refused != "" || got.Size > budget || got.IsError || !markedOrWhole {
						t.Errorf("%s: refused %q, %d characters, isError %t, structured %.300s", call, got.Refused, got.Size, got.IsError, got.Structured)
					}
					if got.Resource != c.value || got.Pages != c.value {
						t.Errorf("%s: the resource has %d bytes and the pages %d, want %d", call, len(got.Resource), len(got.Pages), len(c.value))
					}
				}
			}
		})
	}
}

func TestResultsInAStore(t *testing.T) {
	harness.OnEach(t, []harness.Kind{harness.PostgreSQL, harness.SQLite}, func(t *testing.T, db harness.Database) { shareAResult(t, db) })
}

func TestResultsInRedis(t *testing.T) {
	server := harness.StartRedis(t)
	a, b, uri := shareAResult(t, harness.Database{URL: server.URL(), Key: strings.Repeat("k", 32)})
	server.Do("config", "set", "maxmemory", "1")
	if got := a.Tool("list", nil).OK(); !strings.Contains(got.Text, "The rest is unavailable") || len(got.Content) != 2 {
		t.Errorf("with Redis full, got %s", got.Text)
	}
	b.Resource(uri).Want(rows())
}

// shareAResult returns clients of two replicas, and a result that one has kept and the other has read.
func shareAResult(t *testing.T, db harness.Database) (a, b *mcptest.Client, uri string) {
	longList := "[" + strings.Repeat(rows()+",", 200) + "[]]"
	replica := func() *mcptest.Client {
		srv := mcp.NewServer("rows", "1", &mcp.Options{Store: db.Open(t), Keys: db.Keys(), Logger: quiet})
		t.Cleanup(func() { must(t, srv.Shutdown(context.Background())) })
		srv.AddTools(jsonTool("list", `{"type":"array"}`, rows()), jsonTool("long", `{"type":"array"}`, longList))
		must(t, overflow.Install(srv, &overflow.Options{Budget: budget}))
		return mcptest.Connect(t, srv, &mcptest.Options{Caller: &mcp.Caller{Subject: "ada"}})
	}
	a, b = replica(), replica()
	uri = a.Tool("list", nil).OK().Content[2].Link.URI
	b.Resource(uri).Want(rows())
	b.As(&mcp.Caller{Subject: "bob"}).Resource(uri).WantError("not found")

	long := a.Tool("long", nil).OK().Content[2].Link.URI // It is stored in parts.
	b.Resource(long).Want(longList)
	if got := b.Tool("read_result", map[string]string{"uri": long, "pointer": "/150/99/id"}).OK(); got.Content[0].Text != "99" {
		t.Errorf("a pointer selects %s", got.Text)
	}
	return a, b, uri
}
