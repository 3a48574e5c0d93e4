package mcp_test

import (
	"context"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestRequestState(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		var runs int
		ask := func(ctx context.Context, _ map[string]string) (string, error) {
			runs++
			_, _ = mcp.Once(ctx, "step", func() (string, error) { return "private", nil })
			return askName(ctx)
		}
		server := func(keys string) *mcp.Server {
			srv := quietServer(mcp.Options{Keys: sealingKeys(keys)})
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "t"}, ask), mcp.NewTool(mcp.ToolInfo{Name: "u"}, ask))
			srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "t"}, ask))
			return srv
		}
		ann := &mcp.Caller{Subject: "ann"}
		p := visit(t, server("a"), modernRev).As(ann)
		const target, answers = `"name":"t","arguments":{"a":"1","b":"2"}`, `{"who":` + acceptAnn + `,"unasked":{}}`
		state := p.Do("tools/call", target).OK(`"resultType":"input_required"`, `"who":{"method":"elicitation/create"`, "!private").Result("requestState")
		retry := func(p *wire.Client, method, target, state, answers string) *wire.Reply {
			return p.Do(method, `%s,"requestState":%q,"inputResponses":%s`, target, state, answers)
		}

		refused := []*wire.Reply{
			retry(p, "tools/call", `"name":"u","arguments":{"a":"1","b":"2"}`, state, answers),
			retry(p, "tools/call", `"name":"t","arguments":{"a":"1","b":"3"}`, state, answers),
			retry(p, "prompts/get", target, state, answers),
			retry(p.As(nil), "tools/call", target, state, answers),
			retry(p.As(&mcp.Caller{Subject: "bob"}), "tools/call", target, state, answers),
			retry(p.At(serve(t, server("b"))).As(ann), "tools/call", target, state, answers),
			retry(p, "tools/call", target, p.Join(legacyRev, ann).Session, answers),
			p.Do("tools/call", target+`,"requestState":5`),
		}
		for _, wrong := range damaged(state) {
			refused = append(refused, retry(p, "tools/call", target, wrong, answers))
		}
		for _, r := range refused {
			r.Want(200, -32602, "requestState")
		}
		for _, malformed := range []string{`[1]`, `{"who":5}`, `{"who":{}}`, `{"who":{"action":"maybe"}}`} {
			retry(p, "tools/call", target, state, malformed).Want(200, -32602)
		}
		wantSame(t, "runs", runs, 1)

		retry(p, "tools/call", target, state, `{}`).OK("input_required", `"who"`)
		retry(p, "tools/call", `"arguments":{ "b":"2", "a":"1" },"name":"t"`, state, answers).OK("{Ann 30}")
		time.Sleep(15 * time.Minute)
		retry(p.At(serve(t, server("ba"))).As(ann), "tools/call", target, state, answers).OK("{Ann 30}")
		time.Sleep(2 * time.Second)
		retry(p, "tools/call", target, state, answers).Want(200, -32602, "expired")
	})
}

func TestAnswersWithNoState(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		p := visitTool(t, modernRev, plainTool("t", askName))
		for answers, want := range map[string]string{
			`{"who":` + acceptAnn + `}`:                          "{Ann 30}",
			`{"who":{"action":"decline"}}`:                       "declined",
			`{"other":` + acceptAnn + `}`:                        "input_required",
			`{"who":{"action":"accept","content":{"name":"A"}}}`: "input_required",
		} {
			p.Do("tools/call", `"name":"t","inputResponses":%s`, answers).Want(200, 0, want)
		}
	})
}

func TestMissingCapabilityIsNamed(t *testing.T) {
	bubble(t, "modern", func(t *testing.T) {
		p := visitTool(t, modernRev, plainTool("t", askName)).With(protocol.HeaderMethod, "tools/call").With(protocol.HeaderName, "t")
		p.Send("POST", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","_meta":{"`+
			protocol.MetaProtocolVersion+`":"2026-07-28","`+protocol.MetaClientCapabilities+`":{"elicitation":{"url":{}}}}}}`).
			Reply().Want(400, protocol.CodeMissingCapability, `"requiredCapabilities":{"elicitation":{"form":{}}}`)
	})
}
