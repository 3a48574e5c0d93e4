package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/mcp/internal/wait"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestAWaitOutlastsRefusalsAndKeepsItsPace(t *testing.T) {
	inEras(t, func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client) {
		var waits, refusals atomic.Int32
		var notice protocol.Result
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (result protocol.Result, err error) {
				switch {
				case req.Name == "export":
					notice, err = next(ctx, req)
					return notice, err
				case req.Name != "wait_for_task":
				case refusals.Add(-1) >= 0:
					return nil, &jsonrpc.Error{Code: mcp.CodeUnavailable, Message: "busy", Data: []byte(`{"retryAfterMs":1000}`)}
				case waits.Add(1) <= 10:
					return notice, nil
				}
				return next(ctx, req)
			}
		})
		c := dial(client.Options{})
		refusals.Store(2)
		time.AfterFunc(52500*time.Millisecond, func() {
			if n := waits.Load(); n != 5 { // The notice came after 45 s, and the refusals took 3 s.
				t.Errorf("%d waits in 4.5 s", n)
			}
		})
		if got := text(t, c, "export", nil); got != "exported" {
			t.Errorf("got %q", got)
		}
		srv.want(t, 1, 0)
	})
}

func TestAWaitGivesUpOnAQuestionThatIsNeverAsked(t *testing.T) {
	inEras(t, func(t *testing.T, srv *slowServer, dial func(client.Options) *client.Client) {
		var stalls, cancels atomic.Int32
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Name == interim.CancelTool {
					cancels.Add(1)
				} else if req.Name == interim.WaitTool && stalls.Add(-1) >= 0 {
					var params struct {
						Arguments map[string]string `json:"arguments"`
					}
					err := json.Unmarshal(req.Params, &params)
					task := &protocol.Task{TaskID: params.Arguments[interim.Argument], Status: protocol.TaskInputRequired}
					return (&interim.Notice{Task: task, WaitTool: interim.WaitTool, CancelTool: interim.CancelTool}).Result(), err
				}
				return next(ctx, req)
			}
		})
		c := dial(client.Options{})
		stalls.Store(30)
		if got := text(t, c, "export", nil); got != "exported" {
			t.Errorf("got %q", got)
		}
		stalls.Store(1000)
		if _, err := c.CallTool(t.Context(), "export", nil, nil); !errors.As(err, new(*client.TaskError)) || cancels.Load() != 1 {
			t.Errorf("got %v after %d cancellations", err, cancels.Load())
		}
	})
}

func TestALongCallOutlastsItsServer(t *testing.T) {
	for _, v := range []protocol.Version{modern, legacy} {
		synctest.Test(t, func(t *testing.T) {
			store := mcp.NewMemoryStore()
			var current atomic.Pointer[mcp.Server]
			deploy := func() {
				srv := newServer(mcp.Options{Store: store})
				info := mcp.ToolInfo{Name: "export", Tasks: mcp.TasksOptional, Restartable: true}
				srv.AddTools(mcp.NewTool(info, func(ctx context.Context, _ none) (string, error) {
					ctx, err := mcp.Detach(ctx)
					for page := 0; page < 12 && err == nil; page++ {
						_, err = mcp.Once(ctx, fmt.Sprint(page), func() (bool, error) { return true, wait.For(ctx, 10*time.Second) })
					}
					return "exported", err
				}))
				t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
				if old := current.Swap(srv); old != nil {
					_ = old.Shutdown(t.Context())
				}
			}
			deploy()
			time.AfterFunc(15*time.Second, deploy) // During the call,
			time.AfterFunc(75*time.Second, deploy) // and during a wait.
			c := connect(t, client.Dialer(func(context.Context) (jsonrpc.Stream, error) {
				return transport.Pipe(t.Context(), current.Load(), nil), nil
			}), client.Options{Version: v})
			if got := text(t, c, "export", nil); got != "exported" {
				t.Errorf("got %q", got)
			}
		})
	}
}
