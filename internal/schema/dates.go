package schema

import (
	"bytes"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// readTime also reads a date, as midnight in UTC. The decoder does not say which field
// it is in, so the schema decides which of the two forms may come.
func readTime(d *jsontext.Decoder, t *time.Time) error {
	if d.PeekKind() != '"' {
		return errors.ErrUnsupported
	}
	raw, err := d.ReadValue()
	if err != nil {
		return err
	}
	var scratch [maxExcerpt]byte
	text := unquote(scratch[:0], raw)
	if len(text) != len(time.DateOnly) {
		return t.UnmarshalText(text)
	}
	*t, err = time.Parse(time.DateOnly, string(text))
	return err
}

// mayHoldTimestamp looks for the middle of one, as in -02T15:.
func mayHoldTimestamp(data []byte) bool {
	for at := 3; at < len(data); at++ {
		next := bytes.IndexByte(data[at:], 'T')
		if at += next; next < 0 || at+3 >= len(data) {
			return false
		}
		if data[at-3] == '-' && data[at+3] == ':' {
			return true
		}
	}
	return false
}
