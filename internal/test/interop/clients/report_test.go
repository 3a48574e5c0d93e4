package clients_test

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/protocol"
)

// The clients give up on a request after 60 s, and the tool takes 90 s. Both sides have their defaults.
func TestTypeScriptClientsGetTheResultOfLongWork(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 90 s")
	}
	harness.Node(t)
	const jobs = "examples/jobs"
	targets := map[string]string{"stdio": harness.Build(t, jobs), "http": harness.Serve(t, jobs, nil).URL()}
	var running sync.WaitGroup // t.Parallel would allow only one for each core.
	defer running.Wait()
	for client, revision := range map[string]string{"sdk": legacy, "client-legacy": legacy, "client-pinned": modern} {
		for transport, target := range targets {
			running.Go(func() {
				t.Run(client+"/"+transport, func(t *testing.T) {
					verifyReport(t, harness.RunNode(t, "report.mjs", client, transport, "90", target), revision)
				})
			})
		}
	}
}

func verifyReport(t *testing.T, output []byte, revision string) {
	var s struct {
		Revision                                   string
		Tools, Checked, Interim, Questions, Faults []string
		Result                                     protocol.CallToolResult
	}
	if err := json.Unmarshal(output, &s); err != nil {
		t.Fatal(err)
	}
	if s.Revision != revision || len(s.Faults) > 0 {
		t.Errorf("revision %q, want %q; the client reported %q", s.Revision, revision, s.Faults)
	}
	if want := []string{"report", "wait_for_task", "cancel_task"}; !slices.Equal(s.Tools, want) || !slices.Contains(s.Checked, "report") {
		t.Errorf("tools = %q, want %q; those with an output schema are %q", s.Tools, want, s.Checked)
	}
	if len(s.Interim) == 0 || !strings.Contains(s.Interim[0], "wrote page ") {
		t.Errorf("interim results = %q, want one with the progress", s.Interim)
	}
	if want := []string{"Publish the 90-page report?"}; !slices.Equal(s.Questions, want) {
		t.Errorf("questions = %q, want %q", s.Questions, want)
	}
	if got := string(s.Result.StructuredContent); s.Result.IsError || got != `{"pages":90,"published":true}` {
		t.Errorf("result = %s, %q", got, harness.Text(&s.Result))
	}
}
