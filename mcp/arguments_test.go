package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type echoArgs struct {
	N     int64  `json:"n" default:"7"`
	On    bool   `json:"on" default:"true"`
	IDs   []int  `json:"ids,omitempty" maxItems:"3"`
	Name  string `json:"name,omitempty"`
	Order string `json:"order,omitempty" enum:"new,old"`
}

const echoSchema = `{"type":"object","additionalProperties":false,"properties":{"n":{"type":"integer","default":7},` +
	`"on":{"type":"boolean","default":true},"ids":{"type":"array","items":{"type":"integer"},"maxItems":3},` +
	`"name":{"type":"string"},"order":{"type":"string","enum":["new","old"]}}}`

// A handTool implements mcp.Tool without NewTool.
type handTool struct {
	info mcp.ToolInfo
	call func(json.RawMessage) (*protocol.CallToolResult, error)
}

func (h handTool) Info() mcp.ToolInfo { return h.info }

func (h handTool) Call(_ context.Context, args json.RawMessage) (*protocol.CallToolResult, error) {
	return h.call(args)
}

// echoServer has two tools that print the same arguments: "typed", and "hand" with a hand-written schema.
func echoServer(opts mcp.Options) (srv *mcp.Server, runs *int) {
	srv, runs = quietServer(opts), new(int)
	echo := func(_ context.Context, in echoArgs) (string, error) {
		*runs++
		return strings.TrimSpace(fmt.Sprintln(in.N, in.On, in.IDs, in.Name)), nil
	}
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "typed"}, echo), mcp.NewTool(mcp.ToolInfo{Name: "hand", InputSchema: json.RawMessage(echoSchema)}, echo))
	return srv, runs
}

func TestArgumentsAsClientsSendThem(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv, _ := echoServer(mcp.Options{DropArguments: []string{"toolCallId", "name"}})
		p := visit(t, srv, v)
		for _, tool := range []string{"typed", "hand"} {
			for args, want := range map[string]string{
				`{"n":"5","on":"false","ids":"[1,2]"}`: "5 false [1 2]",
				`{"name":"5"}`:                         "7 true [] 5",
				`{"n":null,"ids":null,"order":null}`:   "7 true []",
				`null`:                                 "7 true []",
				`[ ]`:                                  "7 true []",
				`{"n":"","order":"","name":""}`:        "7 true []",
				`{"n":0,"on":false}`:                   "0 false []",
				`{"n":9007199254740993}`:               "9007199254740993 true []",
				`{"n":5.0,"ids":[1e2]}`:                "5 true [100]",
				`{"name":"a\ud83d"}`:                   "7 true [] a\ufffd",
				`{"toolCallId":"c1","name":"kept"}`:    "7 true [] kept",
			} {
				wantSame(t, tool+args, p.Call(tool, args).OK().ToolText(), want)
			}
			wantSame(t, "no arguments", p.Do("tools/call", `"name":%q`, tool).OK().ToolText(), "7 true []")
		}
	})
}

func TestFaultyArgumentsNeverReachTheTool(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv, runs := echoServer(mcp.Options{})
		p := visit(t, srv, v)
		for _, tool := range []string{"typed", "hand"} {
			for args, want := range map[string][]string{
				`{"n":"five"}`:                           {"n", "integer", "five"},
				`{"name":12345678901234567890}`:          {"name", "expected a string"},
				`{"n":5.5}`:                              {"integer", "5.5"},
				`{"title":"x"}`:                          {"title", "name", "order"},
				`{"name":"a","Name":"b"}`:                {"Name"},
				`{"on":2,"ids":[1,"x"],"order":"first"}`: {"boolean", "ids", `"x"`, "first", "new", "old"},
				`{"ids":[1,2,3,4]}`:                      {"ids", "3"},
			} {
				said := p.Call(tool, args).WantToolError().ToolText()
				wire.WantText(t, said, want...)
				wantSame(t, "a second time", p.Call(tool, args).ToolText(), said)
			}
			var many []string
			for i := range 500 {
				many = append(many, fmt.Sprintf(`"%d%s":1`, i, strings.Repeat("k", 500)))
			}
			if said := p.Call(tool, "{"+strings.Join(many, ",")+"}").WantToolError().ToolText(); len(said) > 8<<10 {
				t.Errorf("the faults take %d bytes", len(said))
			}
			p.Call(tool, `[1]`).Want(200, -32602, "must be an object")
			if r := p.Call(tool, `{"n":1,"n":2}`); r.Status != 400 || r.Code() == 0 {
				t.Errorf("a key twice: %d %s", r.Status, r.Text)
			}
		}
		p.Call("typed", `{"n":9223372036854775808}`).WantToolError("9223372036854775808")
		wantSame(t, "runs", *runs, 0)
	})
}

func TestStrictArguments(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv, _ := echoServer(mcp.Options{StrictArguments: true})
		p := visit(t, srv, v)
		for _, tool := range []string{"typed", "hand"} {
			p.Call(tool, `{"n":"5"}`).WantToolError("integer")
			p.Call(tool, `{"n":""}`).WantToolError("integer")
			p.Call(tool, `[]`).Want(200, -32602, "must be an object")
			p.Call(tool, `{"n":5,"name":null}`).OK()
		}
	})
}

func TestEmptyListIsNoPromptArguments(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddPrompts(namedPrompt("p"))
		visit(t, srv, v).Do("prompts/get", `"name":"p","arguments":[]`).OK()
	})
}

func TestAMapAsAnArgument(t *testing.T) {
	type in struct {
		Labels map[string]any `json:"labels"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		const args = `{"labels":{"a":[1.5,"x",true],"b":{"n":9007199254740993}}}`
		p := visitTool(t, v, mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(_ context.Context, in in) (in, error) { return in, nil }))
		p.Call("t", args).OK().Last.WantFields("result.structuredContent", args)
	})
}

func TestMirroredArguments(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		type in struct {
			Region string `json:"region" header:"Region" default:"eu"`
			Shard  int    `json:"shard,omitempty" header:"Shard"`
		}
		srv := quietServer(mcp.Options{})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(_ context.Context, in in) (string, error) { return fmt.Sprint(in), nil }))
		p := visit(t, srv, modernRev)
		p.With("Mcp-Param-Region", "us").Call("t", `{"region":"us"}`).OK("{us 0}")
		p.With("Mcp-Param-Shard", "5").Call("t", `{"shard":"5"}`).OK("{eu 5}")
		p.Call("t", `{}`).OK("{eu 0}")
		p.Call("t", `{"region":"us"}`).Want(400, protocol.CodeHeaderMismatch)
		p.With("Mcp-Param-Region", "eu").Call("t", `{"region":"us"}`).Want(400, protocol.CodeHeaderMismatch)
		p.With("Mcp-Param-Region", "us").Call("t", `{}`).Want(400, protocol.CodeHeaderMismatch)
	})
}

func TestLongStringsAreCheckedLikeShortOnes(t *testing.T) {
	long := `"` + strings.Repeat(`a\"`, 10_000) + `"`
	for _, tc := range []struct{ keywords, value, want string }{
		{`"type":"string","minLength":1`, long, `{"v":"a`},
		{`"type":"string","maxLength":100`, long, "100 characters"},
		{`"type":"string","minLength":30000`, long, "30000 characters"},
		{`"type":"string","pattern":"^~$"`, long, "matches"},
		{`"enum":["~"]`, long, "expected"},
		{`"not":{"pattern":"a"}`, long, "v: "},
		{`"type":"array","uniqueItems":true`, "[" + long + "," + long + "]", "v"},
		{`"type":"integer"`, long, "expected"},
		{`"type":"object","properties":{"~":{}},"additionalProperties":false`, "{" + long + " :1}", "unknown key"},
		{`"type":"object","properties":{"d":{"type":"integer"}}`, `{"text":` + long + `,"d":"7"}`, `"d":7`},
	} {
		bubble(t, tc.keywords, func(t *testing.T) {
			srv := quietServer(mcp.Options{})
			info := mcp.ToolInfo{Name: "t", InputSchema: json.RawMessage(`{"type":"object","properties":{"v":{` + tc.keywords + `}}}`)}
			srv.AddTools(mcp.NewTool(info, func(_ context.Context, in map[string]json.RawMessage) (string, error) {
				return `{"v":` + string(in["v"]), nil
			}))
			reply := visit(t, srv, modernRev).Call("t", `{"v":`+tc.value+`}`)
			wire.WantText(t, reply.ToolText(), tc.want)
			wantSame(t, "refused", reply.Result("isError") == "true", !strings.Contains(tc.want, `":`))
		})
	}
}
