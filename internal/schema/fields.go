package schema

import (
	"cmp"
	"encoding"
	stdjson "encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A field is a struct field as the encoder sees it. Index leads from the
// outermost struct.
type field struct {
	reflect.StructField
	owner    reflect.Type
	key      string
	named    bool // The tag gives the key.
	options  []string
	indirect bool // Behind an embedded pointer, which may be nil.
	hidden   bool // Behind an unexported embedded pointer, which cannot be set.
}

func (f field) has(option string) bool { return slices.Contains(f.options, option) }

func (f field) isDate() bool { return f.Tag.Get("format") == "date" }

func (f field) blame(err error) error {
	if f.owner.Name() == "" {
		return fmt.Errorf("field %s: %w", f.Name, err)
	}
	return fmt.Errorf("field %s.%s: %w", f.owner.Name(), f.Name, err)
}

func quotedPattern(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case writesJSON(t) || writesText(t) || readsJSON(t) || readsText(t):
	case zero.CanInt():
		return `^-?(0|[1-9][0-9]*)$`
	case zero.CanUint():
		return `^(0|[1-9][0-9]*)$`
	case zero.CanFloat() || t == reflect.TypeFor[stdjson.Number]():
		return `^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`
	case t.Kind() == reflect.Bool:
		return `^(true|false)$`
	case t.Kind() == reflect.String:
		return `^"[\s\S]*"$`
	}
	return ""
}

// fieldsOf lists the encoded fields of a struct in order, by the rules of
// encoding/json for embedding.
func fieldsOf(t reflect.Type) []field {
	all := collectFields(t, field{}, nil)
	rank := func(f field) int {
		if f.named {
			return 2 * len(f.Index)
		}
		return 2*len(f.Index) + 1
	}
	var fields []field
	for _, f := range all {
		if !slices.ContainsFunc(all, func(rival field) bool {
			return rival.key == f.key && rank(rival) <= rank(f) && !slices.Equal(rival.Index, f.Index)
		}) {
			fields = append(fields, f)
		}
	}
	return fields
}

func collectFields(t reflect.Type, via field, enclosing []reflect.Type) []field {
	if slices.Contains(enclosing, t) {
		return nil
	}
	var fields []field
	for sf := range t.Fields() {
		tag, inner := sf.Tag.Get("json"), sf.Type
		pointer := inner.Kind() == reflect.Pointer
		if pointer {
			inner = inner.Elem()
		}
		isStruct := inner.Kind() == reflect.Struct
		if tag == "-" || !sf.IsExported() && (!sf.Anonymous || !isStruct) {
			continue
		}
		parts := strings.Split(tag, ",")
		f := field{
			StructField: sf, owner: t, key: cmp.Or(parts[0], sf.Name), named: parts[0] != "", options: parts[1:],
			indirect: via.indirect, hidden: via.hidden || pointer && !sf.IsExported(),
		}
		f.Index = slices.Concat(via.Index, sf.Index)
		if isStruct && !f.named && (sf.Anonymous || f.has("embed")) {
			f.indirect = f.indirect || pointer
			fields = append(fields, collectFields(inner, f, append(enclosing, t))...)
		} else {
			fields = append(fields, f)
		}
	}
	return fields
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

func writesJSON(t reflect.Type) bool {
	return implements[json.Marshaler](t) || implements[json.MarshalerTo](t)
}

func readsJSON(t reflect.Type) bool {
	return implements[json.Unmarshaler](t) || implements[json.UnmarshalerFrom](t)
}

var timeType = reflect.TypeFor[time.Time]()

// hasOwnForm reports whether t may read a value as another type, such as a number from a string.
func hasOwnForm(t reflect.Type) bool {
	return readsJSON(t) && t != reflect.TypeFor[stdjson.RawMessage]() && t != timeType
}

func writesText(t reflect.Type) bool {
	return implements[encoding.TextMarshaler](t) || implements[encoding.TextAppender](t)
}

func readsText(t reflect.Type) bool { return implements[encoding.TextUnmarshaler](t) }
