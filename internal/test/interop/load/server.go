//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing/fstest"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/redisstore"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	heavyKey = "the-heavy-callers-key"
	otherKey = "the-other-callers-key"

	largeFile, largeBytes   = "file:///large.txt", 8_000_000
	mediumFile, mediumBytes = "file:///medium.txt", 300_000
)

// serverOptions hold all that differs from the defaults.
type serverOptions struct {
	Auth  bool
	Stdio bool // As well as HTTP.
	Redis string
}

// stats is the server's state after a garbage collection.
type stats struct {
	protocol.ResultBase
	Heap       int64 `json:"heap"`
	Stacks     int64 `json:"stacks"`
	Goroutines int   `json:"goroutines"`
	Waiting    int64 `json:"waiting"`
}

// serve is the process under load. The first line of its log has its URL.
func serve(options string) error {
	var o serverOptions
	if err := json.Unmarshal([]byte(options), &o); err != nil {
		return err
	}
	stopping, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	opts := mcp.Options{Logger: slog.New(slog.NewJSONHandler(os.Stderr, nil))}
	if o.Redis != "" {
		address, err := redis.ParseURL(o.Redis)
		if err != nil {
			return err
		}
		opts.Store, opts.Keys = redisstore.New(redis.NewClient(address)), [][]byte{bytes.Repeat([]byte("k"), 32)}
	}
	run := mcp.RunOptions{Addr: ":0"}
	if o.Auth {
		guard, err := auth.New(auth.Options{Keys: map[string]mcp.Caller{heavyKey: {Subject: "heavy"}, otherKey: {Subject: "other"}}})
		if err != nil {
			return err
		}
		run.HTTP.Auth = guard
	}
	srv := mcp.NewServer("load", "1.0.0", &opts)
	equip(stopping, srv)
	if o.Stdio {
		go func() { _ = transport.ServeStdio(stopping, srv, nil) }() // Its client sees a failure.
	}
	return srv.Run(stopping, &run)
}

type (
	size struct {
		Bytes int `json:"bytes"`
	}
	text struct {
		Text string `json:"text"`
	}
	boundedItems struct {
		Items []struct {
			Colour string `json:"colour" default:"red"`
		} `json:"items" maxItems:"10"`
	}
	openItems struct {
		Items any `json:"items"`
	}
)

const writtenSchema = `{"type":"object","properties":{"items":{"type":"array","items":{"type":"object"}}}}`

func take[In any](context.Context, In) (string, error) { return "taken", nil }

func asTask[In any](name string, f func(context.Context, In) (string, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Tasks: mcp.TasksOptional}, func(ctx context.Context, in In) (string, error) {
		ctx, err := mcp.Detach(ctx)
		if err != nil {
			return "", err
		}
		return f(ctx, in)
	})
}

func equip(stopping context.Context, srv *mcp.Server) {
	var waiting atomic.Int64
	outlast := func(ctx context.Context, _ struct{}) (string, error) {
		waiting.Add(1)
		<-stopping.Done()
		select { // It works on well into the shutdown.
		case <-time.After(time.Second):
			return "finished", nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	produce := func(_ context.Context, in size) (string, error) { return strings.Repeat("x", in.Bytes), nil }
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "outlast"}, outlast),
		asTask("outlasting_task", outlast),
		mcp.NewTool(mcp.ToolInfo{Name: "produce"}, produce),
		asTask("task", produce),
		asTask("asking_task", func(ctx context.Context, _ struct{}) (string, error) {
			_, err := mcp.Elicit[text](ctx, "first", "Which text?")
			if err == nil {
				_, err = mcp.Elicit[text](ctx, "second", "Which other text?")
			}
			return "answered", err
		}),
		mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in text) (string, error) { return in.Text, nil }),
		mcp.NewTool(mcp.ToolInfo{Name: "bounded"}, take[boundedItems]),
		mcp.NewTool(mcp.ToolInfo{Name: "open"}, take[openItems]),
		mcp.NewTool(mcp.ToolInfo{Name: "written", InputSchema: json.RawMessage(writtenSchema)}, take[map[string]any]),
		mcp.NewTool(mcp.ToolInfo{Name: "ask"}, func(ctx context.Context, _ struct{}) (string, error) {
			waiting.Add(1)
			defer waiting.Add(-1)
			answer, err := mcp.Elicit[text](ctx, "q", "Which text?")
			return answer.Text, err
		}),
	)
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "note://{id}"}, func(context.Context, string, map[string]string) (string, error) { return "", nil }))
	srv.AddResourceSource(mcp.NewFS(fstest.MapFS{
		"large.txt":  {Data: bytes.Repeat([]byte("x"), largeBytes)},
		"medium.txt": {Data: bytes.Repeat([]byte("x"), mediumBytes)},
	}, nil))
	srv.AddMethod(mcp.MethodInfo{Name: "load/change"}, func(context.Context, *mcp.Request) (protocol.Result, error) {
		srv.ListChanged(mcp.KindTool)
		return nil, nil
	})
	srv.AddMethod(mcp.MethodInfo{Name: "load/stats"}, func(context.Context, *mcp.Request) (protocol.Result, error) {
		var m runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&m)
		return &stats{Heap: int64(m.HeapAlloc), Stacks: int64(m.StackInuse), Goroutines: runtime.NumGoroutine(), Waiting: waiting.Load()}, nil
	})
}
