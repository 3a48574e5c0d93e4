package mcp_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestVersionHeaderJoinedByAProxy(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("t"))
		c := visit(t, srv, v)
		c.With(protocol.HeaderVersion, string(v+",2025-06-18")).Call("t", "{}").Want(400, protocol.CodeHeaderMismatch)
		c = c.With(protocol.HeaderVersion, string(v+", "+v))
		c.Call("t", "{}").OK()
		if !c.Modern() {
			c.Send(http.MethodGet, "").WantStatus(200).HangUp()
			c.Send(http.MethodDelete, "").WantStatus(204)
		}
	})
}

func TestLastEventIDJoinedByAProxy(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		srv := quietServer(mcp.Options{ResumeWindow: time.Minute})
		srv.AddTools(replicaCounter(2, ""))
		c := visit(t, srv, legacyRev)
		c.Meta = `"progressToken":"p"`
		call := c.StartCall("count")
		call.WantNext("params.progress", "1")
		id := drop(call)
		resumed := c.Resume(id + ", " + id)
		resumed.WantNext("params.progress", "2")
		resumed.WantNext("result.content", "~done")
	})
}

// PHP and Lua write every empty object as [].
func TestEmptyListForAnObjectOfTheProtocol(t *testing.T) {
	type form struct {
		Note string `json:"note" default:"none"`
	}
	const answer = `{"action":"accept","content":[],"_meta":[]}`
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{StrictArguments: true})
		srv.AddPrompts(namedPrompt("p"))
		srv.AddTools(namedTool("t"), plainTool("ask", func(ctx context.Context) (string, error) {
			filled, err := mcp.Elicit[form](ctx, "q", "Anything?")
			return filled.Note, err
		}))
		c := wire.NewClient(serve(t, srv), v)
		c.Capabilities = `{"elicitation":[]}`
		if !c.Modern() {
			c.OpenSession()
		}
		for _, context := range []string{`[]`, `{"arguments":[]}`} {
			c.Do("completion/complete", `"ref":{"type":"ref/prompt","name":"p"},"argument":{"name":"a","value":""},"context":%s`, context).OK()
		}
		if c.Modern() {
			state := c.Call("ask", "{}").OK(protocol.MethodElicit).Result("requestState")
			wantSame(t, "the note", c.Do("tools/call", `"name":"ask","requestState":%q,"inputResponses":{"q":%s}`, state, answer).ToolText(), "none")
			c.Capabilities = `[]`
			c.Do("tools/call", `"name":"t","inputResponses":[]`).OK()
			c.Listen(`[]`).HangUp()
			return
		}
		call := c.StartCall("ask")
		c.Answer(call.Next(), `"result":`+answer).Wait()
		wantSame(t, "the note", call.Reply().ToolText(), "none")
		for params, status := range map[string]int{`[]`: 200, `{"_meta":[ ]}`: 200, `[1]`: 400, `{"_meta":[1]}`: 400} {
			c.Send(http.MethodPost, `{"jsonrpc":"2.0","id":1,"method":"tools/list","params":`+params+`}`).WantStatus(status)
		}
		c.Send(http.MethodPost, `{"jsonrpc":"2.0","method":"notifications/initialized","params":[]}`).WantStatus(202)
	})
}
