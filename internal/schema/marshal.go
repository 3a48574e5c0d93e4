package schema

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Marshal is [Types.Marshal] with no custom types.
func Marshal(v any) ([]byte, error) { return noCustomTypes.Marshal(v) }

// Unmarshal is [Types.Unmarshal] with no custom types.
func Unmarshal(data []byte, v any) error { return noCustomTypes.Unmarshal(data, v) }

// Marshal encodes v as encoding/json does, except that nil slices and maps are
// [] and {}, nil pointer fields are left out, a time.Time under the tag format:"date"
// is a date, and HTML is not escaped.
func (reg *registry) Marshal(v any) ([]byte, error) {
	c := reg.codecFor(reflect.TypeOf(v))
	data, err := json.Marshal(v, c.encoding)
	if err != nil {
		return nil, err
	}
	if c.pointers && bytes.Contains(data, []byte("null")) || c.dates && mayHoldTimestamp(data) {
		return trimmer{types: reg}.trim(data, v)
	}
	return data, nil
}

// WithDates takes what encoding/json has written for v, and cuts each time.Time under
// the tag format:"date" to its date, as [Marshal] does.
func WithDates(data []byte, v any) ([]byte, error) {
	if !noCustomTypes.codecFor(reflect.TypeOf(v)).dates || !mayHoldTimestamp(data) {
		return data, nil
	}
	return trimmer{types: noCustomTypes, keepsNil: true}.trim(data, v)
}

// Unmarshal decodes as encoding/json does, except that keys match exactly,
// duplicates are refused, and a time.Time may be a date. In an any, a number is a
// float64, but for an integer past 2^53, which is an int64 or, past that, a json.Number.
func (reg *registry) Unmarshal(data []byte, v any) error {
	err := json.Unmarshal(data, v, reg.codecFor(reflect.TypeOf(v)).decoding)
	if err == nil {
		return nil
	}
	return decodeError{err}
}

// A decodeError words a failure for a model, as a fault is.
type decodeError struct{ cause error }

func (e decodeError) Unwrap() error { return e.cause }

func (e decodeError) Error() string {
	semantic, ok := errors.AsType[*json.SemanticError](e.cause)
	if !ok || semantic.Err == nil || semantic.JSONPointer == "" {
		return shorten(e.cause.Error(), maxDetail)
	}
	var path []step
	for token := range semantic.JSONPointer.Tokens() {
		index, err := strconv.Atoi(token)
		if err != nil {
			index = -1
		}
		path = append(path, step{[]byte(token), index})
	}
	message := shorten(semantic.Err.Error(), maxDetail)
	if t := semantic.GoType; t != nil && t != reflect.TypeFor[*any]() {
		message = "not a valid " + strings.TrimPrefix(t.String(), "*") + ": " + message
	}
	return located(path, message)
}

// reachIntoOptionals makes the custom types apply within an Optional, whose own
// methods know only the standard ones.
func (reg *registry) reachIntoOptionals() {
	reg.marshalers = json.JoinMarshalers(reg.marshalers, json.MarshalToFunc(func(e *jsontext.Encoder, m stdjson.Marshaler) error {
		v := reflect.Indirect(reflect.ValueOf(m))
		if !v.IsValid() || !isOptional(v.Type()) || v.Field(optionalValue).IsNil() {
			return errors.ErrUnsupported
		}
		data, err := reg.Marshal(v.Field(optionalValue).Interface())
		if err != nil {
			return err
		}
		return e.WriteValue(data)
	}))
	reg.unmarshalers = json.JoinUnmarshalers(reg.unmarshalers, json.UnmarshalFromFunc(func(d *jsontext.Decoder, u stdjson.Unmarshaler) error {
		v := reflect.Indirect(reflect.ValueOf(u))
		if !v.IsValid() || !isOptional(v.Type()) {
			return errors.ErrUnsupported
		}
		v.Field(optionalPresent).SetBool(true)
		return json.UnmarshalDecode(d, v.Field(optionalValue).Addr().Interface())
	}))
}
