package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return ""
}

func toolTaking[In any](info mcp.ToolInfo) mcp.Tool {
	return mcp.NewTool(info, func(context.Context, In) (string, error) { return "", nil })
}

func TestMistakesNameTheCulprit(t *testing.T) {
	type badTag struct {
		Count int `json:"count" minimum:"few"`
	}
	type badHeader struct {
		List []string `json:"list" header:"List"`
	}
	x := mcp.ToolInfo{Name: "x"}
	withSchema := func(text string) mcp.Tool {
		return toolTaking[any](mcp.ToolInfo{Name: "x", InputSchema: json.RawMessage(text)})
	}
	for _, tt := range []struct {
		definition any
		want       []string
	}{
		{namedTool(""), []string{"needs a Name"}},
		{namedTool("a b"), []string{`"a b"`}},
		{namedTool(strings.Repeat("n", 129)), []string{"128"}},
		{namedTool("taken"), []string{`tool "taken"`, "twice"}},
		{namedTool("x", `a"b`), []string{`tool "x"`, "scope"}},
		{toolTaking[badTag](x), []string{`tool "x"`, "Count", "minimum"}},
		{toolTaking[badHeader](x), []string{`tool "x"`, "header"}},
		{toolTaking[int](x), []string{`tool "x"`, "input schema"}},
		{toolTaking[any](mcp.ToolInfo{Name: "x", Tasks: 9}), []string{`tool "x"`, "Tasks"}},
		{mcp.NewTool[any, string](x, nil), []string{`tool "x"`, "nil"}},
		{mcp.NewTool(x, func(context.Context, any) (chan int, error) { return nil, nil }), []string{"output schema", "chan int"}},
		{withSchema(`{`), []string{`tool "x"`, "input schema"}},
		{withSchema(`{"type":"array"}`), []string{`"object"`}},
		{withSchema(`{"type":"object","$ref":"https://schemas.invalid/a.json"}`), []string{"schemas.invalid"}},
		{withSchema(`{"type":"object","$schema":"https://schemas.invalid/dialect"}`), []string{"schemas.invalid/dialect"}},
		{namedResource("today"), []string{`"today"`, "scheme"}},
		{namedResource("notes/{day}"), []string{`"notes/{day}"`, "scheme"}},
		{namedResource("a://{id"), []string{`"a://{id"`, "template"}},
		{namedResource("a://taken"), []string{`resource "a://taken"`, "twice"}},
		{namedResource("a://x", "a b"), []string{`"a://x"`, "scope"}},
		{mcp.NewResource[string](mcp.ResourceInfo{URI: "a://x"}, nil), []string{`"a://x"`, "nil"}},
		{namedPrompt(""), []string{"needs a Name"}},
		{namedPrompt("taken"), []string{`prompt "taken"`, "twice"}},
		{mcp.NewPrompt[any, string](mcp.PromptInfo{Name: "x"}, nil), []string{`prompt "x"`, "nil"}},
		{mcp.NewPrompt(mcp.PromptInfo{Name: "x"}, func(context.Context, badTag) (string, error) { return "", nil }), []string{`prompt "x"`, "Count"}},
		{nil, []string{"nil"}},
	} {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("taken"))
		srv.AddResources(namedResource("a://taken"))
		srv.AddPrompts(namedPrompt("taken"))
		changes, add := mcp.Changes{Tools: []mcp.Tool{nil}}, func() { srv.AddTools(nil) }
		switch d := tt.definition.(type) {
		case mcp.Tool:
			changes, add = mcp.Changes{Tools: []mcp.Tool{d}}, func() { srv.AddTools(d) }
		case mcp.Resource:
			changes, add = mcp.Changes{Resources: []mcp.Resource{d}}, func() { srv.AddResources(d) }
		case mcp.Prompt:
			changes, add = mcp.Changes{Prompts: []mcp.Prompt{d}}, func() { srv.AddPrompts(d) }
		}
		wire.WantText(t, fmt.Sprint(srv.Update(changes)), append(tt.want, "!<nil>")...)
		wire.WantText(t, panicOf(add), append(tt.want, "mcp: ")...)
	}
}

func TestMisuseOfAServerPanics(t *testing.T) {
	srv := quietServer(mcp.Options{})
	empty := func(context.Context, *mcp.Request) (protocol.Result, error) { return nil, nil }
	srv.AddMethod(mcp.MethodInfo{Name: "x/y"}, empty)
	for want, f := range map[string]func(){
		"Options.Versions": func() { quietServer(mcp.Options{Versions: []protocol.Version{"2020-01-01"}}) },
		"Options.Keys":     func() { quietServer(mcp.Options{Keys: [][]byte{[]byte("short")}}) },
		"built in":         func() { srv.AddMethod(mcp.MethodInfo{Name: "tools/call"}, empty) },
		"needs a handler":  func() { srv.AddMethod(mcp.MethodInfo{Name: "x/z"}, nil) },
		"added twice":      func() { srv.AddMethod(mcp.MethodInfo{Name: "x/y"}, empty) },
		"not a Kind":       func() { srv.ListChanged("tools") },
		"is nil":           func() { srv.AddToolSource(nil) },
		"positive numbers": func() { mcp.RateLimit(0, 1) },
	} {
		wire.WantText(t, panicOf(f), want)
	}
}

func TestUnportableToolNameWarnsOnce(t *testing.T) {
	var log logBuffer
	quietServer(mcp.Options{Logger: log.logger()}).AddTools(namedTool("a.b"), namedTool("a_b"), namedTool(strings.Repeat("n", 65)))
	wantSame(t, "warnings", strings.Count(log.String(), "WARN"), 2)
	wire.WantText(t, &log, "tool=a.b", "!a_b")
}

func TestUpdateIsAllOrNothing(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("b"), namedTool("a"))
		p := visit(t, srv, v)
		a, b := mcp.Item{Kind: mcp.KindTool, Name: "a"}, mcp.Item{Kind: mcp.KindTool, Name: "b"}
		for _, bad := range []mcp.Changes{
			{Remove: []mcp.Item{a}, Tools: []mcp.Tool{namedTool("c"), namedTool("b")}},
			{Remove: []mcp.Item{a}, Tools: []mcp.Tool{namedTool("a"), namedTool("a")}},
			{Remove: []mcp.Item{a}, Prompts: []mcp.Prompt{namedPrompt("")}},
			{Remove: []mcp.Item{a, {Name: "b"}}},
			{Remove: []mcp.Item{a}, Tools: []mcp.Tool{toolTaking[any](mcp.ToolInfo{Name: "c", Meta: protocol.Fields{"k": []byte("{")}})}},
		} {
			if srv.Update(bad) == nil {
				t.Errorf("Update took %+v", bad)
			}
			wantSame(t, "tools", p.Do("tools/list", "").Names(), "a b")
		}
		err := srv.Update(mcp.Changes{
			Remove: []mcp.Item{a, b, {Kind: mcp.KindPrompt, Name: "never added"}},
			Tools:  []mcp.Tool{namedTool("c"), plainTool("a", func(context.Context) (string, error) { return "new", nil })},
		})
		wantSame(t, "error", err, nil)
		wantSame(t, "tools", p.Do("tools/list", "").Names(), "a c")
		wantSame(t, "a", p.Call("a", "{}").ToolText(), "new")
		p.Call("b", "{}").Want(200, -32602, "unknown tool")
	})
}

func TestReplacedToolIsNeverMissing(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("a"))
		p := visit(t, srv, v)
		for range 20 {
			var updates sync.WaitGroup
			updates.Go(func() {
				for range 20 {
					wantSame(t, "error", srv.Update(mcp.Changes{Remove: []mcp.Item{{Kind: mcp.KindTool, Name: "a"}}, Tools: []mcp.Tool{namedTool("a")}}), nil)
				}
			})
			p.Call("a", "{}").OK()
			wantSame(t, "tools", p.Do("tools/list", "").Names(), "a")
			updates.Wait()
		}
	})
}

func TestCapabilitiesFollowWhatIsAdded(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Instructions: "Be brief.", Title: "Test"})
		p := visit(t, srv, v)
		greet := func() *wire.Reply {
			if v == modernRev {
				return p.Do("server/discover", "")
			}
			return p.Do("initialize", `"protocolVersion":%q`, v)
		}
		greet().OK(`"Be brief."`, `"title":"Test"`, `!"tools"`, `!"resources"`, `!"prompts"`, `!"completions"`)
		for method, key := range map[string]string{"tools/list": "tools", "resources/list": "resources", "resources/templates/list": "resourceTemplates", "prompts/list": "prompts"} {
			if r := p.Do(method, ""); v == modernRev {
				r.Want(404, -32601)
			} else {
				r.OK(`"` + key + `":[]`)
			}
		}
		srv.AddTools()
		srv.AddResources()
		greet().OK(`"tools":{"listChanged":true}`, `"subscribe":true`, `"completions"`, `!"prompts"`)
		p.Do("tools/list", "").OK(`"tools":[]`)
	})
}
