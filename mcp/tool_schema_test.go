package mcp_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// echoTool returns its arguments as its typed output.
func echoTool[T any]() mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(_ context.Context, in T) (T, error) { return in, nil })
}

type milestonePatch struct {
	Title  mcp.Optional[string]   `json:"title,omitzero" jsonschema:"null clears it" minLength:"1"`
	Number mcp.Optional[int64]    `json:"number,omitzero" minimum:"1"`
	Labels mcp.Optional[[]string] `json:"labels,omitzero" enum:"bug,docs"`
	Parent mcp.Optional[struct {
		ID   int  `json:"id"`
		Rank *int `json:"rank"`
	}] `json:"parent,omitzero"`
}

func TestOptionalTellsAbsentNullAndAValueApart(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, opts := range []mcp.Options{{}, {StrictArguments: true}, {Types: []mcp.Type{durationAsText}}} {
			srv := quietServer(opts)
			srv.AddTools(echoTool[milestonePatch]())
			p := visit(t, srv, v)
			p.Do("tools/list", "").OK(`"title":{"description":"null clears it","anyOf":[{"type":"string","minLength":1},{"type":"null"}]}`)
			for _, args := range []string{
				`{}`, `{"title":null,"number":null,"labels":null,"parent":null}`,
				`{"title":"null","number":9007199254740993,"labels":[],"parent":{"id":0}}`,
			} {
				wantSame(t, "echo", p.Call("t", args).OK().ToolText(), args)
			}
			p.Call("t", `{"title":"","number":0,"labels":["x"],"parent":{}}`).WantToolError("title", "number", "labels[0]", "parent.id")
		}
		p := visitTool(t, v, echoTool[milestonePatch]())
		wantSame(t, "mended", p.Call("t", `{"number":"5","labels":"null","parent":""}`).OK().ToolText(), `{"number":5,"labels":null}`)
	})
}

func TestAbsentOptionalNeverBecomesNull(t *testing.T) {
	type untagged struct {
		N mcp.Optional[int] `json:"n,omitempty"`
	}
	_, err := json.Marshal(untagged{})
	wire.WantText(t, err, "omitzero")
	_, err = mcp.OutputSchemaFor[untagged]()
	wire.WantText(t, err, "untagged.N", "omitzero")
	_, err = mcp.SchemaFor[struct{ N *mcp.Optional[int] }]()
	wire.WantText(t, err, "remove the *")

	encoded, err := json.Marshal(milestonePatch{Title: mcp.Optional[string]{Present: true}, Number: mcp.Optional[int64]{Value: new(int64(0))}})
	wantSame(t, "forwarded", fmt.Sprint(string(encoded), " ", err), `{"title":null,"number":0} <nil>`)
}

var durationAsText = mcp.NewType(json.RawMessage(`{"type":"string","description":"Such as 30s."}`),
	func(d *time.Duration) ([]byte, error) { return json.Marshal(d.String()) },
	func(data []byte, d *time.Duration) (err error) {
		*d, err = time.ParseDuration(strings.Trim(string(data), `"`))
		return err
	})

type pause struct {
	For time.Duration `json:"for" default:"30s"`
}

type freshTools func() mcp.Tool

func (f freshTools) Find(context.Context, string) (mcp.Tool, error) { return f(), nil }

func (f freshTools) List(context.Context) iter.Seq2[mcp.Tool, error] {
	return func(yield func(mcp.Tool, error) bool) { yield(f(), nil) }
}

func TestTypesApplyHoweverAToolIsAdded(t *testing.T) {
	type waits struct {
		For   time.Duration               `json:"for" default:"30s"`
		Each  []*time.Duration            `json:"each,omitempty"`
		Reset mcp.Optional[time.Duration] `json:"reset,omitzero"`
	}
	tool := echoTool[waits]()
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, add := range []func(*mcp.Server){
			func(srv *mcp.Server) { srv.AddTools(tool) },
			func(srv *mcp.Server) { srv.AddTools(struct{ mcp.Tool }{tool}) },
			func(srv *mcp.Server) { srv.AddToolSource(freshTools(echoTool[waits])) },
		} {
			srv := quietServer(mcp.Options{Types: []mcp.Type{durationAsText}})
			add(srv)
			p := visit(t, srv, v)
			p.Do("tools/list", "").OK(`"for":{"type":"string","description":"Such as 30s.","default":"30s"}`, "!integer")
			p.Call("t", `{"each":["90s",null],"reset":"1h"}`).OK(`"structuredContent":{"for":"30s","each":["1m30s",null],"reset":"1h0m0s"}`)
			p.Call("t", `{"for":5}`).WantToolError("for: expected a string")
			p.Call("t", `{"reset":"soon"}`).WantToolError("reset: not a valid time.Duration")
		}
		// The same tool on a server without the type.
		visitTool(t, v, tool).Call("t", `{}`).OK(`"structuredContent":{"for":30000000000}`)
	})
}

func TestTypesApplyToPromptsFormsAndResources(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, v protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{Types: []mcp.Type{durationAsText}})
		srv.AddResources(resourceOf(mcp.ResourceInfo{URI: "a://r"}, pause{time.Second}, nil))
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(_ context.Context, in pause) (string, error) { return in.For.String(), nil }))
		srv.AddTools(plainTool("ask", func(ctx context.Context) (string, error) {
			answer, err := mcp.Elicit[pause](ctx, "pause", "How long?")
			return answer.For.String(), err
		}))
		p := visit(t, srv, v)
		p.Read("a://r").OK(`{\"for\":\"1s\"}`)
		p.Do("prompts/list", "").OK("Such as 30s.")
		p.Do("prompts/get", `"name":"p","arguments":{"for":"90s"}`).OK("1m30s")
		c := dial(srv, answering(`{"action":"accept","content":{"for":"2m"}}`))
		wantSame(t, "answer", outcomeOf(c.CallTool(t.Context(), "ask", nil, nil)), "2m0s")
	})
}

func TestMistakesInTypes(t *testing.T) {
	text := json.RawMessage(`{"type":"string"}`)
	for want, types := range map[string][]mcp.Type{
		"must come from NewType":               {{}},
		"time.Duration: it is described twice": {durationAsText, durationAsText},
		"describe time.Duration":               {mcp.NewType[*time.Duration](text, nil, nil)},
		"the schema is nil":                    {mcp.NewType[time.Duration](nil, nil, nil)},
		`/type: "text" is not`:                 {mcp.NewType[time.Duration](json.RawMessage(`{"type":"text"}`), nil, nil)},
	} {
		func() {
			defer func() { wire.WantText(t, recover(), "Options.Types", want) }()
			quietServer(mcp.Options{Types: types})
		}()
	}
	writeOnly := mcp.NewType(text, func(d *time.Duration) ([]byte, error) { return json.Marshal(d.String()) }, nil)
	err := quietServer(mcp.Options{Types: []mcp.Type{writeOnly}}).Update(mcp.Changes{Tools: []mcp.Tool{echoTool[pause]()}})
	wire.WantText(t, err, "pause.For", "needs an unmarshal function")
}

func TestSchemaForAnyType(t *testing.T) {
	show := func(s json.Marshaler, err error) string {
		if err != nil {
			return err.Error()
		}
		encoded, _ := s.MarshalJSON()
		return string(encoded)
	}
	wantSame(t, "a list", show(mcp.SchemaFor[[]bool]()), `{"type":"array","items":{"type":"boolean"}}`)
	wire.WantText(t, show(mcp.SchemaFor[pause](durationAsText)), `"type":"string"`, `"additionalProperties":false`)
	wire.WantText(t, show(mcp.OutputSchemaFor[mcp.Result[*pause]](durationAsText)), `"for":{"type":"string"`, "!additionalProperties", "!Value")
	wire.WantText(t, quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{echoTool[[]bool]()}}), "must be a JSON object", "!NewType")
	wire.WantText(t, quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{echoTool[time.Time]()}}), "JSON form of its own", "mcp.NewType")
}

func TestNullableInAResult(t *testing.T) {
	info := mcp.ToolInfo{OutputSchema: json.RawMessage(`{"type":"object","properties":{"n":{"type":"integer","nullable":true}}}`)}
	inEras(t, func(t *testing.T, v protocol.Version) {
		visitTool(t, v, toolWith(info, map[string]any{"n": nil})).Call("t", "{}").OK(`"structuredContent":{"n":null}`)
	})
}

func TestBlankInAFormIsAbsent(t *testing.T) {
	type order struct {
		Count int    `json:"count" default:"1"`
		Size  string `json:"size,omitempty" enum:"S,M"`
		Note  *string
	}
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t"}, func(ctx context.Context, _ struct{}) (order, error) {
			return mcp.Elicit[order](ctx, "order", "Which?")
		}))
		c := dial(srv, answering(`{"action":"accept","content":{"count":"","size":"","Note":""}}`))
		wantSame(t, "answer", outcomeOf(c.CallTool(t.Context(), "t", nil, nil)), `{"count":1,"Note":""}`)
	})
}

func TestLongListIsRefusedInLittleMemory(t *testing.T) {
	testenv.Large(t)
	type in struct {
		Rows []pause `json:"rows" maxItems:"10"`
	}
	const size = 16<<20 - 1000
	for name, tt := range map[string]struct {
		item      string
		maxValues int
	}{
		"under MaxValues":  {"{}," + strings.Repeat(" ", 14), 0},
		"MaxValues lifted": {"{},", -1},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxValues: tt.maxValues}})
			srv.AddTools(echoTool[in]())
			p := visit(t, srv, modernRev)
			body, headers := p.Request("tools/call", `"name":"t","arguments":{"rows":[%s{}]}`, strings.Repeat(tt.item, size/len(tt.item)))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			p.Send(http.MethodPost, body, headers...).Reply().WantToolError("rows: expected at most 10 items")
			runtime.ReadMemStats(&after)
			spent := (after.TotalAlloc - before.TotalAlloc) >> 20
			if t.Logf("allocated %d MiB", spent); spent > 128 {
				t.Error("that is over 128 MiB")
			}
		})
	}
}

func TestMaxValuesCountsJSONWithinStrings(t *testing.T) {
	type in struct {
		IDs []int `json:"ids"`
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxValues: 100}})
		srv.AddTools(echoTool[in]())
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(context.Context, in) (string, error) { return "ran", nil }))
		p := visit(t, srv, v)
		ids := func(n int) string { return `{"ids":"[` + strings.Repeat("1,", n-1) + `1]"}` }
		p.Call("t", ids(99)).OK()
		p.Call("t", ids(100)).WantToolError("more than 100 values")
		p.Do("prompts/get", `"name":"p","arguments":%s`, ids(99)).OK("ran")
		refused := p.Do("prompts/get", `"name":"p","arguments":%s`, ids(100))
		wantSame(t, "code", refused.Code(), jsonrpc.CodeInvalidParams)
		wire.WantText(t, refused.Text, "more than 100 values")
	})
}

func TestOnceKeepsAValueInItsTypesForm(t *testing.T) {
	text := json.RawMessage(`{"type":"string"}`)
	urlAsText := mcp.NewType(text, func(u *url.URL) ([]byte, error) { return json.Marshal(u.String()) },
		func(data []byte, u *url.URL) error { return u.UnmarshalBinary(bytes.Trim(data, `"`)) })
	onlyWritten := mcp.NewType(text, func(d *time.Duration) ([]byte, error) { return json.Marshal(d.String()) }, nil)
	type step struct {
		At   *url.URL
		Took time.Duration
	}
	bubble(t, "http", func(t *testing.T) {
		srv := quietServer(mcp.Options{Types: []mcp.Type{urlAsText, onlyWritten}})
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			kept, err := mcp.Once(ctx, "step", func() (step, error) {
				at, err := url.Parse("ssh://git@example.com/r")
				return step{at, time.Second}, err
			})
			return fmt.Sprint(kept.At, kept.Took), err
		}))
		wantSame(t, "kept", visit(t, srv, modernRev).Call("t", "{}").ToolText(), "ssh://git@example.com/r 1s")
	})
}
