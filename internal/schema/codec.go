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
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	familiar = json.JoinOptions(
		jsontext.AllowInvalidUTF8(true),
		json.Deterministic(true),
		jsonv1.FormatByteArrayAsArray(true),
		jsonv1.FormatBytesWithLegacySemantics(true),
		jsonv1.FormatDurationAsNano(true),
		jsonv1.OmitEmptyWithLegacySemantics(true),
		jsonv1.ParseBytesWithLooseRFC4648(true),
		jsonv1.ParseTimeWithLooseRFC3339(true),
		jsonv1.StringifyWithLegacySemantics(true),
	)
	// tolerant takes the struct types that only encoding/json takes, such as one
	// that embeds a mutex. It costs decoding a second pass.
	tolerant = jsonv1.ReportErrorsWithLegacySemantics(true)
	// These functions cost a lookup for each value. They call Number's methods through
	// interfaces, because Go 1.27's vet refuses direct calls in a module for Go 1.26.
	writeNumbers = json.MarshalToFunc(func(e *jsontext.Encoder, n stdjson.Number) error {
		return json.MarshalerTo(jsonv1.Number(n)).MarshalJSONTo(e)
	})
	readers = json.JoinUnmarshalers(
		json.UnmarshalFromFunc(func(d *jsontext.Decoder, n *stdjson.Number) error {
			return json.UnmarshalerFrom((*jsonv1.Number)(n)).UnmarshalJSONFrom(d)
		}),
		json.UnmarshalFromFunc(numberInAny),
		json.UnmarshalFromFunc(readTime),
	)
)

// Marshal is [Types.Marshal] with no custom types.
func Marshal(v any) ([]byte, error) { return Standard.Marshal(v) }

// Unmarshal is [Types.Unmarshal] with no custom types.
func Unmarshal(data []byte, v any) error { return Standard.Unmarshal(data, v) }

// Marshal encodes v as encoding/json does, except that nil slices and maps are
// [] and {}, nil pointer fields are left out, a time.Time under the tag format:"date"
// is a date, and HTML is not escaped.
func (ts *Types) Marshal(v any) ([]byte, error) {
	c := ts.codecFor(reflect.TypeOf(v))
	data, err := json.Marshal(v, c.encoding)
	if err != nil {
		return nil, err
	}
	if c.pointers && bytes.Contains(data, []byte("null")) || c.dates && mayHoldTimestamp(data) {
		return trimmer{types: ts}.trim(data, v)
	}
	return data, nil
}

// Unmarshal decodes as encoding/json does, except that keys match exactly,
// duplicates are refused, and a time.Time may be a date. In an any, a number is a
// float64, but for an integer past 2^53, which is an int64 or, past that, a json.Number.
func (ts *Types) Unmarshal(data []byte, v any) error {
	err := json.Unmarshal(data, v, ts.codecFor(reflect.TypeOf(v)).decoding)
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

// numberInAny decodes a number that lands in an any.
func numberInAny(d *jsontext.Decoder, v *any) error {
	if d.PeekKind() != '0' || reflect.ValueOf(*v).Kind() == reflect.Pointer {
		return errors.ErrUnsupported
	}
	raw, err := d.ReadValue()
	if err == nil {
		*v = goNumber(raw)
	}
	return err
}

func goNumber(raw []byte) any {
	f, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return stdjson.Number(raw)
	}
	if f > -(1<<53) && f < 1<<53 {
		return f
	}
	if n, err := strconv.ParseInt(string(parseDecimal(nil, raw).spell()), 10, 64); err == nil {
		return n
	}
	if isPlainInteger(raw) {
		return stdjson.Number(raw)
	}
	return f
}

// A codec holds what one type needs, so that it pays for nothing else.
type codec struct {
	encoding, decoding json.Options
	pointers           bool             // A value may hold a pointer field that would be written as null.
	dates              bool             // A value may hold a field that is tagged as a date.
	custom             bool             // The type encodes itself.
	fields             map[string]field // Of a struct, by key.
}

func (ts *Types) codecFor(t reflect.Type) *codec {
	if c, ok := ts.codecs.Load(t); ok {
		return c.(*codec)
	}
	c := &codec{encoding: json.JoinOptions(familiar, tolerant), decoding: familiar}
	if t != nil {
		c.survey(ts, t, map[reflect.Type]bool{})
		c.custom = writesJSON(t) || writesText(t) || ts.custom[t].marshalers != nil
		if t.Kind() == reflect.Struct {
			c.fields = map[string]field{}
			for _, f := range fieldsOf(t) {
				c.fields[f.key] = f
			}
		}
	}
	ts.codecs.Store(t, c)
	return c
}

// survey notes the needs of t and of the types within it.
func (c *codec) survey(ts *Types, t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	needsFunctions := t.Kind() == reflect.Interface || t == reflect.TypeFor[stdjson.Number]() || ts.has(t)
	if needsFunctions {
		c.encoding = json.JoinOptions(c.encoding, json.WithMarshalers(json.JoinMarshalers(ts.marshalers, writeNumbers)))
	}
	if needsFunctions || t == timeType {
		c.decoding = json.JoinOptions(c.decoding, json.WithUnmarshalers(json.JoinUnmarshalers(ts.unmarshalers, readers)))
	}
	if custom := ts.custom[t]; custom.marshalers != nil && custom.unmarshalers != nil {
		return
	}
	switch t.Kind() {
	case reflect.Interface:
		c.pointers, c.dates = true, true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		c.survey(ts, t.Elem(), seen)
	case reflect.Struct:
		odd := !readsJSON(t) && !readsText(t) && json.Unmarshal([]byte("{}"), reflect.New(t).Interface()) != nil
		for _, f := range fieldsOf(t) {
			odd = odd || f.has("string") && quotedPattern(f.Type) == ""
			c.pointers = c.pointers || f.Type.Kind() == reflect.Pointer &&
				(!f.has("omitempty") && !f.has("omitzero") || f.Type.Elem().Kind() == reflect.Pointer)
			c.dates = c.dates || f.isDate()
			c.survey(ts, f.Type, seen)
		}
		if odd {
			c.decoding = json.JoinOptions(c.decoding, tolerant)
		}
	}
}
