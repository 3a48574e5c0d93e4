package schema

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
)

// A Custom gives the schema of a Go type, and perhaps its JSON form.
type Custom struct {
	t            reflect.Type
	source       stdjson.Marshaler
	schema       *Schema
	marshalers   *json.Marshalers
	unmarshalers *json.Unmarshalers
}

// Define describes T. Either function may be nil, which keeps T's own form.
func Define[T any](schema stdjson.Marshaler, marshal func(*T) ([]byte, error), unmarshal func([]byte, *T) error) Custom {
	c := Custom{t: reflect.TypeFor[T](), source: schema}
	if marshal != nil {
		c.marshalers = json.MarshalFunc(marshal)
	}
	if unmarshal != nil {
		c.unmarshalers = json.UnmarshalFunc(unmarshal)
	}
	return c
}

// IsZero reports whether c did not come from [Define].
func (c Custom) IsZero() bool { return c.t == nil }

// A registry holds a set of custom types, and encodes and decodes with them.
type registry struct {
	custom       map[reflect.Type]Custom
	marshalers   *json.Marshalers
	unmarshalers *json.Unmarshalers
	codecs       sync.Map // By reflect.Type.
}

var noCustomTypes = new(registry)

func (reg *registry) add(c Custom) (err error) {
	if c.t.Kind() == reflect.Pointer {
		return fmt.Errorf("it is a pointer; describe %v, which covers pointers to it", c.t.Elem())
	}
	if reg.has(c.t) {
		return errors.New("it is described twice")
	}
	if c.schema, err = Compile(c.source); err != nil {
		return err
	}
	reg.custom[c.t] = c
	reg.marshalers = json.JoinMarshalers(reg.marshalers, c.marshalers)
	reg.unmarshalers = json.JoinUnmarshalers(reg.unmarshalers, c.unmarshalers)
	return nil
}

func (reg *registry) has(t reflect.Type) bool { return reg.custom[t].schema != nil }

// elementType returns what a list or a map is decoded into, and nil for any other type.
func (reg *registry) elementType(t reflect.Type) reflect.Type {
	if t != nil && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array || t.Kind() == reflect.Map) && !reg.decodesItself(t) {
		return t.Elem()
	}
	return nil
}

func (reg *registry) decodesItself(t reflect.Type) bool {
	return readsJSON(t) || readsText(t) || reg.custom[t].unmarshalers != nil
}

// quotedPattern matches what the ",string" option makes of a field. It is empty if
// the field lacks the option, or the option has no effect.
func (reg *registry) quotedPattern(f field) string {
	if !f.has("string") || reg.has(f.Type) || f.Type.Kind() == reflect.Pointer && reg.has(f.Type.Elem()) {
		return ""
	}
	return quotedPattern(f.Type)
}
