package protocol_test

import (
	"encoding/json"
	"log/slog"
	"testing"

	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/protocol"
)

func survives[T any](t *testing.T, text string) {
	t.Helper()
	got, err := json.Marshal(wire.Decode[T](t, text))
	wire.WantJSON(t, got, err, text)
}

func TestUnknownKeysSurvive(t *testing.T) {
	const own = `"own":9007199254740993`
	for _, block := range []string{
		`{"type":"text","text":"","annotations":{"priority":0,` + own + `},"_meta":{},` + own + `}`,
		`{"type":"image","data":"","mimeType":"a",` + own + `}`,
		`{"type":"resource","resource":{"uri":"a","blob":"",` + own + `},` + own + `}`,
		`{"type":"resource","resource":{"uri":"a","text":""}}`,
		`{"type":"resource_link","uri":"a","name":"a","size":0,"annotations":{},"_meta":{"a":1},` + own + `}`,
		`{"type":"tool_use","id":"a","name":"a","input":{},` + own + `}`,
		`{"type":"tool_result","toolUseId":"a","content":[],"isError":false,` + own + `}`,
		`{"type":"video","text":1,"data":[]}`,
	} {
		survives[protocol.CallToolResult](t, `{"content":[`+block+`],"isError":false,`+own+`}`)
		survives[protocol.GetPromptResult](t, `{"messages":[{"role":"user","content":`+block+`,`+own+`}],`+own+`}`)
	}
	survives[protocol.ListToolsResult](t, `{"tools":[{"name":"a","inputSchema":{},"annotations":{"readOnlyHint":false,`+own+`},`+own+`}],`+own+`}`)
	survives[protocol.ListPromptsResult](t, `{"prompts":[{"name":"a","arguments":[{"name":"a","required":false,`+own+`}],`+own+`}],`+own+`}`)
	survives[protocol.ListResourcesResult](t, `{"resources":[{"uri":"a","name":"a",`+own+`}],"ttlMs":0,`+own+`}`)
	survives[protocol.ListTemplatesResult](t, `{"resourceTemplates":[{"uriTemplate":"a","name":"a",`+own+`}],`+own+`}`)
	survives[protocol.ReadResourceResult](t, `{"contents":[],`+own+`}`)
	survives[protocol.CompleteResult](t, `{"completion":{"values":[],"total":0,"hasMore":false,`+own+`},`+own+`}`)
	survives[protocol.InputRequiredResult](t, `{"inputRequests":{"a":{"method":"a",`+own+`}},`+own+`}`)
	survives[protocol.InitializeResult](t, `{"protocolVersion":"a","capabilities":{"logging":{},`+own+`},"serverInfo":{"name":"a","version":""},`+own+`}`)
	survives[protocol.DiscoverResult](t, `{"supportedVersions":[],"capabilities":{"tools":{}},`+own+`}`)
	survives[protocol.Task](t, `{"taskId":"a","status":"working","createdAt":"","lastUpdatedAt":"","ttlMs":null,`+own+`}`)
	survives[protocol.ClientCapabilities](t, `{"roots":{},`+own+`}`)
	survives[protocol.OpenResult](t, `{`+own+`}`)
}

func TestFlagSetAfterDecodingWins(t *testing.T) {
	r := wire.Decode[protocol.CallToolResult](t, `{"content":null,"isError":false}`)
	r.IsError = true
	got, err := json.Marshal(r)
	wire.WantJSON(t, got, err, `{"content":[],"isError":true}`)
	got, err = shape.NewShaper(protocol.Implementation{}).AppendResult(nil, r, shape.Options{Version: legacy})
	wire.WantJSON(t, got, err, `{"content":[],"isError":true}`)
}

func TestLogLevels(t *testing.T) {
	below := protocol.LogLevel("debug")
	for _, name := range []protocol.LogLevel{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"} {
		if level, ok := name.Slog(); !ok || protocol.LogLevelOf(level) != name || protocol.LogLevelOf(level-1) != below {
			t.Errorf("%s is %v", name, level)
		}
		below = name
	}
	if _, ok := protocol.LogLevel("warn").Slog(); ok || protocol.LogLevelOf(slog.LevelWarn) != "warning" {
		t.Error(`slog's "warn" must be "warning"`)
	}
}
