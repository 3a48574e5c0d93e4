package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// A Message is JSON that the server wrote: a message, a batch, or a part of either.
//
// A path within it is keys and array indexes, joined by dots. In a key, "$" stands
// for "io.modelcontextprotocol/". The empty path is the whole.
type Message struct {
	Data string // Empty if there is no message.

	t          *testing.T
	status     int // Set only by a Conn on Streamable HTTP.
	eventID    string
	isEndpoint bool
}

func (m Message) String() string { return m.Data }

// Part returns what is at a path.
func (m Message) Part(path string) Message {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if i, err := strconv.Atoi(step); err == nil && json.Unmarshal([]byte(m.Data), &array) == nil && i < len(array) {
			m.Data = string(array[i])
			continue
		}
		_ = json.Unmarshal([]byte(m.Data), &object) // Other values have no members.
		m.Data = string(object[strings.Replace(step, "$", "io.modelcontextprotocol/", 1)])
	}
	return m
}

// Items returns the elements of the array at a path.
func (m Message) Items(path string) (items []Message) {
	var array []json.RawMessage
	_ = json.Unmarshal([]byte(m.Part(path).Data), &array) // Other values have no elements.
	for _, item := range array {
		m.Data = string(item)
		items = append(items, m)
	}
	return items
}

// Get returns the text of a string, the JSON of any other value, and "" for null or nothing.
func (m Message) Get(path string) string {
	data := m.Part(path).Data
	var text string
	if json.Unmarshal([]byte(data), &text) != nil {
		return data
	}
	return text
}

// Value returns what is at a path, with each number as a json.Number.
func (m Message) Value(path string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(m.Part(path).Data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // Nothing is nil.
	return value
}

// JSON returns what is at a path, with its keys in order, or "null".
func (m Message) JSON(path string) string {
	encoded, _ := json.Marshal(m.Value(path))
	return string(encoded)
}

// WantFields takes paths and their values in turn, and stops the test at a mismatch.
// A value is one of:
//   - JSON, with keys in any order
//   - text that is not JSON, for that string
//   - "" or "null", for null or nothing
//   - "~" and a substring of what Get returns
func (m Message) WantFields(fields ...string) Message {
	m.t.Helper()
	if !json.Valid([]byte(m.Data)) {
		m.t.Fatalf("got %.1000q, want a message with %q", m.Data, fields)
	}
	for i := 0; i < len(fields); i += 2 {
		if got := m.Part(fields[i]); !got.matches(fields[i+1]) {
			m.t.Fatalf("%s is %.300s, want %q, in\n%.2000s", fields[i], got.JSON(""), fields[i+1], m)
		}
	}
	return m
}

func (m Message) matches(want string) bool {
	if part, ok := strings.CutPrefix(want, "~"); ok {
		return strings.Contains(m.Get(""), part)
	}
	if want == "" || json.Valid([]byte(want)) {
		return m.JSON("") == Message{Data: want}.JSON("")
	}
	return m.Value("") == want
}

// WantError checks the error's code. It checks the status too, if a Conn got the
// message over Streamable HTTP.
func (m Message) WantError(status, code int) Message {
	m.t.Helper()
	if m.status != 0 && m.status != status {
		m.t.Errorf("got status %d, want %d, with\n%.2000s", m.status, status, m)
	}
	return m.WantFields("error.code", strconv.Itoa(code))
}

// WantText checks the parts of got, which is anything that %s prints.
func WantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	text := fmt.Sprintf("%s", got)
	for _, part := range parts {
		if rest, absent := strings.CutPrefix(part, "!"); strings.Contains(text, rest) == absent {
			t.Errorf("want %.300s\n  in %.2000s", part, text)
		}
	}
}
