package jsonx

import (
	"bytes"
	"errors"
	"io"
	"iter"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrTooDeep reports a value nested past a Reader's limit.
var ErrTooDeep = errors.New("nested too deeply")

// DefaultMaxDepth is the deepest nesting that is read unless an option says otherwise.
const DefaultMaxDepth = 128

// A Reader walks JSON in memory. What it returns points into its input.
type Reader struct {
	jsontext.Decoder
	maxDepth int // Zero leaves only the decoder's own limit of 10,000.
	buf      bytes.Buffer
	data     []byte
}

var readers = sync.Pool{New: func() any { return new(Reader) }}

// NewReader returns a pooled Reader; Close gives it back.
func NewReader(data []byte, allowDuplicates bool) *Reader {
	r := readers.Get().(*Reader)
	r.data, r.buf, r.maxDepth = data, *bytes.NewBuffer(data), 0
	if allowDuplicates {
		r.Reset(&r.buf, knownValid)
	} else {
		r.Reset(&r.buf, lenientText)
	}
	return r
}

// LimitDepth makes reading fail with ErrTooDeep past a depth. Input with too few
// brackets to get there needs no watching, and is read a whole value at a time.
func (r *Reader) LimitDepth(depth int) {
	if r.maxDepth = 0; bytes.Count(r.data, []byte("{"))+bytes.Count(r.data, []byte("[")) > depth {
		r.maxDepth = depth
	}
}

// Close returns r to the pool, which never holds on to a large input.
func (r *Reader) Close() {
	if cap(r.data) > 4<<10 {
		r.data, r.buf = nil, bytes.Buffer{}
		r.Reset(&r.buf)
	}
	readers.Put(r)
}

// Name reads an object key.
func (r *Reader) Name() ([]byte, error) {
	raw, err := r.ReadValue()
	if err != nil {
		return nil, err
	}
	return unquote(raw), nil
}

// Value reads one whole value.
func (r *Reader) Value() ([]byte, error) {
	if r.maxDepth <= 0 || r.PeekKind() != '{' && r.PeekKind() != '[' {
		raw, err := r.ReadValue()
		return raw[:len(raw):len(raw)], err
	}
	depth := r.StackDepth()
	start, err := r.Open()
	for err == nil && r.StackDepth() > depth {
		if r.StackDepth() > r.maxDepth {
			return nil, ErrTooDeep
		}
		_, err = r.ReadToken()
	}
	if err != nil {
		return nil, err
	}
	return r.Since(start), nil
}

// Open reads the opening bracket of an object or array and returns its offset.
func (r *Reader) Open() (int, error) {
	_, err := r.ReadToken()
	return int(r.InputOffset()) - 1, err
}

// Since returns the input from an offset to the end of the last token.
func (r *Reader) Since(start int) []byte {
	end := int(r.InputOffset())
	return r.data[start:end:end]
}

// Members calls f for each key of the object that has just been opened, and
// reads its closing bracket. f must read the key's value.
func (r *Reader) Members(f func(name []byte) error) error {
	for r.PeekKind() == '"' {
		name, err := r.Name()
		if err == nil {
			err = f(name)
		}
		if err != nil {
			return err
		}
	}
	_, err := r.ReadToken()
	return err
}

// End fails unless only white space is left.
func (r *Reader) End() error {
	if len(bytes.TrimLeft(r.data[r.InputOffset():], " \t\r\n")) > 0 {
		return errors.New("unexpected text after the JSON value")
	}
	return nil
}

// Members yields the keys and values of an object that is known to be valid.
// It yields nothing for any other value.
func Members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		r := NewReader(object, true)
		defer r.Close()
		if tok, err := r.ReadToken(); err != nil || tok.Kind() != '{' {
			return
		}
		_ = r.Members(func(name []byte) error {
			value, err := r.Value()
			if err == nil && !yield(name, value) {
				return io.EOF
			}
			return err
		})
	}
}

// Elements returns the elements of a valid array, or nil for any other value.
func Elements(array []byte) [][]byte {
	r := NewReader(array, true)
	defer r.Close()
	if tok, err := r.ReadToken(); err != nil || tok.Kind() != '[' {
		return nil
	}
	elements := [][]byte{}
	for r.PeekKind() != ']' {
		element, err := r.Value()
		if err != nil {
			return nil
		}
		elements = append(elements, element)
	}
	return elements
}

// Member returns the value of one key of a valid object, or nil.
func Member(object []byte, key string) []byte {
	for name, value := range Members(object) {
		if string(name) == key {
			return value
		}
	}
	return nil
}

// String decodes a valid JSON value, and reports whether it is a string.
func String(raw []byte) (string, bool) {
	if len(raw) < 2 || raw[0] != '"' {
		return "", false
	}
	return string(unquote(raw)), true
}

func unquote(raw []byte) []byte {
	if inner := raw[1 : len(raw)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return inner
	}
	text, _ := jsontext.AppendUnquote(nil, raw) // The only error reports a U+FFFD replacement.
	return text
}
