package dialogue

import (
	"encoding/json"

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
