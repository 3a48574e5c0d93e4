package gateway_test

import (
	"context"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

func TestASkillsEntryHasOnlyTheFilesThatTheCallerMayRead(t *testing.T) {
	eachPair(t, func(t *testing.T, caller, upstream protocol.Version) {
		srv, ctx := newServer(upstream), t.Context()
		if _, err := skills.Install(srv, fstest.MapFS{
			"refunds/SKILL.md": {Data: []byte("---\nname: refunds\ndescription: Refund.\n---\n")},
			"refunds/email.md": {}, "refunds/denied.md": {}, "refunds/hidden.md": {},
		}, nil); err != nil {
			t.Fatal(err)
		}
		g := start(t, gateway.Options{
			Allow:  func(_ context.Context, _ string, item mcp.Item) bool { return !strings.Contains(item.Name, "denied") },
			Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return !strings.Contains(item.Name, "hidden") }},
		}, gateway.Upstream{Name: "shop", Endpoint: overHTTP(t, srv)})
		for _, front := range []*mcp.Server{g.Server(), g.Scoped("shop")} {
			c := connect(t, overHTTP(t, front), host(caller))
			var files []string
			add := func(skill *skills.Skill, err error) bool {
				if err != nil {
					t.Fatal(err)
				}
				for _, file := range skill.Files {
					files = append(files, file.Path)
				}
				return true
			}
			add(skills.Get(ctx, c, "skill://refunds/SKILL.md"))
			skills.List(ctx, c)(add)
			wantEqual(t, strings.Join(files, " "), "SKILL.md email.md SKILL.md email.md")
		}
	})
}
