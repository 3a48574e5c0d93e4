package clients_test

import (
	"encoding/json"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

func TestTypeScriptClients(t *testing.T) {
	harness.Node(t)
	url := harness.Serve(t, example, nil, harness.Root()).URL()
	targets := map[string][]string{"stdio": {harness.Build(t, example), harness.Root()}, "http": {url}, "sse": {url}}
	planJSON, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		client, revision string
		transports       []string
	}{
		{"sdk", legacy, []string{"stdio", "http", "sse"}},
		{"client-legacy", legacy, []string{"stdio", "http", "sse"}},
		{"client-auto", modern, []string{"stdio", "http"}},
		{"client-pinned", modern, []string{"stdio", "http"}},
	} {
		for _, transport := range c.transports {
			t.Run(c.client+"/"+transport, func(t *testing.T) {
				args := append([]string{c.client, transport, string(planJSON)}, targets[transport]...)
				var s seen
				if err := json.Unmarshal(harness.RunNode(t, "browse.mjs", args...), &s); err != nil {
					t.Fatal(err)
				}
				s.verify(t, c.revision)
			})
		}
	}
}
