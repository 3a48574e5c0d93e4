// Steps serves two tools that write each run and each step to a journal: "restartable", and
// "plain", which is not.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/tenon/tenon/internal/test/interop/replicas"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/storeurl"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func main() {
	var opts mcp.Options
	addr, storeURL := flag.String("http", "", "the address"), flag.String("store", "", "the store's URL")
	journal := flag.String("journal", "", "the journal's path")
	flag.DurationVar(&opts.Limits.TaskWait, "wait", 0, "Limits.TaskWait")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	store, err := storeurl.Configure(ctx, &opts, *storeURL, "")
	must(err)
	defer store.Close()
	scopes := []string{"work"}
	guard, err := auth.New(auth.Options{Verify: func(_ context.Context, token string) (*mcp.Caller, error) {
		name, ok := strings.CutPrefix(token, replicas.TokenPrefix)
		if !ok {
			return nil, auth.ErrInvalidToken
		}
		return &mcp.Caller{Subject: name, Scopes: scopes}, nil
	}})
	must(err)

	srv, w := mcp.NewServer("steps", "1", &opts), worker{replicas.Journal(*journal)}
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "restartable", Scopes: scopes, Tasks: mcp.TasksOptional, Restartable: true}, w.run),
		mcp.NewTool(mcp.ToolInfo{Name: "plain", Scopes: scopes, Tasks: mcp.TasksOptional}, w.run),
	)
	must(srv.Run(ctx, &mcp.RunOptions{Addr: *addr, HTTP: transport.HTTPOptions{Auth: guard}}))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

type worker struct{ journal replicas.Journal }

func (w worker) run(ctx context.Context, in replicas.Work) (out replicas.Outcome, err error) {
	if ctx, err = mcp.Detach(ctx); err != nil {
		return out, err
	}
	req, run := mcp.RequestFrom(ctx), rand.Text()
	_, takesTasks := req.Capabilities().Extensions[protocol.ExtensionTasks]
	out.Task, out.Origin = mcp.TaskID(ctx), fmt.Sprint(mcp.CallerFrom(ctx).Subject, " ", req.Version, " ", takesTasks)
	note := func(event replicas.Event, step int, value string) {
		must(w.journal.Add(replicas.Entry{Event: event, PID: os.Getpid(), Task: out.Task, Run: run, Step: step, Value: value}))
	}
	note(replicas.RunBegan, 0, out.Origin)
	for step := 1; step <= in.Steps; step++ {
		key := fmt.Sprint("step ", step)
		value, err := mcp.Once(ctx, key, func() (string, error) {
			note(replicas.StepBegan, step, mcp.IdempotencyKey(ctx, key))
			if err := w.work(ctx, in, step); err != nil {
				return "", err
			}
			value := fmt.Sprint(key, " of run ", run)
			note(replicas.StepEnded, step, value)
			return value, nil
		})
		if err != nil {
			return out, err
		}
		note(replicas.OnceReturned, step, value)
		out.Values = append(out.Values, value)
	}
	return out, nil
}

func (w worker) work(ctx context.Context, in replicas.Work, step int) error {
	// The sleep ignores ctx, so that a run that has lost its task still tries to store the step.
	time.Sleep(time.Duration(in.StepMs) * time.Millisecond)
	if step == in.CrashAt {
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}
	for step == in.HoldAt && !w.released() {
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (w worker) released() bool {
	entries, err := w.journal.Read()
	must(err)
	return slices.ContainsFunc(entries, func(e replicas.Entry) bool { return e.Event == replicas.Released })
}
