package client_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// spellings says which formats of an id are that id.
var spellings = map[string]bool{
	`"%s"`: true, `%s.0`: true, `%se0`: true, `%s0E-1`: true, `"%s.0"`: true,
	`%s.5`: false, `"0%s"`: false, `"%sx"`: false, `" %s"`: false, `%s.0000000000000000001`: false, `%se999999999`: false,
}

func TestRespelledIDsOnAStream(t *testing.T) {
	large := `{"x":"` + strings.Repeat("x", 2000) + `"}`
	for id, same := range spellings {
		for format, want := range map[string]string{
			`{"jsonrpc":"2.0","id":` + id + `,"result":{}}`:                       "<nil>",
			`working...{"jsonrpc":"2.0","id":` + id + `,"result":{}}`:             "<nil>",
			`{"jsonrpc":"2.0","id":` + id + `,"error":{"code":7,"message":"no"}}`: "no (code 7)",
			`{"jsonrpc":"2.0","id":` + id + `,"result":` + large + `}`:            "too large",
		} {
			if !same {
				want = "deadline exceeded"
			}
			synctest.Test(t, func(t *testing.T) {
				_, err := connect(t, lineServer(format), client.Options{MaxMessageBytes: 1000}).CallTool(patient(t), "t", nil, nil)
				if !strings.Contains(fmt.Sprint(err), want) {
					t.Errorf("%.80s: got %v, want %s", format, err, want)
				}
			})
		}
	}
}

func TestRespelledIDsOverHTTP(t *testing.T) {
	for format, same := range spellings {
		respell := func(r *fake.Request) {
			if err := r.ID.UnmarshalJSON(fmt.Appendf(nil, format, r.ID)); err != nil {
				t.Error(err)
			}
		}
		c, _ := scripted(t, modern, client.Options{}, fake.Script{
			"prompts/get": func(r *fake.Request) { respell(r); r.Reply(`{"messages":[]}`) },
			"tools/call": func(r *fake.Request) {
				respell(r)
				r.Event(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progress":1,"progressToken":` + r.ID.String() + `}}`)
				r.Event(r.Response(done))
			},
			"subscriptions/listen": func(r *fake.Request) {
				respell(r)
				r.Event(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{"notifications":{},"_meta":{%q:%s}}}`, protocol.NotifyAcknowledged, protocol.MetaSubscriptionID, r.ID))
			},
		})
		var progressed bool
		_, inBody := c.GetPrompt(t.Context(), "p", nil, nil)
		_, inStream := c.CallTool(t.Context(), "t", nil, &client.CallOptions{OnProgress: func(*protocol.ProgressParams) { progressed = true }})
		_, subscribing := c.Subscribe(t.Context(), protocol.SubscriptionFilter{})
		if got := [4]bool{inBody == nil, !errors.Is(inStream, jsonrpc.ErrClosed), progressed, subscribing == nil}; got != [4]bool{same, same, same, same} {
			t.Errorf("%s: the body, the stream, the progress and the subscription matched: %v", format, got)
		}
	}
}
