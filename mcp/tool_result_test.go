package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type tally struct {
	N int `json:"n" maximum:"9"`
}

func toolWith[Out any](info mcp.ToolInfo, out Out) mcp.Tool {
	info.Name = "t"
	return mcp.NewTool(info, func(context.Context, struct{}) (Out, error) { return out, nil })
}

func TestAnyMayHoldAResult(t *testing.T) {
	hi := []protocol.Content{protocol.Text("hi")}
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		failed := protocol.CallToolResult{Content: hi, IsError: true}
		for _, out := range []any{failed, &failed} {
			wantSame(t, "text", visitTool(t, v, toolGiving(out, nil)).Call("t", "{}").WantToolError().ToolText(), "hi")
		}
		visitTool(t, v, toolGiving[protocol.Result](&failed, nil)).Call("t", "{}").WantToolError("hi")
		for _, out := range []any{&protocol.CallToolResult{Content: hi}, hi, hi[0], mcp.Result[int]{Text: "hi"}} {
			// The tool has an output schema, so clients need structured content.
			wantSame(t, "text", visitTool(t, v, toolGiving(out, nil)).Call("t", "{}").OK("structuredContent").ToolText(), "hi")
		}
		visitTool(t, v, toolWith[any](mcp.ToolInfo{OmitOutputSchema: true}, hi)).Call("t", "{}").OK(`"text":"hi"`, "!structuredContent")
		wantSame(t, "a string", visitTool(t, v, toolGiving[any]("hi", nil)).Call("t", "{}").OK().ToolText(), `"hi"`)
		wantSame(t, "nil", visitTool(t, v, toolGiving[any](nil, nil)).Call("t", "{}").OK().ToolText(), `null`)
		broken := &protocol.CallToolResult{StructuredContent: []byte("{")}
		visitTool(t, v, toolGiving[any](broken, nil)).Call("t", "{}").WantToolError("does not fit")
	})
}

func TestTypedResultWithItsOwnParts(t *testing.T) {
	link := protocol.Link(protocol.Resource{URI: "a://1", Name: "one"})
	full := mcp.Result[tally]{Value: tally{1}, Text: "One.", Content: []protocol.Content{link}, Meta: protocol.Fields{"x/page": []byte("2")}}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tool := range []mcp.Tool{toolGiving(full, nil), toolGiving(&full, nil)} {
			p := visitTool(t, v, tool)
			p.Call("t", "{}").OK(`[{"type":"text","text":"One."},{"type":"resource_link"`, `"structuredContent":{"n":1}`, `"x/page":2`, `!\"n\"`)
			p.Do("tools/list", "").OK(`"outputSchema":{"type":"object","properties":{"n":{"type":"integer","maximum":9}}`)
		}
		wantSame(t, "no text", visitTool(t, v, toolGiving(mcp.Result[*tally]{Value: &tally{2}}, nil)).Call("t", "{}").OK().ToolText(), `{"n":2}`)
		type extended struct {
			*mcp.Result[int]
			More int
		}
		visitTool(t, v, toolGiving(extended{More: 3}, nil)).Call("t", "{}").OK(`"structuredContent":{"More":3}`)
		for _, tool := range []mcp.Tool{
			toolGiving(mcp.Result[tally]{Value: tally{10}}, nil),
			toolGiving(mcp.Result[*struct{}]{}, nil),
			toolGiving[*mcp.Result[struct{}]](nil, nil),
		} {
			visitTool(t, v, tool).Call("t", "{}").WantToolError("does not fit")
		}
	})
}

func TestChoiceOfOutput(t *testing.T) {
	const described, bare, structured, textOnly = "outputSchema", "!outputSchema", `"structuredContent":{"n":1}`, "!structuredContent"
	edited, err := mcp.OutputSchemaFor[tally]()
	if err != nil {
		t.Fatal(err)
	}
	handMade := &protocol.CallToolResult{StructuredContent: []byte(`{"n":1}`)}
	inEras(t, func(t *testing.T, v protocol.Version) {
		for _, tt := range []struct {
			opts           mcp.Options
			tool           mcp.Tool
			listed, called string
		}{
			{mcp.Options{}, toolWith(mcp.ToolInfo{TextOnly: true}, tally{1}), bare, textOnly},
			{mcp.Options{}, toolWith(mcp.ToolInfo{TextOnly: true}, handMade), bare, textOnly},
			{mcp.Options{}, toolWith(mcp.ToolInfo{OmitOutputSchema: true}, tally{1}), bare, structured},
			{mcp.Options{TextOnly: true}, toolWith(mcp.ToolInfo{}, tally{1}), bare, textOnly},
			{mcp.Options{OmitOutputSchema: true}, toolWith(mcp.ToolInfo{}, tally{1}), bare, structured},
			{mcp.Options{TextOnly: true}, toolWith(mcp.ToolInfo{OmitOutputSchema: true}, tally{1}), bare, structured},
			{mcp.Options{TextOnly: true}, toolWith(mcp.ToolInfo{OutputSchema: edited}, tally{1}), described, structured},
		} {
			srv := quietServer(tt.opts)
			srv.AddTools(tt.tool)
			p := visit(t, srv, v)
			p.Do("tools/list", "").OK(tt.listed)
			wantSame(t, "text", p.Call("t", "{}").OK(tt.called).ToolText(), `{"n":1}`)
		}
	})
	both := toolWith(mcp.ToolInfo{OutputSchema: edited, TextOnly: true}, tally{})
	wire.WantText(t, quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{both}}), `tool "t"`, "beside TextOnly")
}

func TestLargeSchemasAndListsGetOneWarning(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		srv.AddTools(namedTool("small"))
		p := visit(t, srv, modernRev)
		p.Do("tools/list", "").OK()
		wire.WantText(t, &log, "!WARN")

		large := json.RawMessage(`{"type":"object","description":"` + strings.Repeat("x", 30<<10) + `"}`)
		for i := range 12 {
			srv.AddTools(handTool{info: mcp.ToolInfo{Name: fmt.Sprint("large", i), OutputSchema: large}})
		}
		p.Do("tools/list", "").OK()
		p.Do("tools/list", "").OK()
		wire.WantText(t, &log, "output schema is very large", "tool=large0", "list of tools is very large", "OmitOutputSchema")
		wantSame(t, "warnings", strings.Count(log.String(), "WARN"), 2)
	})
}

func TestLargeReplyGetsAWarning(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		value := []string{strings.Repeat("x", 5<<20)}
		srv.AddTools(toolGiving(value, nil), mcp.NewTool(mcp.ToolInfo{Name: "once"}, func(context.Context, struct{}) (mcp.Result[[]string], error) {
			return mcp.Result[[]string]{Value: value, Text: "One line."}, nil
		}))
		p := visit(t, srv, modernRev)
		for i, tool := range []string{"once", "t", "t"} {
			p.StartCall(tool).Wait()
			wantSame(t, "warnings", strings.Count(log.String(), "WARN"), min(i, 1))
		}
		time.Sleep(time.Minute)
		p.StartCall("t").Wait()
		wantSame(t, "a minute later", strings.Count(log.String(), "WARN"), 2)
		wire.WantText(t, &log, "10 MiB", "name=t", "TextOnly")
	})
}
