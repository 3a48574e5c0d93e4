package storebench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// A watchedStore tells when a task's result has been stored. Polling for it would make the
// number of reads depend on the store's speed.
type watchedStore struct {
	mcp.Store
	results sync.Map // Of a chan struct{}, by task.
}

func (s *watchedStore) stored(task string) chan struct{} {
	signal, _ := s.results.LoadOrStore(task, make(chan struct{}, 2)) // Reading the result is a change too.
	return signal.(chan struct{})
}

func (s *watchedStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	swapped, err := s.Store.Swap(ctx, key, old, next, ttl)
	if task, isTask := strings.CutPrefix(key, "tenon:bench:task:"); isTask && swapped && old != nil && next != nil {
		s.stored(task) <- struct{}{}
	}
	return swapped, err
}

// taskLife starts a task that ends at once, and fetches its result.
func taskLife(b *testing.B, inner mcp.Store, keys [][]byte) operation {
	store := &watchedStore{Store: inner}
	c := serveTool(b, store, kv.SealingKeys(keys, inner), mcp.NewTool(mcp.ToolInfo{Name: "work", Tasks: mcp.TasksRequired},
		func(ctx context.Context, _ struct{}) (string, error) {
			_, err := mcp.Detach(ctx)
			return "done", err
		}))
	return func(ctx context.Context) error {
		id, err := startTask(ctx, c)
		if err != nil {
			return err
		}
		defer store.results.Delete(id)
		select {
		case <-store.stored(id):
		case <-ctx.Done():
			return ctx.Err()
		}
		task, err := c.GetTask(ctx, id)
		if err == nil && !strings.Contains(string(task.Result), `"done"`) {
			err = fmt.Errorf("the task is %s, with the result %s", task.Status, task.Result)
		}
		return err
	}
}

// serveTool returns a client, which has the tasks extension, of a new server in process.
func serveTool(b *testing.B, store mcp.Store, keys [][]byte, tool mcp.Tool) *client.Client {
	srv := mcp.NewServer("bench", "1", &mcp.Options{Store: store, Keys: keys, Logger: quiet})
	b.Cleanup(func() { must(b, srv.Shutdown(context.Background())) })
	srv.AddTools(tool)
	opts := &client.Options{Version: protocol.V20260728}
	opts.Capabilities.Extensions = map[string]protocol.Fields{protocol.ExtensionTasks: {}}
	c, err := client.Connect(b.Context(), client.InMemory(b.Context(), srv), opts)
	must(b, err)
	b.Cleanup(func() { c.Close() })
	return c
}

func startTask(ctx context.Context, c *client.Client) (id string, err error) {
	_, err = c.CallTool(ctx, "work", nil, nil)
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		return started.Task.TaskID, nil
	}
	return "", fmt.Errorf("want a task, got %w", err)
}
