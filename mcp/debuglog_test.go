package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestDebugLogHasOutcomes(t *testing.T) {
	type in struct {
		Word string `json:"word" maxLength:"12"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		addGate(srv)
		srv.AddTools(
			mcp.NewTool(mcp.ToolInfo{Name: "echo"}, func(_ context.Context, in in) (string, error) { return in.Word, nil }),
			mcp.NewTool(mcp.ToolInfo{Name: "fail"}, func(_ context.Context, in in) (string, error) { return "", errors.New(in.Word) }),
		)
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "ping"}, func(context.Context, struct{ To netip.Addr }) (string, error) { return "", nil }))
		c := visit(t, srv, v)
		c.Call("ping", `{"To":"private"}`).WantToolError("invalid arguments: To: not a valid netip.Addr")
		c.Call("echo", `{"word":"private"}`).OK()
		c.Call("fail", `{"word":"private"}`).WantToolError("private")
		c.Call("echo", `{"word":"private and too long"}`).WantToolError()
		c.Call("missing", `{}`)
		srv.AddResources()
		notFound := c.Do("resources/read", `"uri":"doc://private"`).Code()
		if call := c.StartCall("wait"); c.Modern() {
			call.HangUp()
		} else {
			c.Cancel(call.ID)
		}
		synctest.Wait()
		wire.WantText(t, log.String(), "name=echo outcome=ok", "name=fail outcome=tool_error", "name=echo outcome=invalid_arguments",
			"name=ping outcome=invalid_arguments", "name=missing outcome=error code=-32602", "name=wait outcome=cancelled", "!private")
		for line := range strings.Lines(log.String()) {
			if strings.Contains(line, "resources/read") {
				wire.WantText(t, line, fmt.Sprint("code=", notFound))
			}
		}
		wire.WantText(t, log.String(), "method=resources/read")
	})
}

func TestDebugLogHasOutcomesOfTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		c := visit(t, srv, modernRev)
		c.Capabilities = `{"elicitation":{},"extensions":{"` + protocol.ExtensionTasks + `":{}}}`
		for outcome, work := range map[string]func(context.Context) error{
			"ok":         func(context.Context) error { return nil },
			"tool_error": func(context.Context) error { return errors.New("private") },
			"error":      func(context.Context) error { panic("broken") },
			"cancelled":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
			"input_required": func(ctx context.Context) error {
				_, err := mcp.Elicit[nameForm](ctx, "who", "Who?")
				return err
			},
		} {
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: outcome, Tasks: mcp.TasksRequired}, func(ctx context.Context, _ struct{}) (string, error) {
				ctx, err := mcp.Detach(ctx)
				if err != nil {
					return "", err
				}
				return "", work(ctx)
			}))
			c.Task("cancel", c.StartTask(outcome)).Wait()
			synctest.Wait()
			wire.WantText(t, log.String(), "name="+outcome+" outcome=task", `"mcp: task" name=`+outcome+" outcome="+outcome, "!private")
		}
	})
}
