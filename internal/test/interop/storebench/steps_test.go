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
// call to the result. The deletion of its steps follows in the background, and is reported apart.
func BenchmarkSteps(b *testing.B) {
	onEachStore(b, func(b *testing.B, store mcp.Store, keys [][]byte) {
		for _, steps := range []int{1000, 10_000} {
			b.Run(fmt.Sprint("steps=", steps), func(b *testing.B) { measureSteps(b, store, keys, steps) })
		}
	})
}

func measureSteps(b *testing.B, store mcp.Store, keys [][]byte, steps int) {
	hasLastStep := func(id string) bool {
		entry, err := store.Get(b.Context(), fmt.Sprintf("tenon:bench:steps:%s/%010d", id, steps-1))
		return entry != nil || err != nil
	}
	value, stored := strings.Repeat("x", 100), make(chan bool, 1)
	info := mcp.ToolInfo{Name: "work", Tasks: mcp.TasksRequired, Restartable: true}
	c := serveTool(b, store, keys, mcp.NewTool(info, func(ctx context.Context, _ struct{}) (string, error) {
		ctx, err := mcp.Detach(ctx)
		for i := 0; i < steps && err == nil; i++ {
			_, err = mcp.Once(ctx, fmt.Sprint("step ", i), func() (string, error) { return value, nil })
		}
		stored <- hasLastStep(mcp.TaskID(ctx))
		return "done", err
	}))
	var deleting time.Duration
	for b.Loop() {
		id, err := startTask(b.Context(), c)
		must(b, err)
		if !<-stored {
			b.Fatal("the last step is not in the store")
		}
		task, err := c.GetTask(b.Context(), id)
		for ; err == nil && task.Status == protocol.TaskWorking; task, err = c.GetTask(b.Context(), id) {
			time.Sleep(100 * time.Microsecond)
		}
		must(b, err)
		if !strings.Contains(string(task.Result), `"done"`) {
			b.Fatalf("the task is %s (%s), with the result %s", task.Status, task.StatusMessage, task.Result)
		}

		b.StopTimer()
		ended := time.Now()
		for ; hasLastStep(id); time.Sleep(20 * time.Millisecond) {
			if time.Since(ended) > 2*time.Minute {
				b.Fatal("the steps were not deleted")
			}
		}
		deleting += time.Since(ended)
		b.StartTimer()
	}
	b.ReportMetric(deleting.Seconds()/float64(b.N), "s-until-deleted")
}
