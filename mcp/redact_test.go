package mcp_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

func TestClientsGetASummaryOfNetworkErrors(t *testing.T) {
	cause := &url.Error{Op: "Get", URL: "https://api.internal/v1?key=SECRET", Err: errors.New("EOF")}
	fault := fmt.Errorf("loading the weather: %w", cause)
	fail := func(context.Context) (string, error) { return "", fault }
	inEras(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		srv.AddTools(plainTool("tool", fail), taskTool(mcp.ToolInfo{Name: "task"}, fail),
			plainTool("long", func(context.Context) (string, error) { return "", fmt.Errorf("%w%2000s", fault, ".") }))
		addForwarder(srv, mcp.ToolInfo{Name: "via"})
		noProgram := &fs.PathError{Op: "fork/exec", Path: "/opt/convert", Err: fs.ErrNotExist}
		srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "a://r"}, "", fault), resourceOf(mcp.ResourceInfo{URI: "a://converted"}, "", noProgram))
		for name, err := range map[string]error{"failing": fault, "missing": errors.Join(fault, mcp.ErrNotFound)} {
			srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: name}, func(context.Context, struct{}) (string, error) { return "", err }))
		}
		srv.AddMethod(mcp.MethodInfo{Name: "example/fail"}, func(context.Context, *mcp.Request) (protocol.Result, error) { return nil, fault })
		if err := overflow.Install(srv, &overflow.Options{Budget: 1000}); err != nil {
			t.Fatal(err)
		}
		p := visit(t, srv, v)
		want := func(text string) {
			t.Helper()
			wire.WantText(t, text, "loading the weather: a network request failed", "!SECRET", "!api.internal")
		}
		wantLogged := func(text string) {
			t.Helper()
			want(text)
			references := regexp.MustCompile(`\(reference (\w+)\)`).FindAllStringSubmatch(text, -1)
			if len(references) != 1 || !regexp.MustCompile("reference="+references[0][1]+".*key=SECRET").MatchString(log.String()) {
				t.Errorf("%s does not lead to the whole error in the log:\n%s", text, &log)
			}
		}
		wantLogged(p.Call("tool", "{}").WantToolError().ToolText())
		wantLogged(p.Call("via", `{"tool":"tool"}`).WantToolError().ToolText())
		want(p.Call("long", "{}").WantToolError("result://").Text)
		wantLogged(p.Read("a://r").Want(200, -32603).Text)
		p.Read("a://converted").Want(200, -32603, "a command failed", "!/opt")
		wantLogged(p.Do("prompts/get", `"name":"failing"`).Want(200, -32603).Text)
		wantLogged(p.Do("prompts/get", `"name":"missing"`).Want(200, -32602).Text)
		wantLogged(p.Do("example/fail", "").Want(200, -32603).Text)
		if v == modernRev {
			c := taskClient().At(p.Site)
			id := c.StartTask("task")
			time.Sleep(time.Second)
			wantLogged(c.WantTask(id, "completed").String())
		}
	})
}
