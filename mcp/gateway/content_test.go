package gateway_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

func quoted(block string) string { return fmt.Sprintf(`{"type":"text","text":%q}`, block) }

func encoded(v any) string {
	data, _ := json.Marshal(v)
	return string(data)
}

func TestACallerGetsOnlyBlocksThatARevisionAllows(t *testing.T) {
	annotated := func(with string) string { return `{"type":"text","text":"a","annotations":{` + with + `},"own":1}` }
	const private = `"annotations":{"audience":["user"]},"_meta":{"k":1}}`
	blocks := map[string]string{
		annotated(`"priority":5,"own":1`):                  annotated(`"own":1`),
		annotated(`"audience":["system"]`):                 annotated(`"audience":["user"]`),
		annotated(`"audience":["USER","Assistant"]`):       annotated(`"audience":["user","assistant"]`),
		annotated(`"lastModified":"2025-01-01 10:00"`):     annotated(``),
		annotated(`"lastModified":"2025-01-01T1:00:00Z"`):  annotated(``),
		annotated(`"lastModified":"2025-02-30T10:00:00Z"`): annotated(``),

		`{"type":"json","n":1,` + private:                                        `{"type":"text","text":"{\"type\":\"json\",\"n\":1}",` + private,
		`{"type":"resource","resource":{"blob":"YQ=="}}`:                         `{"type":"resource","resource":{"uri":"attachment:content","blob":"YQ=="}}`,
		`{"type":"resource","resource":{"text":"a"}}`:                            quoted(`{"type":"resource","resource":{"uri":"","text":"a"}}`),
		`{"type":"resource_link","name":"a"}`:                                    quoted(`{"type":"resource_link","uri":"","name":"a"}`),
		`{"type":"resource_link","uri":"a:b","icons":[{"src":"x","theme":"?"}]}`: `{"type":"resource_link","uri":"a:b","name":"a:b","icons":[{"src":"x"}]}`,

		`{"type":"tool_result","toolUseId":"1","content":[{"type":"text","text":"secret",` + private + `]}`: quoted(`{"type":"tool_result","toolUseId":"1","content":[]}`),
	}
	for _, block := range []string{
		`{"type":"video","data":"AAAA","mimeType":"video/mp4"}`, `{"type":"TEXT","text":"a"}`, `{"type":"resource"}`,
		`{"type":"tool_use","id":"1","name":"a","input":{}}`, `{"type":"resource","resource":{"uri":"notes.txt","text":"a"}}`,
	} {
		blocks[block] = quoted(block)
	}
	valid := annotated(`"audience":["assistant"],"priority":0,"lastModified":"2025-01-01T10:00:00.5+02:00"`)
	blocks[valid] = valid
	for block, want := range blocks {
		c, _ := scripted(t, legacy, modern, withItems(fake.Script{
			"tools/call":  fake.Replies(`{"content":[` + block + `]}`),
			"prompts/get": fake.Replies(`{"messages":[{"role":"user","content":` + block + `}]}`),
		}))
		var raw struct {
			Content  []json.RawMessage
			Messages []struct{ Content json.RawMessage }
		}
		if err := errors.Join(
			c.Call(t.Context(), "tools/call", map[string]string{"name": "up__t"}, &raw, nil),
			c.Call(t.Context(), "prompts/get", map[string]string{"name": "up__p"}, &raw, nil),
		); err != nil {
			t.Fatal(block, err)
		}
		wantEqual(t, string(raw.Content[0]), want)
		wantEqual(t, string(raw.Messages[0].Content), want)
	}
}

func TestATasksUnknownBlockBecomesText(t *testing.T) {
	const block = `{"type":"json","n":1}`
	s := fake.Start(t, modern, fake.Script{
		"tools/call": fake.Replies(`{"resultType":"task","taskId":"7","status":"working"}`),
		"tasks/get":  fake.Replies(`{"taskId":"7","status":"completed","result":{"content":[{"type":"json","n":0,"n":1}]}}`),
	})
	g := start(t, gateway.Options{}, ownUpstream(client.HTTP{URL: s.URL}))
	c := connect(t, client.InMemory(t.Context(), g.Server()), client.Options{Capabilities: protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{protocol.ExtensionTasks: {}}}})
	r, err := c.CallTool(t.Context(), "up__t", nil, nil)
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		r, err = c.WaitTask(t.Context(), started.Task.TaskID, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, encoded(r.Content[0]), quoted(block))
}
