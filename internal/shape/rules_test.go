package shape_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/protocol"
)

func TestPromptWithAnUnknownRoleIsRefused(t *testing.T) {
	result := &protocol.GetPromptResult{Messages: []protocol.PromptMessage{{Role: "system", Content: protocol.Text("a")}}}
	_, err := shape.NewShaper(protocol.Implementation{}).AppendResult(nil, result, shape.Options{Version: modern})
	if err == nil || !strings.Contains(err.Error(), `not "system"`) {
		t.Errorf("got %v", err)
	}
}

func TestQuestionsThatBreakTheRulesAreRefused(t *testing.T) {
	const (
		text = `{"type":"text","text":"a"}`
		uses = `{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"t","input":{}},{"type":"tool_use","id":"2","name":"t","input":{}}]}`
		one  = `{"type":"tool_result","toolUseId":"1","content":[]}`
		two  = `{"type":"tool_result","toolUseId":"2","content":[]}`
	)
	client := wire.Decode[protocol.ClientCapabilities](t, `{"elicitation":{},"sampling":{"tools":{}}}`)
	check := func(method, params, want string) {
		t.Helper()
		_, err := shape.Question(modern, protocol.InputRequest{Method: method, Params: []byte(params)}, client)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", params, err, want)
		}
	}
	user := func(blocks ...string) string { return `{"role":"user","content":[` + strings.Join(blocks, ",") + `]}` }
	for messages, want := range map[string]string{
		uses + "," + user(two, one):       "",
		uses + "," + user(one):            "must match",
		uses + "," + user(text):           "must match",
		uses + "," + user(one, two, text): "nothing else",
		uses:                              "no results",
		user(one):                         "must match",
		`{"content":` + text + `}`:        "a role must be",
		user(`{"type":"resource_link"}`):  "no resource_link",
	} {
		check(protocol.MethodCreateMessage, `{"maxTokens":1,"messages":[`+messages+`]}`, want)
	}
	check(protocol.MethodElicit, `{"mode":"voice","message":"m"}`, `not "voice"`)
}
