package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

type nameForm struct {
	Name string `json:"name" minLength:"2"`
	Age  int    `json:"age" default:"30"`
}

const (
	acceptAnn    = `{"action":"accept","content":{"name":"Ann","unknown":1}}`
	sampledHello = `{"role":"assistant","model":"m","content":{"type":"text","text":"hello"}}`
	oneRoot      = `{"roots":[{"uri":"file:///w"}]}`
)

// answering declares every capability, and gives form to each elicitation.
func answering(form string) client.Options {
	opts := client.Options{Answer: func(_ context.Context, q protocol.InputRequest) (any, error) {
		return json.RawMessage(map[string]string{protocol.MethodElicit: form, protocol.MethodCreateMessage: sampledHello, protocol.MethodListRoots: oneRoot}[q.Method]), nil
	}}
	_ = json.Unmarshal([]byte(wire.Capabilities), &opts.Capabilities)
	return opts
}

func askName(ctx context.Context) (string, error) {
	form, err := mcp.Elicit[nameForm](ctx, "who", "Who?")
	return fmt.Sprint(form), err
}

// naming turns a question's final error into the text of the one sentinel that it is.
func naming(ask func(context.Context) (string, error)) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		text, err := ask(ctx)
		var is []string
		for _, sentinel := range []error{mcp.ErrDeclined, mcp.ErrDismissed, mcp.ErrInvalidAnswer, mcp.ErrAnswerTimeout, mcp.ErrNotSupported} {
			if errors.Is(err, sentinel) {
				is = append(is, sentinel.Error())
			}
		}
		if is != nil {
			return strings.Join(is, " and "), nil
		}
		return text, err
	}
}

func TestEachKindOfQuestion(t *testing.T) {
	kinds := []struct {
		needs protocol.Feature
		want  string
		ask   func(context.Context) (string, error)
	}{
		{protocol.FormElicitation, "{Ann 30}", askName},
		{protocol.FormElicitation, `{"name":"Ann"}`, func(ctx context.Context) (string, error) {
			answer, err := mcp.ElicitForm(ctx, "k", "Who?", json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"}}}`))
			return string(answer), err
		}},
		{protocol.URLElicitation, "agreed", func(ctx context.Context) (string, error) {
			return "agreed", mcp.ElicitURL(ctx, "k", "Sign in.", "https://example.com/login")
		}},
		{0, "hello", func(ctx context.Context) (string, error) {
			messages := []protocol.SamplingMessage{{Role: protocol.RoleUser, Content: protocol.SamplingContent{protocol.Text("hi")}}}
			result, err := mcp.Sample(ctx, "k", &protocol.CreateMessageParams{Messages: messages, MaxTokens: 9})
			if err != nil {
				return "", err
			}
			return result.Content[0].Text, nil
		}},
		{0, "file:///w", func(ctx context.Context) (string, error) {
			roots, err := mcp.Roots(ctx, "k")
			if err != nil {
				return "", err
			}
			return roots[0].URI, nil
		}},
		{0, "mine " + oneRoot, func(ctx context.Context) (string, error) {
			if in := mcp.RequestFrom(ctx).Input(); in.RequestState != "" {
				return fmt.Sprintf("%s %s", in.RequestState, in.InputResponses["k"]), nil
			}
			return "", &mcp.InputRequired{State: "mine", Requests: map[string]protocol.InputRequest{"k": {Method: protocol.MethodListRoots}}}
		}},
	}
	onWires(t, 0, func(t *testing.T, v protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		for i, kind := range kinds {
			srv.AddTools(plainTool(fmt.Sprint(i), kind.ask))
		}
		able, unable := dial(srv, answering(acceptAnn)), dial(srv, client.Options{})
		for i, kind := range kinds {
			refused := "isError: question"
			if v == modernRev {
				refused = "-32021"
			}
			wire.WantText(t, outcomeOf(unable.CallTool(t.Context(), fmt.Sprint(i), nil, nil)), refused, mcp.ErrNotSupported.Error())
			if got := outcomeOf(able.CallTool(t.Context(), fmt.Sprint(i), nil, nil)); v.Has(kind.needs) {
				wantSame(t, "answer", got, kind.want)
			} else {
				wire.WantText(t, got, refused, mcp.ErrNotSupported.Error())
			}
		}
	})
}

func TestResourcesAndPromptsAsk(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddResources(plainResource("a://r", askName))
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(ctx context.Context, _ struct{}) (string, error) { return askName(ctx) }))
		c := dial(srv, answering(acceptAnn))
		read, readErr := c.ReadResource(t.Context(), "a://r", nil)
		prompt, err := c.GetPrompt(t.Context(), "p", nil, nil)
		if err := errors.Join(readErr, err); err != nil {
			t.Fatal(err)
		}
		wantSame(t, "texts", read.Contents[0].Text+prompt.Messages[0].Content.Text, "{Ann 30}{Ann 30}")
	})
}

func TestQuestionsFailClosed(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("named", naming(askName)), plainTool("returned", askName))
		for answer, want := range map[string]error{
			`{"action":"decline","content":{"name":"Ann"}}`: mcp.ErrDeclined,
			`{"action":"cancel"}`:                           mcp.ErrDismissed,
			`{"action":"accept"}`:                           mcp.ErrInvalidAnswer,
			`{"action":"accept","content":{"name":"A"}}`:    mcp.ErrInvalidAnswer,
		} {
			c := dial(srv, answering(answer))
			wantSame(t, answer, outcomeOf(c.CallTool(t.Context(), "named", nil, nil)), want.Error())
			wire.WantText(t, outcomeOf(c.CallTool(t.Context(), "returned", nil, nil)), `isError: question "who"`, want.Error())
		}
	})
}

func TestLegacyAnswers(t *testing.T) {
	bubble(t, "http", func(t *testing.T) {
		p := visitTool(t, legacyRev, plainTool("t", naming(askName)))
		for member, want := range map[string]error{
			`"error":{"code":-1,"message":"no"}`:     mcp.ErrDeclined,
			`"error":{"code":-32601,"message":"no"}`: mcp.ErrNotSupported,
			`"error":{"code":-32603,"message":"no"}`: mcp.ErrInvalidAnswer,
			`"error":5`:                              mcp.ErrInvalidAnswer,
			`"result":{"action":"maybe"}`:            mcp.ErrInvalidAnswer,
			`"result":null`:                          mcp.ErrInvalidAnswer,
		} {
			call := p.StartCall("t")
			p.Answer(call.Next(), member).Reply()
			wantSame(t, member, call.Reply().ToolText(), want.Error())
		}
		wantSame(t, "with no stream", p.With("Accept", "application/json").Call("t", "{}").ToolText(), mcp.ErrNotSupported.Error())

		call := p.StartCall("t")
		asked := call.Next()
		p.Join(legacyRev, nil).Answer(asked, `"result":`+acceptAnn).Reply().Want(202, 0)
		time.Sleep(15*time.Minute - time.Second)
		wantSame(t, "after another session's answer", call.ReadyText(), "")
		time.Sleep(time.Second)
		wantSame(t, "unanswered", call.Reply().OK(protocol.NotifyCancelled).ToolText(), mcp.ErrAnswerTimeout.Error())
		p.Answer(asked, `"result":`+acceptAnn).Reply().Want(202, 0)

		call = p.StartCall("t")
		wire.WantText(t, call.ReadyText(), protocol.MethodElicit)
		p.Cancel(call.ID).Reply()
		wire.WantText(t, call.Reply().Text, `!"result"`, `!"error"`)
	})
}

func TestRounds(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		var runs, steps atomic.Int32
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxRounds: 3}})
		c := dial(srv, answering(acceptAnn))
		elicit := func(ctx context.Context, key string, message any) error {
			_, err := mcp.Elicit[nameForm](ctx, key, fmt.Sprint(message))
			return err
		}
		for name, tt := range map[string]struct {
			runs, steps int32
			want        string
			handler     func(context.Context) error
		}{
			"together": {2, 0, "done", func(ctx context.Context) error { return errors.Join(elicit(ctx, "a", 1), elicit(ctx, "b", 2)) }},
			"parallel": {2, 0, "done", func(ctx context.Context) error {
				other := make(chan error)
				go func() { other <- elicit(ctx, "a", 1) }()
				return errors.Join(elicit(ctx, "b", 2), <-other)
			}},
			"once": {3, 1, "done", func(ctx context.Context) error {
				n, err := mcp.Once(ctx, "step", func() (int64, error) { return 1<<53 + int64(steps.Add(1)), nil })
				if err == nil {
					err = elicit(ctx, "a", n)
				}
				if err == nil {
					err = elicit(ctx, "b", n)
				}
				return err
			}},
			"once-failing": {2, 2, "done", func(ctx context.Context) error {
				_, _ = mcp.Once(ctx, "step", func() (int32, error) { return steps.Add(1), errors.New("no") })
				return elicit(ctx, "a", 1)
			}},
			"reworded": {2, 0, "done", func(ctx context.Context) error {
				if elicit(ctx, "a", 1) != nil {
					return errors.New("could not ask")
				}
				return nil
			}},
			"ignored":  {1, 0, "isError: the handler asked a question", func(ctx context.Context) error { _ = elicit(ctx, "a", 1); return nil }},
			"changed":  {3, 0, "done", func(ctx context.Context) error { return elicit(ctx, "a", min(runs.Load(), 2)) }},
			"endless":  {4, 0, "Limits.MaxRounds", func(ctx context.Context) error { return elicit(ctx, "a", runs.Load()) }},
			"only-own": {4, 0, "Limits.MaxRounds", func(context.Context) error { return &mcp.InputRequired{State: "again"} }},
			"key-twice": {1, 0, "two different questions", func(ctx context.Context) error {
				return errors.Join(elicit(ctx, "a", 1), elicit(ctx, "a", 2))
			}},
		} {
			runs.Store(0)
			steps.Store(0)
			srv.AddTools(plainTool(name, func(ctx context.Context) (string, error) {
				runs.Add(1)
				return "done", tt.handler(ctx)
			}))
			wire.WantText(t, outcomeOf(c.CallTool(t.Context(), name, nil, nil)), tt.want)
			wantSame(t, name+": runs and steps", [2]int32{runs.Load(), steps.Load()}, [2]int32{tt.runs, tt.steps})
		}
	})
}

func TestMistakenQuestions(t *testing.T) {
	errorOf := func(_ any, err error) error { return err }
	bubble(t, "modern", func(t *testing.T) {
		for want, ask := range map[string]func(context.Context) error{
			"Inner":       func(ctx context.Context) error { return errorOf(mcp.Elicit[struct{ Inner nameForm }](ctx, "k", "")) },
			"has no form": func(ctx context.Context) error { return errorOf(mcp.ElicitForm(ctx, "k", "", nil)) },
			"object": func(ctx context.Context) error {
				return errorOf(mcp.ElicitForm(ctx, "k", "", json.RawMessage(`{"type":"array"}`)))
			},
			"absolute URL": func(ctx context.Context) error { return mcp.ElicitURL(ctx, "k", "", "/login") },
			"MaxTokens":    func(ctx context.Context) error { return errorOf(mcp.Sample(ctx, "k", nil)) },
			"be kept": func(ctx context.Context) error {
				return errorOf(mcp.Once(ctx, "k", func() (any, error) { return t.Name, nil }))
			},
			"tools/list": func(context.Context) error {
				return &mcp.InputRequired{Requests: map[string]protocol.InputRequest{"k": {Method: "tools/list"}}}
			},
		} {
			visitTool(t, modernRev, plainTool("t", func(ctx context.Context) (string, error) { return "", ask(ctx) })).Call("t", "{}").WantToolError(want, `\"k\"`)
		}
		wantSame(t, "outside a request", errors.Is(errorOf(askName(t.Context())), mcp.ErrNotSupported), true)
	})
}

func TestLegacyClientHangsUpOnAQuestion(t *testing.T) {
	bubble(t, "pipe", func(t *testing.T) {
		srv, ended := quietServer(mcp.Options{}), make(chan error, 2)
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			_, err := mcp.Roots(ctx, "k")
			ended <- err
			return "", err
		}))
		conn, start := transport.Pipe(t.Context(), srv, nil), time.Now()
		for _, message := range []string{
			`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}}}}`,
			`{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"t"}}`,
		} {
			wantSame(t, "writing", conn.Write([]byte(message)), nil)
			_, err := conn.Read()
			wantSame(t, "reading", err, nil)
		}
		conn.Close()
		wantSame(t, "shutdown", srv.Shutdown(t.Context()), nil)
		wantSame(t, "waited", time.Since(start), 0)
		wantSame(t, "first run", errors.Is(<-ended, mcp.ErrPending), true)
		if len(ended) > 0 { // The call may also end with the connection.
			wantSame(t, "second run", errors.Is(<-ended, mcp.ErrDismissed), true)
		}
	})
}

func TestIgnoringAQuestionIsNeverASuccess(t *testing.T) {
	ignore := func(ctx context.Context) (string, error) {
		form, _ := mcp.Elicit[nameForm](ctx, "k", "Who?")
		return fmt.Sprint("made for ", form), nil
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		var log logBuffer
		srv := quietServer(mcp.Options{Logger: log.logger()})
		calling := func(name, tool string) mcp.Tool {
			return plainTool(name, func(ctx context.Context) (string, error) {
				if result, err := srv.CallTool(ctx, tool, nil); err == nil && result.IsError {
					return "", errors.New(result.Content[0].Text)
				}
				return "made for nobody", nil
			})
		}
		srv.AddTools(plainTool("ignores", ignore), taskTool(mcp.ToolInfo{Name: "task"}, ignore),
			plainTool("asks", func(ctx context.Context) (string, error) {
				_, err := mcp.Roots(ctx, "k")
				return "", err
			}),
			plainTool("asks_raw", func(context.Context) (string, error) { return "", &mcp.InputRequired{State: "s"} }),
			calling("outer", "ignores"), calling("outer_ignores", "asks"), calling("outer_ignores_raw", "asks_raw"))
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "a://r"}, func(ctx context.Context, _ string, _ map[string]string) (string, error) { return ignore(ctx) }))
		srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "p"}, func(ctx context.Context, _ struct{}) (string, error) { return ignore(ctx) }))

		const cause = "went on without the answer"
		p := visit(t, srv, v)
		for _, tool := range []string{"ignores", "task", "outer", "outer_ignores", "outer_ignores_raw"} {
			p.Call(tool, "{}").WantToolError(cause, "!made for")
		}
		p.Read("a://r").Want(200, -32603, cause)
		p.Do("prompts/get", `"name":"p"`).Want(200, -32603, cause)
		wire.WantText(t, &log, "ignored mcp.ErrPending", "name=ignores")
		if v == modernRev {
			c := taskClient().At(p.Site)
			id := c.StartTask("task")
			time.Sleep(time.Second)
			c.WantTask(id, "completed", "result.isError", "true", "result.content", "~"+cause)
		}
	})
}

func TestAStepWaitsForAnOpenQuestion(t *testing.T) {
	onWires(t, protocol.FormElicitation, func(t *testing.T, _ protocol.Version, dial dialer) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("t", func(ctx context.Context) (string, error) {
			first, _ := mcp.Elicit[nameForm](ctx, "first", "Who?")
			made, _ := mcp.Once(ctx, "make", func() (string, error) { return fmt.Sprint(first), nil })
			_, err := mcp.Elicit[nameForm](ctx, "second", "Who else?")
			return made, err
		}))
		wantSame(t, "result", outcomeOf(dial(srv, answering(acceptAnn)).CallTool(t.Context(), "t", nil, nil)), "{Ann 30}")
	})
}
