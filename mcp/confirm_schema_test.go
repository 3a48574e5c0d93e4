package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

// confirmedEcho is the tool "echo", which returns its arguments once the user has said yes.
func confirmedEcho[In any](info mcp.ToolInfo) mcp.Tool {
	info.Name, info.Confirms = "echo", mcp.ConfirmsByFormOrModel
	return mcp.NewTool(info, func(ctx context.Context, in In) (string, error) {
		if err := mcp.Confirm(ctx, "sure", "Sure?"); err != nil {
			return "", err
		}
		encoded, err := json.Marshal(in)
		return string(encoded), err
	})
}

func rawEcho(keywords string) mcp.Tool {
	return confirmedEcho[json.RawMessage](mcp.ToolInfo{InputSchema: json.RawMessage(`{"type":"object",` + keywords + `}`)})
}

type tableTree struct {
	Table string      `json:"table"`
	Below []tableTree `json:"below,omitempty"`
}

func TestThePublishedSchemaAllowsTheSecondCall(t *testing.T) {
	const table = `"properties":{"table":{"type":"string"}}`
	edited, err := mcp.SchemaFor[tableTree]()
	if err != nil {
		t.Fatal(err)
	}
	edited.Description = "Edited."
	for name, tool := range map[string]mcp.Tool{
		"recursive":     confirmedEcho[tableTree](mcp.ToolInfo{}),
		"edited":        confirmedEcho[tableTree](mcp.ToolInfo{InputSchema: edited}),
		"map":           confirmedEcho[map[string]string](mcp.ToolInfo{}),
		"raw JSON":      confirmedEcho[json.RawMessage](mcp.ToolInfo{}),
		"unchecked":     confirmedEcho[json.RawMessage](mcp.ToolInfo{SkipValidation: true}),
		"closed":        rawEcho(table + `,"additionalProperties":false`),
		"short values":  rawEcho(`"additionalProperties":{"maxLength":5}`),
		"unevaluated":   rawEcho(`"allOf":[{` + table + `}],"unevaluatedProperties":false`),
		"open $ref":     rawEcho(`"$ref":"#/$defs/a","$defs":{"a":{` + table + `,"additionalProperties":true}}`),
		"other pattern": rawEcho(`"patternProperties":{"^t":{}},"additionalProperties":false`),
		"name below":    rawEcho(`"properties":{"a":{"properties":{"confirmation":{}},"maxProperties":1}}`),
	} {
		bubble(t, name, func(t *testing.T) {
			c := formless(t, serverOf(tool), modernRev)
			published := wire.Decode[jsonschema.Schema](t, c.Do("tools/list", "").Result("tools.0.inputSchema"))
			resolved, err := published.Resolve(nil)
			if err != nil || published.Properties["confirmation"].Type != "string" {
				t.Fatalf("got %+v, %v", published, err)
			}
			second := confirmedArgs(dropUsers, wantAsked(c, "echo", dropUsers))
			for _, args := range []string{dropUsers, second} {
				if err := resolved.Validate(*wire.Decode[map[string]any](t, args)); err != nil {
					t.Errorf("%s: %v", args, err)
				}
			}
			wantSame(t, "the tool's arguments", c.Call("echo", second).OK().ToolText(), dropUsers)
		})
	}
}

func TestASchemaWithNoRoomForTheValueIsRefused(t *testing.T) {
	const taken, refuses = `it already uses the name "confirmation"`, `it could refuse the property "confirmation"`
	for keywords, want := range map[string]string{
		`"properties":{"confirmation":{}}`:                                 "/properties: " + taken,
		`"required":["confirmation"]`:                                      "/required: " + taken,
		`"dependentRequired":{"a":["confirmation"]}`:                       "/dependentRequired: " + taken,
		`"anyOf":[{"properties":{"confirmation":{}}}]`:                     "/anyOf/0/properties: " + taken,
		`"oneOf":[{"additionalProperties":false}]`:                         "/oneOf/0/additionalProperties: " + refuses,
		`"$ref":"#/$defs/a","$defs":{"a":{"unevaluatedProperties":false}}`: "/$defs/a/unevaluatedProperties: " + refuses,
		`"maxProperties":1`:                                                "/maxProperties: " + refuses,
		`"propertyNames":{"maxLength":3}`:                                  "/propertyNames: " + refuses,
		`"patternProperties":{"^c":{"type":"number"}}`:                     "/patternProperties: " + refuses,
		`"const":{}`: "/const: " + refuses,
	} {
		err := quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{rawEcho(keywords)}})
		wire.WantText(t, fmt.Sprint(err), `tool "echo"`, "ConfirmsByFormOrModel", want)
	}
	type clashing struct {
		Number string `json:"confirmation"`
	}
	err := quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{confirmedEcho[clashing](mcp.ToolInfo{})}})
	wire.WantText(t, fmt.Sprint(err), taken)
	err = quietServer(mcp.Options{}).Update(mcp.Changes{Tools: []mcp.Tool{dropTool("drop", 7, nil)}})
	wire.WantText(t, fmt.Sprint(err), "7 is not a ConfirmSupport")
}

func TestToolMiddlewareDoesNotSeeTheValue(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv, _ := dropServer(mcp.Options{StrictArguments: true, DropArguments: []string{"confirmation", "trace"}})
		calls := 0
		srv.UseTools(func(next mcp.ToolHandler) mcp.ToolHandler {
			return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
				schema, _ := tool.InputSchema.MarshalJSON()
				wire.WantText(t, string(schema)+string(args), "table", "!confirmation")
				calls++
				return next(ctx, tool, fmt.Appendf(nil, `{"table":"users","rows":%d}`, calls))
			}
		})
		c := formless(t, srv, v)
		c.Call("drop", confirmedArgs(`{"table":"users","trace":2}`, wantAsked(c, "drop", `{"table":"users","trace":1}`))).OK("dropped")
		mcptest.Connect(t, srv, nil).WantPortable()
	})
}
