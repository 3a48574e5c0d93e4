package schema

import (
	"bytes"
	"errors"
	"reflect"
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

func (f field) isDate() bool { return f.Tag.Get("format") == "date" }

// WithDates takes what encoding/json has written for v, and cuts each time.Time under
// the tag format:"date" to its date, as [Marshal] does.
func WithDates(data []byte, v any) ([]byte, error) {
	if !Standard.codecFor(reflect.TypeOf(v)).dates || !mayHoldTimestamp(data) {
		return data, nil
	}
	return trimmer{types: Standard, keepsNil: true}.trim(data, v)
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

// cutToDate removes the clock from the next value, a time.Time. That leaves the date in its own zone.
func (o *trimmer) cutToDate() error {
	raw, err := o.r.Value()
	if clock := len(raw) - len(`""`) - len(time.DateOnly); clock > 0 {
		end := o.offset() - len(`"`)
		o.edits = append(o.edits, edit{start: end - clock, end: end})
	}
	return err
}
