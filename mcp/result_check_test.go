package mcp_test

import (
	"context"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestAForbiddenResultIsAnInternalError(t *testing.T) {
	roots := &protocol.InputRequiredResult{InputRequests: map[string]protocol.InputRequest{"r": {Method: protocol.MethodListRoots}}}
	disguised := &protocol.OpenResult{ResultBase: protocol.ResultBase{ResultType: protocol.ResultInputRequired}}
	task := &protocol.Task{ResultBase: protocol.ResultBase{ResultType: protocol.ResultTask}, TaskID: "1"}
	for name, tt := range map[string]struct {
		method       string
		result       protocol.Result
		capabilities string
		refusal      string // In the modern era. The legacy one refuses them all.
	}{
		"Call":           {"tools/call", roots, wire.Capabilities, ""},
		"Prompt":         {"prompts/get", roots, wire.Capabilities, ""},
		"MethodThatAsks": {"x/asks", roots, wire.Capabilities, ""},
		"List":           {"tools/list", roots, wire.Capabilities, "cannot have an input_required result"},
		"Method":         {"x/plain", roots, wire.Capabilities, "cannot have an input_required result"},
		"OtherType":      {"x/plain", disguised, wire.Capabilities, "cannot have an input_required result"},
		"NoQuestion":     {"tools/call", &protocol.InputRequiredResult{}, wire.Capabilities, "needs questions or a state"},
		"NoCapability":   {"tools/call", roots, "{}", "roots"},
		"NoTasks":        {"tools/call", task, "{}", "tasks extension"},
		"TaskOnAList":    {"tools/list", task, taskClient().Capabilities, "cannot have a task"},
	} {
		t.Run(name, func(t *testing.T) {
			inEras(t, func(t *testing.T, v protocol.Version) {
				var log logBuffer
				srv := quietServer(mcp.Options{Logger: log.logger()})
				answer := func(context.Context, *mcp.Request) (protocol.Result, error) { return tt.result, nil }
				srv.AddMethod(mcp.MethodInfo{Name: "x/plain"}, answer)
				srv.AddMethod(mcp.MethodInfo{Name: "x/asks", Asks: true}, answer)
				p := visit(t, srv, v)
				srv.Use(func(next mcp.Handler) mcp.Handler {
					return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
						if req.Version.HasMethod(req.Method) {
							return answer(ctx, req)
						}
						return next(ctx, req)
					}
				})
				p.Capabilities = tt.capabilities
				switch r := p.Do(tt.method, `"name":"t"`); {
				case v == modernRev && tt.refusal == "":
					r.OK(`"resultType":"input_required"`)
					wire.WantText(t, &log, "!level=ERROR")
				case v == modernRev:
					r.Want(200, -32603, tt.refusal)
					wire.WantText(t, &log, "level=ERROR", tt.refusal)
				default:
					r.Want(200, -32603)
					wire.WantText(t, &log, "level=ERROR", string(v))
				}
			})
		})
	}
}
