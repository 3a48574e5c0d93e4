package jsonrpc

import (
	"encoding/json"

	"github.com/tenon/tenon/internal/jsonx"
)

// A Message is a request (Method and ID), a notification (Method alone) or a
// response (Result or Error).
type Message struct {
	ID     ID
	Method string
	Params json.RawMessage
	Result json.RawMessage
	Error  *Error

	response  bool    // It has a result or error key and no method, however malformed.
	malformed bool    // It is malformed, and not recognisably a notification or a response.
	indexed   []byte  // The Params that index describes in full.
	index     []param // Saves a second pass over large params.
}

type param struct{ name, value []byte }

// IsResponse reports whether m is a response.
func (m *Message) IsResponse() bool {
	return m.response || m.Method == "" && (m.Result != nil || m.Error != nil)
}

// WantsReply reports whether m must be answered. That holds for a request, and
// for whatever [Parse] refused unless it looks like a notification or a response.
func (m *Message) WantsReply() bool { return m.malformed || !m.ID.IsZero() && !m.IsResponse() }

// Param returns one of the named params, or nil. The result points into Params.
func (m *Message) Param(name string) json.RawMessage {
	if len(m.Params) == 0 {
		return nil
	}
	if len(m.indexed) != len(m.Params) || &m.indexed[0] != &m.Params[0] {
		return jsonx.Member(m.Params, name)
	}
	for _, p := range m.index {
		if string(p.name) == name {
			return p.value
		}
	}
	return nil
}

// Append appends m's JSON, on one line, to dst. It fails if Params, Result or
// the error's data is not JSON. A zero ID is left out.
func (m *Message) Append(dst []byte) ([]byte, error) {
	o := jsonx.Begin(dst)
	o.String("jsonrpc", "2.0")
	if !m.ID.IsZero() {
		o.Key("id")
		o.Buf = append(o.Buf, m.ID.raw...)
	}
	switch {
	case !m.IsResponse():
		o.String("method", m.Method)
		o.Raw("params", m.Params)
	case m.Error != nil:
		o.Value("error", m.Error)
	default:
		o.Raw("result", m.Result)
	}
	return o.End()
}

// MarshalJSON is Append to nothing.
func (m Message) MarshalJSON() ([]byte, error) { return m.Append(nil) }

// UnmarshalJSON is [Parse] of a copy of data, with the default limits.
func (m *Message) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(append([]byte(nil), data...), Limits{})
	*m = *parsed
	if err != nil {
		return err
	}
	return nil
}
