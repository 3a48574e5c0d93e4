//go:build unix

package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// stats is the server's state after a garbage collection.
type stats struct {
	protocol.ResultBase
	Heap       int64 `json:"heap"`
	Stacks     int64 `json:"stacks"`
	Goroutines int   `json:"goroutines"`
	Waiting    int64 `json:"waiting"`
}

// serve is the process under load. It logs its URL to standard output.
func serve() error {
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	srv := mcp.NewServer("load", "1.0.0", &mcp.Options{Logger: slog.New(slog.NewJSONHandler(os.Stdout, nil))})

	var waiting atomic.Int64
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "outlast"}, func(ctx context.Context, _ struct{}) (string, error) {
		waiting.Add(1)
		<-stopping.Done()
		select { // It works on well into the shutdown.
		case <-time.After(time.Second):
			return "finished", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}))
	srv.AddMethod("load/change", func(context.Context, *mcp.Request) (protocol.Result, error) {
		srv.ListChanged(mcp.KindTool)
		return nil, nil
	})
	srv.AddMethod("load/stats", func(context.Context, *mcp.Request) (protocol.Result, error) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&m)
		return &stats{Heap: int64(m.HeapAlloc), Stacks: int64(m.StackInuse), Goroutines: runtime.NumGoroutine(), Waiting: waiting.Load()}, nil
	})
	return srv.Run(stopping, &mcp.RunOptions{Addr: ":0"})
}
