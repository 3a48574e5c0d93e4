package jsonrpc

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// Limits bound the work of reading a message. Zero takes the default, and a
// negative value lifts the limit.
type Limits struct {
	// MaxDepth is the deepest nesting of objects and arrays, counting the
	// message itself. The default is 128; 10,000 holds even when it is lifted.
	MaxDepth int
	// MaxBatch is the most messages in a batch. The default is 100.
	MaxBatch int
}

// indexedParams is how many named params Parse remembers.
const indexedParams = 8

// Parse reads one message, which points into data. When it fails, the error is
// the one to reply with, and the message still holds what could be read, so that
// [Message.WantsReply] and its ID say whether and how to reply. Null params count
// as none. Compare the *Error with nil before storing it in an error.
func Parse(data []byte, limits Limits) (*Message, *Error) {
	room := new(struct { // One allocation holds most messages and their index.
		message Message
		index   [3]param
	})
	m := &room.message
	m.index = room.index[:0]
	maxDepth := cmp.Or(limits.MaxDepth, jsonx.DefaultMaxDepth)
	fault, err := m.read(data, maxDepth, false)
	switch {
	case errors.Is(err, jsonx.ErrTooDeep), errors.Is(err, jsontext.ErrDuplicateName):
		fault = describe(err, maxDepth)
		// The id may come after the fault, or be out of reach even now.
		*m = Message{}
		if _, err := m.read(data, 0, true); err != nil {
			m.malformed = !m.response
		}
	case err != nil:
		if !m.response {
			*m = Message{malformed: true}
		}
		if !utf8.Valid(data) {
			return m, Errorf(CodeParseError, "parse error: the message is not UTF-8: %s", describe(err, maxDepth))
		}
		return m, Errorf(CodeParseError, "parse error: %s", describe(err, maxDepth))
	case fault == "":
		return m, nil
	}
	m.malformed = m.malformed || m.Method == "" && !m.response
	return m, Errorf(CodeInvalidRequest, "invalid request: %s", fault)
}

// describe words a decoding error, at a bounded length.
func describe(err error, maxDepth int) string {
	syntax, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, jsonx.ErrTooDeep):
		return fmt.Sprintf("nested more than %d levels deep", maxDepth)
	case errors.Is(err, io.EOF):
		return "the message is empty"
	case isSyntax && errors.Is(err, jsontext.ErrDuplicateName):
		return fmt.Sprintf("duplicate key at %.200q", syntax.JSONPointer)
	case isSyntax:
		return fmt.Sprintf("%.200v at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return err.Error()
}

// read fills m. It returns what is wrong with the message, or with its JSON.
func (m *Message) read(data []byte, maxDepth int, allowDuplicates bool) (fault string, err error) {
	r := jsonx.NewReader(data, allowDuplicates)
	defer r.Close()
	r.LimitDepth(maxDepth)
	if r.PeekKind() != '{' {
		if _, err := r.Value(); err != nil {
			return "", err
		}
		return "a message must be a JSON object", r.End()
	}
	if _, err := r.Open(); err != nil {
		return "", err
	}
	var e envelope
	err = r.Members(func(name []byte) (err error) {
		var value []byte
		if string(name) == "params" && r.PeekKind() == '{' {
			value, err = m.readParams(r)
		} else {
			value, err = r.Value()
		}
		e.set(name, value)
		return err
	})
	if err == nil {
		err = r.End()
	}
	return m.fill(&e), err
}

func (m *Message) readParams(r *jsonx.Reader) ([]byte, error) {
	start, err := r.Open()
	if err != nil {
		return nil, err
	}
	m.index = m.index[:0]
	err = r.Members(func(name []byte) error {
		value, err := r.Value()
		if len(m.index) <= indexedParams {
			m.index = append(m.index, param{name, value})
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	params := r.Since(start)
	if len(m.index) <= indexedParams {
		m.indexed = params
	}
	return params, nil
}

// envelope holds the raw members of a message.
type envelope struct {
	version, id, method, params, result, failure []byte
	twoIDs                                       bool
}

func (e *envelope) set(name, value []byte) {
	switch string(name) {
	case "jsonrpc":
		e.version = value
	case "id":
		e.id, e.twoIDs = value, e.id != nil
	case "method":
		e.method = value
	case "params":
		e.params = value
	case "result":
		e.result = value
	case "error":
		e.failure = value
	}
}

// fill sets what it can of m, and returns the first fault.
func (m *Message) fill(e *envelope) string {
	var isString bool
	m.Method, isString = jsonx.String(e.method)
	m.response = e.method == nil && (e.result != nil || e.failure != nil)
	if e.id != nil && (e.twoIDs || m.ID.UnmarshalJSON(e.id) != nil) {
		m.malformed = !m.response
		return `"id" must be a string or a number`
	}
	if version, _ := jsonx.String(e.version); version != "2.0" {
		return `"jsonrpc" must be "2.0"`
	}
	switch {
	case m.response:
		return m.fillResponse(e)
	case !isString:
		return `"method" must be a string`
	case jsonx.IsAbsent(e.params):
	case e.params[0] == '{' || e.params[0] == '[':
		m.Params = e.params
	default:
		return `"params" must be an object or an array`
	}
	return ""
}

// fillResponse allows the unused one of result and error to be null, as
// JSON-RPC 1.0 peers write it.
func (m *Message) fillResponse(e *envelope) string {
	if jsonx.IsAbsent(e.failure) && e.result != nil {
		m.Result = e.result
		return ""
	}
	if !jsonx.IsAbsent(e.result) {
		return `a response cannot have both "result" and "error"`
	}
	failure := new(Error)
	if jsonx.IsAbsent(jsonx.Member(e.failure, "code")) || jsonx.Unmarshal(e.failure, failure) != nil {
		return `"error" must be an object with an integer "code" and a string "message"`
	}
	m.Error = failure
	return ""
}

// SplitBatch returns the elements of a batch, each still to be parsed, or nil if
// data is not an array. The error, if any, is the one reply to the whole batch.
func SplitBatch(data []byte, limits Limits) ([][]byte, *Error) {
	if !bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("[")) {
		return nil, nil
	}
	maxBatch := cmp.Or(limits.MaxBatch, 100)
	r := jsonx.NewReader(data, true)
	defer r.Close()
	var elements [][]byte
	_, err := r.Open()
	for err == nil && r.PeekKind() != ']' {
		var element []byte
		element, err = r.Value()
		if err == nil && len(elements) == maxBatch {
			return nil, Errorf(CodeInvalidRequest, "invalid request: a batch may hold at most %d messages", maxBatch)
		}
		elements = append(elements, element)
	}
	if err == nil {
		_, err = r.ReadToken()
	}
	if err = cmp.Or(err, r.End()); err != nil {
		return nil, Errorf(CodeParseError, "parse error: %s", describe(err, 0))
	}
	if len(elements) == 0 {
		return nil, Errorf(CodeInvalidRequest, "invalid request: the batch is empty")
	}
	return elements, nil
}
