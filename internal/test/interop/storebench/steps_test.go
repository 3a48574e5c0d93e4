package storebench

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// BenchmarkSteps reports the wall time of a restartable task whose steps do no work, from the
// call to the result.
func BenchmarkSteps(b *testing.B) {
	onEachStore(b, func(b *testing.B, store mcp.Store, keys [][]byte) {
		for _, steps := range []int{1000, 10_000} {
			b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) { measureSteps(b, store, keys, steps) })
		}
	})
}

func measureSteps(b *testing.B, store mcp.Store, keys [][]byte, steps int) {
	value, returned := strings.Repeat("x", 100), make(chan struct{}, 1)
	info := mcp.ToolInfo{Name: "work", Tasks: mcp.TasksRequired, Restartable: true}
	c := serveTool(b, store, keys, mcp.NewTool(info, func(ctx context.Context, _ struct{}) (string, error) {
		defer func() { returned <- struct{}{} }()
		ctx, err := mcp.Detach(ctx)
		for i := 0; i < steps && err == nil; i++ {
			_, err = mcp.Once(ctx, fmt.Sprint("step ", i), func() (string, error) { return value, nil })
		}
		return "done", err
	}))
	for b.Loop() {
		id, err := startTask(b.Context(), c)
		must(b, err)
		<-returned
		task, err := c.GetTask(b.Context(), id)
		for ; err == nil && task.Status == protocol.TaskWorking; task, err = c.GetTask(b.Context(), id) {
			time.Sleep(100 * time.Microsecond)
		}
		must(b, err)
		if !strings.Contains(string(task.Result), `"done"`) {
			b.Fatalf("the task is %s (%s), with the result %s", task.Status, task.StatusMessage, task.Result)
		}
	}
}
