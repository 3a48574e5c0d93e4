package clientside_test

import (
	"strings"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
)

func TestTheTypeScriptClientTakesAMendedList(t *testing.T) {
	s := fake.Start(t, legacy, fake.Script{"tools/list": fake.Replies(`{"tools":[
		{"name":"php","inputSchema":{"type":"object","properties":[]}},
		{"name":"bare","inputSchema":{}},
		{"name":"nulls","description":null,"annotations":null,"outputSchema":null,"inputSchema":{"type":"object","required":null}},
		{"name":"text","inputSchema":{"type":"string"}},
		{"name":"boolean","inputSchema":{"type":"object","properties":{"any":true}}},
		{"name":"hints","inputSchema":{"type":"object"},"annotations":[],"_meta":[]},
		{"name":"dangling","inputSchema":{"type":"object"},"outputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}}}},
		{"name":"good","inputSchema":{"type":"object"}}]}`)})
	g := openGateway(t, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}})
	for url, want := range map[string]string{s.URL: "rejected", signedIn(t, g.Scoped("up")).URL: "php bare nulls boolean hints dangling good"} {
		if got := strings.TrimSpace(string(harness.RunNode(t, "list.mjs", url))); got != want {
			t.Errorf("listed %q, want %q", got, want)
		}
	}
}
