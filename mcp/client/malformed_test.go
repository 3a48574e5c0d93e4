package client_test

import (
	"encoding/json"
	"strings"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// wantRead checks what a client makes of a result, by encoding that again.
func wantRead[R any](t *testing.T, result, want string) {
	t.Helper()
	c, _ := scripted(t, modern, client.Options{}, fake.Script{"x/get": fake.Replies(result)})
	var r R
	err := c.Call(t.Context(), "x/get", nil, &r, nil)
	if got, _ := json.Marshal(r); err != nil || string(got) != want {
		t.Errorf("%.300s:\n got %.300s, %v\nwant %s", result, got, err, want)
	}
}

func textBlock(text string) string {
	encoded, _ := json.Marshal(protocol.Text(text))
	return string(encoded)
}

func TestAMalformedBlockCostsNoOther(t *testing.T) {
	const private = `"annotations":{"audience":["user"]},"_meta":{"k":1}}`
	good := textBlock("good")
	for bad, want := range map[string]string{
		`{"type":"text","text":{"rows":3}}`: textBlock(`{"rows":3}`),
		`{"type":"text","text":7,"x":1}`:    `{"type":"text","text":"7","x":1}`,
		`{"text":"hi"}`:                     textBlock("hi"),
		`{"rows":3,"data":"abc"}`:           textBlock(`{"rows":3,"data":"abc"}`),
		`{"type":5,"a\"b":1}`:               textBlock(`{"type":5,"a\"b":1}`),
		`"hi"`:                              textBlock("hi"),
		`null,7`:                            textBlock("7"),
		`[` + good + `]`:                    good,

		`{"type":"image","url":"x"}`:                  textBlock(`{"type":"image","url":"x"}`),
		`{"type":"text","content":"x"}`:               textBlock(`{"type":"text","content":"x"}`),
		`{"type":"resource","uri":"a:b"}`:             textBlock(`{"type":"resource","uri":"a:b"}`),
		`{"type":"text","text":"a","text":"b"}`:       textBlock("b"),
		`{"type":"text","text":"","x":1}`:             `{"type":"text","text":"","x":1}`,
		`{"type":"audio","data":"","mimeType":"a/b"}`: `{"type":"audio","data":"","mimeType":"a/b"}`,

		`{"type":"image","source":{"media_type":"a/b","data":"` + strings.Repeat("A", 2000) + `"}}`: textBlock(`{"type":"image","source":{"media_type":"a/b","data":"(2000 bytes left out)"}}`),

		`{"rows":3,` + private: `{"type":"text","text":"{\"rows\":3}",` + private,
		`{"type":"text","text":"a","annotations":{"audience":"user","priority":"high"},"_meta":7}`: `{"type":"text","text":"a","annotations":{"audience":["user"]}}`,
		`{"data":"-_8","mimeType":"image/png"}`:                                                    `{"type":"image","data":"+/8=","mimeType":"image/png"}`,
		`{"type":"image","mimeType":"a/b","data":"` + strings.Repeat("?", 2000) + `"}`:             textBlock(`{"type":"image","mimeType":"a/b","data":"(2000 bytes left out)"}`),
		`{"type":"resource","resource":{"uri":"a:b","text":[1],"_meta":{"k":1}}}`:                  `{"type":"resource","resource":{"uri":"a:b","text":"[1]","_meta":{"k":1}}}`,
		`{"n":1,"resource":{"uri":"a:b","_meta":{"k":1}}}`:                                         textBlock(`{"n":1,"resource":{"uri":"a:b"}}`),
	} {
		wantRead[protocol.CallToolResult](t, `{"content":[`+good+`,`+bad+`,`+good+`]}`, `{"content":[`+good+`,`+want+`,`+good+`]}`)
		wantRead[protocol.GetPromptResult](t, `{"messages":[{"role":"assistant","content":[`+good+`,`+bad+`]}]}`,
			`{"messages":[{"role":"assistant","content":`+good+`},{"role":"assistant","content":`+want+`}]}`)
	}
}

func TestAHollowBlockAloneBecomesText(t *testing.T) {
	const image = `{"type":"image","url":"x"}`
	wantRead[protocol.CallToolResult](t, `{"content":[`+image+`]}`, `{"content":[`+textBlock(image)+`]}`)
	wantRead[protocol.GetPromptResult](t, `{"messages":[{"role":"user","content":`+image+`}]}`, `{"messages":[{"role":"user","content":`+textBlock(image)+`}]}`)
}

func TestAMalformedMemberCostsNoOther(t *testing.T) {
	hi := textBlock("hi")
	for result, want := range map[string]string{
		`{"content":"hi","structuredContent":{"n":1e400},"x":1}`: `{"content":[` + hi + `],"structuredContent":{"n":1e400},"x":1}`,
		`{"content":` + hi + `,"_meta":"?","isError":"false"}`:   `{"content":[` + hi + `]}`,
		`{"content":[` + hi + `],"isError":"true"}`:              `{"content":[` + hi + `],"isError":true}`,
		`{"content":[` + hi + `],"isError":{"code":1}}`:          `{"content":[` + hi + `],"isError":true}`,
	} {
		wantRead[protocol.CallToolResult](t, result, want)
	}
	turn := `{"role":"user","content":` + hi + `}`
	wantRead[protocol.GetPromptResult](t, `{"messages":[null,{"role":"user"},`+turn+`]}`, `{"messages":[`+turn+`]}`)
	wantRead[protocol.GetPromptResult](t, `{"description":1,"messages":["hi",{"role":"user","text":"hi"}]}`, `{"messages":[`+turn+`,`+turn+`]}`)
	wantRead[protocol.ReadResourceResult](t, `{"contents":[{"uri":"a:b","text":{"n":1},"mimeType":7},{"uri":"a:c","blob":"?","_meta":{"k":1}},{"uri":"a:d","blob":"-_8"}]}`,
		`{"contents":[{"uri":"a:b","text":"{\"n\":1}"},{"uri":"a:c","mimeType":"application/json","text":"{\"uri\":\"a:c\",\"blob\":\"?\"}","_meta":{"k":1}},{"uri":"a:d","blob":"+/8="}]}`)
	wantRead[protocol.CompleteResult](t, `{"completion":{"values":["a",2,null],"total":"many","hasMore":true}}`, `{"completion":{"values":["a","2"],"hasMore":true}}`)
}

func TestAFloodOfTinyBlocksIsRefused(t *testing.T) {
	flood := `{"content":[` + strings.Repeat("1,", 1<<14) + `1]}`
	c, _ := scripted(t, modern, client.Options{}, fake.Script{"tools/call": fake.Replies(flood), "prompts/get": fake.Replies(`{"messages":[` + flood + `]}`)})
	_, err := c.CallTool(t.Context(), "t", nil, nil)
	wantError(t, err, "malformed result")
	_, err = c.GetPrompt(t.Context(), "p", nil, nil)
	wantError(t, err, "malformed result")
}
