package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/jsonx"
)

type supplier interface{ JSONSchema() *jsonschema.Schema }

// supplied returns the node of a type that supplies its own schema, or nil.
func (in *inference) supplied(t reflect.Type) (*node, error) {
	if !implements[supplier](t) {
		return nil, nil
	}
	in.varies = true
	own := callSupplier(t)
	if in.inherits(t, own) {
		return nil, nil
	}
	s, err := Compile(own)
	if err != nil {
		return nil, fmt.Errorf("%v.JSONSchema: %w", t, err)
	}
	in.narrowed = true
	raw, err := in.nest(t, s.raw)
	if err != nil {
		return nil, fmt.Errorf("%v.JSONSchema: %w", t, err)
	}
	n := *s.root
	n.keywords = nil
	for name, value := range jsonx.Members(raw) {
		n.record(string(name), value)
	}
	return &n, nil
}

// callSupplier calls JSONSchema on a zero t whose embedded pointers are set.
func callSupplier(t reflect.Type) *jsonschema.Schema {
	v := reflect.New(t)
	if t.Kind() == reflect.Struct {
		for f, value := range v.Elem().Fields() {
			if f.Anonymous && f.Type.Kind() == reflect.Pointer && value.CanSet() {
				value.Set(reflect.New(f.Type.Elem()))
			}
		}
	}
	return v.Interface().(supplier).JSONSchema()
}

// inherits reports whether a struct's JSONSchema method is that of an embedded
// field, and so says nothing of the fields beside it.
func (in *inference) inherits(t reflect.Type, own *jsonschema.Schema) bool {
	if t.Kind() != reflect.Struct || t.NumField() < 2 || in.isCustom(t) || in.isText(t) {
		return false
	}
	for f := range t.Fields() {
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		if f.Anonymous && implements[supplier](inner) && reflect.DeepEqual(callSupplier(inner), own) {
			return true
		}
	}
	return false
}

// nest makes a schema fit to stand inside another. One with references moves
// under $defs, where they can still find their targets.
func (in *inference) nest(t reflect.Type, raw []byte) ([]byte, error) {
	if !jsonx.IsObject(raw) {
		return nil, errors.New("it allows no value")
	}
	if isDraft7(raw) {
		return nil, errors.New("it must be JSON Schema 2020-12")
	}
	var problem error
	nested := rewrite(raw, func(k keyword) []byte {
		switch ref, _ := jsonx.String(k.value); {
		case k.name == "$schema":
			return nil
		case slices.Contains([]string{"$id", "$anchor", "$dynamicAnchor", "$dynamicRef"}, k.name):
			problem = fmt.Errorf("%s cannot be used within an inferred schema", k.name)
		case k.name == "$ref":
			return jsonx.AppendString(nil, in.define(t, in.open[t])+strings.TrimPrefix(ref, "#"))
		}
		return k.value
	})
	return nested, problem
}
