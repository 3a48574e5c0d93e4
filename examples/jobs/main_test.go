package main

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func TestReport(t *testing.T) {
	for name, test := range map[string]struct {
		version protocol.Version
		tasks   bool
	}{
		"Task":   {protocol.V20260728, true},
		"Modern": {protocol.V20260728, false},
		"Legacy": {protocol.V20251125, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := &client.Options{Version: test.version, MaxRounds: 1, Answer: func(context.Context, protocol.InputRequest) (any, error) {
					return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{"publish":true}`)}, nil
				}}
				opts.Capabilities.Elicitation = protocol.Fields{}
				if test.tasks {
					opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
				}
				c, err := client.Connect(t.Context(), client.InMemory(t.Context(), newServer(nil)), opts)
				if err != nil {
					t.Fatal(err)
				}
				defer c.Close()

				var progress []string
				watch := &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) { progress = append(progress, p.Message) }}
				result, err := c.CallTool(t.Context(), "report", reportIn{Pages: 3, PageMs: 2500}, watch)
				detached, isTask := errors.AsType[*client.TaskError](err)
				if isTask {
					result, err = c.WaitTask(t.Context(), detached.Task.TaskID, watch)
				}
				if err != nil || isTask != test.tasks {
					t.Fatalf("error %v; a task: %v", err, isTask)
				}
				if got := string(result.StructuredContent); got != `{"pages":3,"published":true}` {
					t.Errorf("result = %s, %v", got, result.Content)
				}
				// A task asks its question, and clears its status, before a poll sees the last page.
				progress = slices.DeleteFunc(progress, func(text string) bool { return text == "" || text == "wrote page 3 of 3" })
				if want := []string{"wrote page 1 of 3", "wrote page 2 of 3"}; !slices.Equal(progress, want) {
					t.Errorf("progress = %q, want %q", progress, want)
				}
			})
		})
	}
}

func TestSettings(t *testing.T) {
	key := strings.Repeat("k", 32)
	stopped, stop := context.WithCancel(t.Context())
	stop()
	for _, test := range []struct{ redisURL, key, want string }{
		{"", "", ""},
		{"", key, ""},
		{"", "hunter2", "TENON_KEY has 7 bytes"},
		{"redis://127.0.0.1:0", "", "-redis needs TENON_KEY"},
		{"redis://127.0.0.1:0", key[1:] + "\n", "TENON_KEY has 31 bytes"},
		{"localhost:0", key, "-redis needs a URL"},
		{"redis://:hunter2@127.0.0.1:port", key, "invalid port"},
	} {
		var got string
		if err := run(stopped, "127.0.0.1:0", test.redisURL, test.key); err != nil {
			got = err.Error()
		}
		if (got == "") != (test.want == "") || !strings.Contains(got, test.want) || strings.Contains(got, "hunter2") {
			t.Errorf("-redis %q, key %q: error %q, want %q and no secret", test.redisURL, test.key, got, test.want)
		}
	}
}
