package shape_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/protocol"
)

const (
	oldest = protocol.V20241105
	march  = protocol.V20250326
	june   = protocol.V20250618
	legacy = protocol.V20251125
	modern = protocol.V20260728
)

func TestShapeResult(t *testing.T) {
	type opts = shape.Options
	const info = `"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"s","version":"1"}}`
	structured := func(raw string) protocol.Result { return &protocol.CallToolResult{StructuredContent: []byte(raw)} }
	cached := wire.Decode[protocol.ListPromptsResult](t, `{"resultType":"complete","ttlMs":5,"cacheScope":"public","own":1}`)
	media := &protocol.CallToolResult{Content: []protocol.Content{protocol.Audio([]byte("a"), "audio/wav"), protocol.Link(protocol.Resource{URI: "x://a", Name: "a"})}}
	const audio, linkText = `{"type":"audio","data":"YQ==","mimeType":"audio/wav"}`, `{"type":"text","text":"Resource \"a\": x://a"}`
	for _, c := range []struct {
		result protocol.Result
		opts   opts
		want   string
	}{
		{&protocol.OpenResult{}, opts{Version: legacy}, `{}`},
		{&protocol.OpenResult{}, opts{Version: modern}, `{"resultType":"complete",` + info + `}`},
		{&protocol.InputRequiredResult{RequestState: "a"}, opts{Version: modern}, `{"resultType":"input_required","requestState":"a",` + info + `}`},
		{&protocol.ReadResourceResult{}, opts{Version: modern}, `{"resultType":"complete","ttlMs":0,"cacheScope":"private","contents":[],` + info + `}`},
		{cached, opts{Version: legacy}, `{"prompts":[],"own":1}`},
		{cached, opts{Version: modern}, `{"resultType":"complete","ttlMs":5,"cacheScope":"public","prompts":[],"own":1,` + info + `}`},
		{cached, opts{Version: modern, Private: true}, `{"resultType":"complete","ttlMs":5,"cacheScope":"private","prompts":[],"own":1,` + info + `}`},
		{wire.Decode[protocol.CallToolResult](t, `{"_meta":{"a":1,"io.modelcontextprotocol/serverInfo":{}}}`), opts{Version: legacy}, `{"content":[],"_meta":{"a":1}}`},
		{structured(`[1]`), opts{Version: modern}, `{"resultType":"complete","content":[],"structuredContent":[1],` + info + `}`},
		{structured(`[1]`), opts{Version: june}, `{"content":[],"structuredContent":{"result":[1]}}`},
		{structured("\n\t{\"a\": 1}\n"), opts{Version: june}, `{"content":[],"structuredContent":{"a":1}}`},
		{structured(`{}`), opts{Version: june, Tool: &protocol.Tool{OutputSchema: []byte(`{}`)}}, `{"content":[],"structuredContent":{"result":{}}}`},
		{structured(`{}`), opts{Version: march}, `{"content":[{"type":"text","text":"{}"}],"structuredContent":{}}`},
		{media, opts{Version: june}, `{"content":[` + audio + `,{"type":"resource_link","uri":"x://a","name":"a"}]}`},
		{media, opts{Version: march}, `{"content":[` + audio + `,` + linkText + `]}`},
		{media, opts{Version: oldest}, `{"content":[{"type":"resource","resource":{"uri":"audio:content","mimeType":"audio/wav","blob":"YQ=="}},` + linkText + `]}`},
		{&protocol.CallToolResult{Content: []protocol.Content{protocol.Text("a\xff\n")}}, opts{Version: june}, `{"content":[{"type":"text","text":"a\ufffd\n"}]}`},
	} {
		before, _ := json.Marshal(c.result)
		got, err := shape.NewShaper(protocol.Implementation{Name: "s", Version: "1"}).AppendResult(nil, c.result, c.opts)
		wire.WantJSON(t, got, err, c.want)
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
			if got, err := shape.NewShaper(protocol.Implementation{}).AppendResult(nil, result, shape.Options{Version: v}); err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s: got %s, %v; want %q", v, got, err, cause)
			}
		}
	}
}

func TestShapeSchemas(t *testing.T) {
	const input = `{"type":"object","properties":{"a":true,"b":false}}`
	const output = `{"$schema":"s","type":"array","items":{"$ref":"#/$defs/a"},"$defs":{"a":{"anyOf":[{"$ref":"#"}],"const":{"$ref":"#"}}}}`
	tool := &protocol.Tool{Name: "t", InputSchema: []byte(" " + input), OutputSchema: []byte("\n" + output)}
	shaper := shape.NewShaper(protocol.Implementation{})
	for _, change := range []func(){func() {}, func() { _ = shaper.Prepare(tool) }, func() { shaper.Forget(tool) }} {
		change()
		for v, want := range map[protocol.Version]string{
			modern: `[{"name":"t","inputSchema":` + input + `,"outputSchema":` + output + `}]`,
			legacy: `[{"name":"t","inputSchema":{"type":"object","properties":{"a":{},"b":{"not":{}}}},
				"outputSchema":{"$schema":"s","type":"object","required":["result"],"properties":{"result":{"type":"array",
				"items":{"$ref":"#/properties/result/$defs/a"},"$defs":{"a":{"anyOf":[{"$ref":"#/properties/result"}],"const":{"$ref":"#"}}}}}}}]`,
		} {
			got, err := shaper.AppendResult(nil, &protocol.ListToolsResult{Tools: []*protocol.Tool{tool}}, shape.Options{Version: v})
			wire.WantJSON(t, (*wire.Decode[protocol.Fields](t, string(got)))["tools"], err, want)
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
		q, err := shape.Question(c.v, protocol.InputRequest{Method: c.method, Params: []byte(c.params)}, wire.Decode[protocol.ClientCapabilities](t, c.client))
		if c.needs == "" {
			wire.WantJSON(t, q.Params, err, c.want)
		} else if unsupported, ok := errors.AsType[*shape.UnsupportedError](err); ok {
			required, err := json.Marshal(unsupported.Required)
			wire.WantJSON(t, required, err, c.needs)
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
			if err := shape.CheckAnswer(method, []byte(answer)); (err == nil) != ok {
				t.Errorf("%s, %s: %v", method, answer, err)
			}
		}
	}
}
