package schema

import (
	stdjson "encoding/json"
	"errors"
	"reflect"
	"strconv"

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

func (reg *registry) codecFor(t reflect.Type) *codec {
	if c, ok := reg.codecs.Load(t); ok {
		return c.(*codec)
	}
	c := &codec{encoding: json.JoinOptions(familiar, tolerant), decoding: familiar}
	if t != nil {
		c.survey(reg, t, map[reflect.Type]bool{})
		c.custom = writesJSON(t) || writesText(t) || reg.custom[t].marshalers != nil
		if t.Kind() == reflect.Struct {
			c.fields = map[string]field{}
			for _, f := range fieldsOf(t) {
				c.fields[f.key] = f
			}
		}
	}
	reg.codecs.Store(t, c)
	return c
}

// survey notes the needs of t and of the types within it.
func (c *codec) survey(reg *registry, t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	needsFunctions := t.Kind() == reflect.Interface || t == reflect.TypeFor[stdjson.Number]() || reg.has(t)
	if needsFunctions {
		c.encoding = json.JoinOptions(c.encoding, json.WithMarshalers(json.JoinMarshalers(reg.marshalers, writeNumbers)))
	}
	if needsFunctions || t == timeType {
		c.decoding = json.JoinOptions(c.decoding, json.WithUnmarshalers(json.JoinUnmarshalers(reg.unmarshalers, readers)))
	}
	if custom := reg.custom[t]; custom.marshalers != nil && custom.unmarshalers != nil {
		return
	}
	switch t.Kind() {
	case reflect.Interface:
		c.pointers, c.dates = true, true
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		c.survey(reg, t.Elem(), seen)
	case reflect.Struct:
		odd := !readsJSON(t) && !readsText(t) && json.Unmarshal([]byte("{}"), reflect.New(t).Interface()) != nil
		for _, f := range fieldsOf(t) {
			odd = odd || f.has("string") && quotedPattern(f.Type) == ""
			c.pointers = c.pointers || f.Type.Kind() == reflect.Pointer &&
				(!f.has("omitempty") && !f.has("omitzero") || f.Type.Elem().Kind() == reflect.Pointer)
			c.dates = c.dates || f.isDate()
			c.survey(reg, f.Type, seen)
		}
		if odd {
			c.decoding = json.JoinOptions(c.decoding, tolerant)
		}
	}
}
