package dialogue

import (
	"encoding/json"
	"errors"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/protocol"
)

// A Memo is what outlives one run of a handler: sealed in request state, or stored
// with a task.
type Memo struct {
	Round   int               `json:"round"`
	Asked   map[string]asked  `json:"asked,omitzero"` // Still unanswered.
	Answers map[string]answer `json:"answers,omitzero"`
	Once    protocol.Fields   `json:"once,omitzero"`
	// Refused holds the questions of a task that a legacy client answered with an error.
	Refused map[string]string `json:"refused,omitzero"`
	// Seed makes the idempotency keys of the steps.
	Seed string `json:"seed,omitzero"`
	// State and Responses are those of the last InputRequired.
	State     string          `json:"state,omitzero"`
	Responses protocol.Fields `json:"responses,omitzero"`
}

type asked struct {
	Method string `json:"method"`
	Digest string `json:"digest,omitzero"` // Empty for a question of an InputRequired.
}

type answer struct {
	Digest string          `json:"digest"`
	Result json.RawMessage `json:"result"`
}

// Receive takes the answers to questions that are open, and ignores the rest. It
// takes none if one is malformed.
func (m *Memo) Receive(answers protocol.Fields) error {
	for key, q := range m.Asked {
		if result, ok := answers[key]; ok {
			if err := shape.CheckAnswer(q.Method, result); err != nil {
				return rpcerr.InvalidParams("the answer to %q is malformed: %v", key, err)
			}
		}
	}
	for key, q := range m.Asked {
		result, ok := answers[key]
		switch {
		case !ok:
			continue
		case q.Digest == "":
			set(&m.Responses, key, result)
		default:
			set(&m.Answers, key, answer{q.Digest, result})
		}
		delete(m.Asked, key)
	}
	return nil
}

// refusals are the failures that a Memo can hold, by their stored names. Any other says only
// that the client did not answer, so the question can be asked again.
var refusals = map[string]error{"declined": ErrDeclined, "invalid": ErrInvalidAnswer, "unsupported": ErrNotSupported}

// Refuse closes a question with its failure, and reports whether that is a final one.
func (m *Memo) Refuse(key string, failure error) bool {
	for name, kind := range refusals {
		if errors.Is(failure, kind) {
			set(&m.Refused, key, name)
			delete(m.Asked, key)
			return true
		}
	}
	return false
}

// AnswerBytes returns the length of the answers that the memo keeps.
func (m *Memo) AnswerBytes() (bytes int) {
	for _, a := range m.Answers {
		bytes += len(a.Result)
	}
	for _, result := range m.Responses {
		bytes += len(result)
	}
	return bytes
}

// OwnBytes returns the length of what the handler has put in the memo.
func (m *Memo) OwnBytes() int {
	bytes := len(m.State)
	for _, result := range m.Once {
		bytes += len(result)
	}
	return bytes
}

func set[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
