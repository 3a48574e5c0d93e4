package mcptest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/confirm"
	"github.com/tenon/tenon/protocol"
)

// An Answer is the reply to one question. A question takes the first unused Answer
// that is for it, and fails the test if there is none. An Answer may go unused, as
// it does in a revision that cannot ask; see [Result.Questions].
type Answer struct {
	method, about string
	result        any
	err           error // Reported by the call that it is given to.
	yes           bool  // It comes from Yes.
}

// Accept fills in a form, with content in any shape that [Client.Tool] takes for its
// arguments. Accept(nil) agrees to open a URL.
func Accept(content any) Answer {
	result := protocol.ElicitResult{Action: protocol.ActionAccept}
	var err error
	if content != nil {
		result.Content, err = object(content)
	}
	return Answer{method: protocol.MethodElicit, result: result, err: err}
}

// Decline refuses a form or a URL.
func Decline() Answer { return Reply(protocol.ElicitResult{Action: protocol.ActionDecline}) }

// Yes agrees to an mcp.Confirm, in every revision. If the client cannot show a form,
// [Client.Tool] plays the model, and calls again with the value that the tool gave out.
func Yes() Answer {
	a := Accept(map[string]bool{confirm.Field: true})
	a.yes = true
	return a
}

// No refuses an mcp.Confirm. If the client cannot show a form, no second call is made, so
// the call fails with the text that tells the model to ask.
func No() Answer { return Accept(map[string]bool{confirm.Field: false}) }

// Reply answers with a result as it is on the wire: of an elicitation, of sampling,
// or the client's roots.
func Reply[R protocol.ElicitResult | protocol.CreateMessageResult | protocol.ListRootsResult](result R) Answer {
	a := Answer{method: protocol.MethodElicit, result: result}
	switch a.result.(type) {
	case protocol.CreateMessageResult:
		a.method = protocol.MethodCreateMessage
	case protocol.ListRootsResult:
		a.method = protocol.MethodListRoots
	}
	return a
}

// To keeps the answer for a question whose message contains text. Use it when a
// handler asks several of one kind at once, since they come in no fixed order.
func (a Answer) To(text string) Answer {
	a.about = text
	return a
}

func (c *Client) answer(_ context.Context, q protocol.InputRequest) (any, error) {
	var result any
	c.record(func(r *Result) {
		r.Questions = append(r.Questions, q)
		if result = c.takeAnswer(q).result; result == nil {
			r.unanswered = append(r.unanswered, q)
		}
	})
	if result == nil {
		return nil, errors.New("the test has no answer to this question")
	}
	return result, nil
}

// saysYes puts the questions that a result has for the model to the script, and reports
// whether each got a Yes.
func (c *Client) saysYes(n *confirm.Notice) bool {
	all := true
	c.record(func(r *Result) {
		for _, text := range n.Questions {
			params, _ := json.Marshal(protocol.ElicitParams{Message: text, RequestedSchema: []byte(confirm.Form)}) // The form is JSON.
			q := protocol.InputRequest{Method: protocol.MethodElicit, Params: params}
			r.Questions = append(r.Questions, q)
			all = c.takeAnswer(q).yes && all
		}
	})
	return all
}

// takeAnswer removes the answer to q from the script. It returns the zero Answer if there
// is none. c.mu is held.
func (c *Client) takeAnswer(q protocol.InputRequest) Answer {
	i := slices.IndexFunc(c.script, func(a Answer) bool {
		return a.method == q.Method && strings.Contains(message(q), a.about)
	})
	if i < 0 {
		return Answer{}
	}
	a := c.script[i]
	c.script = slices.Delete(c.script, i, i+1)
	return a
}

// withValue adds a confirmation's value to a call's arguments. Those of a tool that another
// one calls are under "arguments", as in tool search.
func withValue(args json.RawMessage, n *confirm.Notice) json.RawMessage {
	fields := protocol.Fields{}
	if jsonx.IsObject(args) {
		_ = json.Unmarshal(args, &fields) // They have been sent once.
	}
	if n.Tool != "" {
		fields["arguments"] = withValue(fields["arguments"], &confirm.Notice{Value: n.Value})
	} else {
		fields[confirm.Argument] = jsonx.AppendString(nil, n.Value)
	}
	encoded, _ := json.Marshal(fields) // Each value is JSON.
	return encoded
}

// message returns what a question says to the user or the model.
func message(q protocol.InputRequest) string {
	var params struct {
		Message  string                     `json:"message"`
		Messages []protocol.SamplingMessage `json:"messages"`
	}
	_ = json.Unmarshal(q.Params, &params) // A question about roots says nothing.
	texts := []string{params.Message}
	for _, m := range params.Messages {
		texts = append(texts, textOf(m.Content))
	}
	return strings.Join(texts, "\n")
}
