package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// counting returns a server that counts the requests for a method.
func counting(method string, count *atomic.Int32) *mcp.Server {
	srv := newServer()
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == method {
				count.Add(1)
			}
			return next(ctx, req)
		}
	})
	return srv
}

func TestManyResourcesCostOneSubscription(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var listens atomic.Int32
		srv, ctx := counting(protocol.MethodListen, &listens), t.Context()
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://{id}"}, func(context.Context, string, map[string]string) (string, error) { return "", nil }))
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, srv)})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		var filter protocol.SubscriptionFilter
		for i := range 50 {
			filter.ResourceSubscriptions = append(filter.ResourceSubscriptions, fmt.Sprint("a://", i))
		}
		synctest.Wait()
		listens.Store(0)
		for range 2 {
			sub, err := c.Subscribe(ctx, filter)
			if err != nil {
				t.Fatal(err)
			}
			srv.ResourceUpdated("a://49")
			if change, err := sub.Next(ctx); change.URI != "a://49" {
				t.Errorf("got %v, %v", change, err)
			}
		}
		wantEqual(t, fmt.Sprint(listens.Load()), "1")
	})
}

func TestCancellingATaskThatWaitsForAnAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cancels atomic.Int32
		srv, ctx := counting(protocol.MethodCancelTask, &cancels), t.Context()
		addTask(srv, "greet", func(ctx context.Context) (string, error) {
			ctx, _ = mcp.Detach(ctx)
			return greet(ctx)
		})
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv), Relay: true})
		opts := answering(modern)
		opts.MaxRounds = -1
		c := connect(t, client.InMemory(ctx, g.Server()), opts)
		_, err := c.CallTool(ctx, "up__greet", nil, nil)
		started, ok := errors.AsType[*client.TaskError](err)
		if !ok {
			t.Fatalf("got %v", err)
		}
		id := started.Task.TaskID
		if _, err := c.WaitTask(ctx, id, nil); !errors.As(err, &started) || started.Task.Status != protocol.TaskInputRequired {
			t.Fatalf("got %v", err)
		}
		other := connect(t, client.InMemory(mcp.ContextWithCaller(ctx, &mcp.Caller{Subject: "other"}), g.Server()), opts)
		if other.CancelTask(ctx, id) == nil || cancels.Load() != 0 {
			t.Error("another caller cancelled the task")
		}
		if err := c.CancelTask(ctx, id); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		wantEqual(t, fmt.Sprint(cancels.Load()), "1")
	})
}

func TestAQuestionAboutAReadFailsNoToolCall(t *testing.T) {
	began, answered, finish := make(chan struct{}), make(chan struct{}), make(chan struct{})
	c, _ := scripted(t, modern, legacy, fake.Script{
		"tools/call": func(r *fake.Request) {
			close(began)
			<-finish
			r.Reply(done)
		},
		"resources/read": func(r *fake.Request) {
			r.Event(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{"message":"?"}}`)
			<-answered
			r.Event(r.Response(`{"contents":[{"uri":"a:b","text":"x"}]}`))
		},
		"": func(*fake.Request) { close(answered) },
	})
	go func() {
		<-began
		read(t.Context(), c, "a:b")
		close(finish)
	}()
	wantEqual(t, said(t.Context(), c, "up__t", nil), "done")
}

func TestLooseResultsPass(t *testing.T) {
	for _, result := range []string{`{}`, `{"content":null,"isError":null,"_meta":null,"structuredContent":null}`, `{"content":[{"type":"text","text":"\ud83d","annotations":null}]}`} {
		c, _ := scripted(t, modern, legacy, fake.Script{"tools/call": fake.Replies(result)})
		if r, err := c.CallTool(t.Context(), "up__t", nil, nil); err != nil || r.IsError {
			t.Errorf("%s: got %+v, %v", result, r, err)
		}
	}
}
