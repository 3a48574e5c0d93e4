package jsonrpc

import (
	"errors"
	"strconv"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
)

// An ID is a request id exactly as it was written, so 1, 1.0 and "1" differ.
// IDs are comparable. The zero ID is the absence of an id.
type ID struct{ raw string }

// IntID returns the id that is the number n.
func IntID(n int64) ID { return ID{strconv.FormatInt(n, 10)} }

// StringID returns the id that is the string s.
func StringID(s string) ID { return ID{string(jsonx.AppendString(nil, s))} }

// NullID returns the id null, which JSON-RPC gives to the reply to a message
// whose id cannot be read.
func NullID() ID { return ID{"null"} }

// IsZero reports whether there is no id.
func (id ID) IsZero() bool { return id.raw == "" }

// String returns the id's JSON, or "" for the zero ID.
func (id ID) String() string { return id.raw }

// MarshalJSON returns the id as it was written, or null for the zero ID.
func (id ID) MarshalJSON() ([]byte, error) {
	if id.IsZero() {
		return []byte("null"), nil
	}
	return []byte(id.raw), nil
}

// UnmarshalJSON accepts a string, a number or null.
func (id *ID) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && utf8.Valid(data) {
		if c := data[0]; c == '"' || c == '-' || c == 'n' || '0' <= c && c <= '9' {
			id.raw = string(data)
			return nil
		}
	}
	return errors.New("an id must be a string or a number")
}
