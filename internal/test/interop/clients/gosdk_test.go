package clients_test

import (
	"os/exec"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

func TestOfficialGoClient(t *testing.T) {
	url := harness.Serve(t, example, nil, harness.Root()).URL()
	for _, revision := range []string{"2024-11-05", "2025-03-26", "2025-06-18", legacy, modern} {
		transports := map[string]sdk.Transport{
			"stdio": &sdk.CommandTransport{Command: exec.Command(harness.Build(t, example), harness.Root())},
			"http":  &sdk.StreamableClientTransport{Endpoint: url},
		}
		if revision != modern {
			transports["sse"] = &sdk.SSEClientTransport{Endpoint: url}
		}
		for name, transport := range transports {
			t.Run(revision+"/"+name, func(t *testing.T) { browse(t, transport, revision).verify(t, revision) })
		}
	}
}

func browse(t *testing.T, transport sdk.Transport, revision string) seen {
	ctx := t.Context()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "browse", Version: "1.0.0"}, nil)
	session, err := client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	must(err)
	defer func() {
		if err := session.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	}()

	s := seen{Revision: session.InitializeResult().ProtocolVersion}
	for tool, err := range session.Tools(ctx, nil) {
		must(err)
		s.Tools = append(s.Tools, tool.Name)
	}
	for _, c := range plan.Calls {
		reply, err := session.CallTool(ctx, &sdk.CallToolParams{Name: c.Name, Arguments: c.Arguments})
		must(err)
		r := result{IsError: reply.IsError}
		for _, block := range reply.Content {
			r.Text += block.(*sdk.TextContent).Text
		}
		s.Calls = append(s.Calls, r)
	}
	for resource, err := range session.Resources(ctx, nil) {
		must(err)
		s.Resources = append(s.Resources, resource.URI)
	}
	read, err := session.ReadResource(ctx, &sdk.ReadResourceParams{URI: plan.URI})
	must(err)
	s.Resource = read.Contents[0].Text
	return s
}
