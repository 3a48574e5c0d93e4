package mcptest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/protocol"
)

// An Answer is the reply to one question. A question takes the first unused Answer
// that is for it, and fails the test if there is none. An Answer may go unused, as
// it does in a revision that cannot ask; see [Result.Questions].
type Answer struct {
	method, about string
	result        any
	err           error // Reported by the call that it is given to.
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
		i := slices.IndexFunc(c.script, func(a Answer) bool {
			return a.method == q.Method && strings.Contains(message(q), a.about)
		})
		if i < 0 {
			r.unanswered = append(r.unanswered, q)
			return
		}
		result = c.script[i].result
		c.script = slices.Delete(c.script, i, i+1)
	})
	if result == nil {
		return nil, errors.New("the test has no answer to this question")
	}
	return result, nil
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
