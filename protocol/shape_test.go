package protocol_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/protocol"
)

func decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value, decoder := new(T), json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func wantJSON(t *testing.T, got []byte, err error, want string) {
	t.Helper()
	if err != nil {
		t.Errorf("%v; want %s", err, want)
	} else if diff := cmp.Diff(decode[any](t, want), decode[any](t, string(got))); diff != "" {
		t.Errorf("got %s\n%s", got, diff)
	}
}

func TestShapeResult(t *testing.T) {
	type shape = protocol.Shape
	const info = `"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"s","version":"1"}}`
	structured := func(raw string) protocol.Result { return &protocol.CallToolResult{StructuredContent: []byte(raw)} }
	cached := decode[protocol.ListPromptsResult](t, `{"resultType":"complete","ttlMs":5,"cacheScope":"public","own":1}`)
	media := &protocol.CallToolResult{Content: []protocol.Content{protocol.Audio([]byte("a"), "audio/wav"), protocol.Link(protocol.Resource{URI: "x://a", Name: "a"})}}
	const audio, linkText = `{"type":"audio","data":"YQ==","mimeType":"audio/wav"}`, `{"type":"text","text":"Resource \"a\": x://a"}`
	for _, c := range []struct {
		result protocol.Result
		shape  shape
		want   string
	}{
		{&protocol.OpenResult{}, shape{Version: legacy}, `{}`},
		{&protocol.OpenResult{}, shape{Version: modern}, `{"resultType":"complete",` + info + `}`},
		{&protocol.InputRequiredResult{RequestState: "a"}, shape{Version: modern}, `{"resultType":"input_required","requestState":"a",` + info + `}`},
		{&protocol.ReadResourceResult{}, shape{Version: modern}, `{"resultType":"complete","ttlMs":0,"cacheScope":"private","contents":[],` + info + `}`},
		{cached, shape{Version: legacy}, `{"prompts":[],"own":1}`},
		{cached, shape{Version: modern}, `{"resultType":"complete","ttlMs":5,"cacheScope":"public","prompts":[],"own":1,` + info + `}`},
		{cached, shape{Version: modern, Private: true}, `{"resultType":"complete","ttlMs":5,"cacheScope":"private","prompts":[],"own":1,` + info + `}`},
		{decode[protocol.CallToolResult](t, `{"_meta":{"a":1,"io.modelcontextprotocol/serverInfo":{}}}`), shape{Version: legacy}, `{"content":[],"_meta":{"a":1}}`},
		{structured(`[1]`), shape{Version: modern}, `{"resultType":"complete","content":[],"structuredContent":[1],` + info + `}`},
		{structured(`[1]`), shape{Version: june}, `{"content":[],"structuredContent":{"result":[1]}}`},
		{structured("\n\t{\"a\": 1}\n"), shape{Version: june}, `{"content":[],"structuredContent":{"a":1}}`},
		{structured(`{}`), shape{Version: june, Tool: &protocol.Tool{OutputSchema: []byte(`{}`)}}, `{"content":[],"structuredContent":{"result":{}}}`},
		{structured(`{}`), shape{Version: march}, `{"content":[{"type":"text","text":"{}"}],"structuredContent":{}}`},
		{media, shape{Version: june}, `{"content":[` + audio + `,{"type":"resource_link","uri":"x://a","name":"a"}]}`},
		{media, shape{Version: march}, `{"content":[` + audio + `,` + linkText + `]}`},
		{media, shape{Version: oldest}, `{"content":[{"type":"resource","resource":{"uri":"audio:content","mimeType":"audio/wav","blob":"YQ=="}},` + linkText + `]}`},
		{&protocol.CallToolResult{Content: []protocol.Content{protocol.Text("a\xff\n")}}, shape{Version: june}, `{"content":[{"type":"text","text":"a\ufffd\n"}]}`},
	} {
		before, _ := json.Marshal(c.result)
		got, err := protocol.NewShaper(protocol.Implementation{Name: "s", Version: "1"}).AppendResult(nil, c.result, c.shape)
		wantJSON(t, got, err, c.want)
		if after, _ := json.Marshal(c.result); string(after) != string(before) || strings.Contains(string(got), "\n") {
			t.Errorf("%s became %s, and was written as %q", before, after, got)
		}
	}
}

func TestShapeRefusesABrokenResult(t *testing.T) {
	for cause, result := range map[string]*protocol.CallToolResult{
		"no Type":           {Content: []protocol.Content{{Text: "a"}}},
		"no Resource":       {Content: []protocol.Content{{Type: protocol.TypeResource}}},
		"no Link":           {Content: []protocol.Content{{Type: protocol.TypeLink}}},
		"structuredContent": {StructuredContent: []byte(`1,"other":2`)},
		"_meta":             {ResultBase: protocol.ResultBase{Meta: protocol.Fields{"a": []byte(`{`)}}},
	} {
		for _, v := range protocol.Versions() {
			if got, err := protocol.NewShaper(protocol.Implementation{}).AppendResult(nil, result, protocol.Shape{Version: v}); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %s, %v; want %q", v, got, err, cause)
			}
		}
	}
}

func TestShapeSchemas(t *testing.T) {
	const input = `{"type":"object","properties":{"a":true,"b":false}}`
	const output = `{"$schema":"s","type":"array","items":{"$ref":"#/$defs/a"},"$defs":{"a":{"anyOf":[{"$ref":"#"}],"const":{"$ref":"#"}}}}`
	tool := &protocol.Tool{Name: "t", InputSchema: []byte(" " + input), OutputSchema: []byte("\n" + output)}
	shaper := protocol.NewShaper(protocol.Implementation{})
	for _, change := range []func(){func() {}, func() { _ = shaper.Prepare(tool) }, func() { shaper.Forget(tool) }} {
		change()
		for v, want := range map[protocol.Version]string{
			modern: `[{"name":"t","inputSchema":` + input + `,"outputSchema":` + output + `}]`,
			legacy: `[{"name":"t","inputSchema":{"type":"object","properties":{"a":{},"b":{"not":{}}}},
				"outputSchema":{"$schema":"s","type":"object","required":["result"],"properties":{"result":{"type":"array",
				"items":{"$ref":"#/properties/result/$defs/a"},"$defs":{"a":{"anyOf":[{"$ref":"#/properties/result"}],"const":{"$ref":"#"}}}}}}}]`,
		} {
			got, err := shaper.AppendResult(nil, &protocol.ListToolsResult{Tools: []*protocol.Tool{tool}}, protocol.Shape{Version: v})
			wantJSON(t, (*decode[protocol.Fields](t, string(got)))["tools"], err, want)
		}
	}
}

func TestShapeQuestion(t *testing.T) {
	form := func(field string) string {
		return `{"message":"m","requestedSchema":{"type":"object","properties":{"a":` + field + `}}}`
	}
	const (
		elicit, sample = protocol.MethodElicit, protocol.MethodCreateMessage

		all    = `{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{}}`
		url    = `{"mode":"url","message":"m","url":"https://example.com"}`
		text   = `{"type":"text","text":"a"}`
		blocks = `{"maxTokens":1,"messages":[{"role":"user","content":[` + text + `,` + text + `]}]}`
		tools  = `{"maxTokens":1,"messages":[],"toolChoice":{}}`
	)
	titled := form(`{"type":"string","oneOf":[{"const":"x","title":"X"},{"const":"y"}]}`)
	for _, c := range []struct {
		v                      protocol.Version
		method, params, client string
		want, needs            string
	}{
		{legacy, elicit, titled, `{"elicitation":{}}`, titled, ""},
		{june, elicit, titled, all, form(`{"type":"string","enum":["x","y"],"enumNames":["X","y"]}`), ""},
		{june, elicit, form(`{"type":"array"}`), all, "", `{"elicitation":{"form":{}}}`},
		{march, elicit, titled, all, "", `{"elicitation":{"form":{}}}`},
		{modern, elicit, titled, `{"elicitation":{"url":{}}}`, "", `{"elicitation":{"form":{}}}`},
		{modern, elicit, url, all, url, ""},
		{modern, elicit, url, `{"elicitation":{}}`, "", `{"elicitation":{"url":{}}}`},
		{june, elicit, url, all, "", `{"elicitation":{"url":{}}}`},
		{legacy, sample, blocks, all, blocks, ""},
		{june, sample, blocks, all, `{"maxTokens":1,"messages":[{"role":"user","content":` + text + `},{"role":"user","content":` + text + `}]}`, ""},
		{modern, sample, `{"maxTokens":1,"messages":[],"includeContext":"allServers"}`, all, `{"maxTokens":1,"messages":[]}`, ""},
		{modern, sample, `{"maxTokens":1,"messages":[],"tools":[]}`, `{"sampling":{}}`, `{"maxTokens":1,"messages":[]}`, ""},
		{modern, sample, blocks, `{}`, "", `{"sampling":{}}`},
		{modern, sample, tools, `{"sampling":{}}`, "", `{"sampling":{"tools":{}}}`},
		{june, sample, tools, all, "", `{"sampling":{"tools":{}}}`},
		{oldest, protocol.MethodListRoots, `{}`, all, `{}`, ""},
		{oldest, protocol.MethodListRoots, `{}`, `{}`, "", `{"roots":{}}`},
	} {
		q, err := c.v.ShapeQuestion(protocol.InputRequest{Method: c.method, Params: []byte(c.params)}, decode[protocol.ClientCapabilities](t, c.client))
		if c.needs == "" {
			wantJSON(t, q.Params, err, c.want)
		} else if unsupported, ok := errors.AsType[*protocol.UnsupportedError](err); ok {
			required, err := json.Marshal(unsupported.Required)
			wantJSON(t, required, err, c.needs)
		} else {
			t.Errorf("%s asks %s of %s: %v", c.v, c.params, c.client, err)
		}
	}
}

func TestCheckAnswer(t *testing.T) {
	for method, answers := range map[string]map[string]bool{
		protocol.MethodElicit: {
			`{"action":"decline"}`: true, `{"action":"accept","content":null}`: true,
			`{"action":"accept","content":[]}`: false, `{"action":"ok"}`: false, `null`: false,
		},
		protocol.MethodCreateMessage: {
			`{"role":"assistant","content":{"type":"text","text":""}}`: true,
			`{"role":"assistant"}`: false, `{"role":"assistant","content":{}}`: false,
		},
		protocol.MethodListRoots: {`{"roots":[]}`: true, `{}`: false, `{"roots":[1]}`: false},
	} {
		for answer, ok := range answers {
			if err := protocol.CheckAnswer(method, []byte(answer)); (err == nil) != ok {
				t.Errorf("%s, %s: %v", method, answer, err)
			}
		}
	}
}
