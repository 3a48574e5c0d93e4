package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// connect returns a client that agrees to publish.
func connect(t *testing.T, srv *mcp.Server, version protocol.Version, tasks bool) *client.Client {
	t.Helper()
	opts := &client.Options{Version: version, MaxRounds: 1, Answer: func(context.Context, protocol.InputRequest) (any, error) {
		return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{"publish":true}`)}, nil
	}}
	opts.Capabilities.Elicitation = protocol.Fields{}
	if tasks {
		opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	}
	c, err := client.Connect(t.Context(), client.InMemory(t.Context(), srv), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		if err := srv.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return c
}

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
				c := connect(t, newServer(nil), test.version, test.tasks)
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

func TestAReportGoesOnAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := &mcp.Options{Store: mcp.NewMemoryStore()}
		first := newServer(opts)
		_, err := connect(t, first, protocol.V20260728, true).CallTool(t.Context(), "report", reportIn{Pages: 5, PageMs: 10_000}, nil)
		detached, isTask := errors.AsType[*client.TaskError](err)
		if !isTask {
			t.Fatalf("got %v, want a task", err)
		}
		time.Sleep(25 * time.Second)
		if err := first.Shutdown(t.Context()); err != nil {
			t.Fatal(err)
		}

		var progress []string
		watch := &client.CallOptions{OnProgress: func(p *protocol.ProgressParams) { progress = append(progress, p.Message) }}
		result, err := connect(t, newServer(opts), protocol.V20260728, true).WaitTask(t.Context(), detached.Task.TaskID, watch)
		if err != nil || string(result.StructuredContent) != `{"pages":5,"published":true}` {
			t.Fatalf("result %+v, error %v", result, err)
		}
		if len(progress) > 0 && progress[0] == "wrote page 2 of 5" { // The first server's last status.
			progress = progress[1:]
		}
		progress = slices.DeleteFunc(progress, func(text string) bool { return text == "" || text == "wrote page 5 of 5" })
		if want := []string{"wrote page 3 of 5", "wrote page 4 of 5"}; !slices.Equal(progress, want) {
			t.Errorf("progress = %q, want %q", progress, want)
		}
	})
}

// The tests of mcp/storeurl run this program, and kill it.
func TestTheDefaultFileYieldsToTheFlag(t *testing.T) {
	state := t.TempDir()
	t.Setenv("XDG_STATE_HOME", state)
	t.Setenv("TENON_STORE", "")
	t.Setenv("TENON_KEY", "")
	for _, storeURL := range []string{"memory:", ""} {
		if err := run(t.Context(), "127.0.0.1:no-such-port:0", storeURL); err == nil {
			t.Fatal("it served")
		}
		if _, err := os.Stat(filepath.Join(state, "tenon", "jobs.db")); (err == nil) != (storeURL == "") {
			t.Errorf("-store %q: %v", storeURL, err)
		}
	}
}
