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
	n, err := in.adopt(t, s)
	if err != nil {
		return nil, fmt.Errorf("%v.JSONSchema: %w", t, err)
	}
	return n, nil
}

// adopt returns a node that gives a type a hand-written schema.
func (in *inference) adopt(t reflect.Type, s *Schema) (*node, error) {
	in.narrowed = true
	raw, err := in.nest(t, s.raw)
	if err != nil {
		return nil, err
	}
	n := *s.root
	if in.use != Output {
		n = *in.types.bind(s.root, t)
	}
	n.keywords, n.written, n.ownForm = nil, true, in.isCustom(t)
	for name, value := range jsonx.Members(raw) {
		n.record(string(name), value)
	}
	return &n, nil
}

// listValues adds the enum of a type T that has the method JSONSchemaEnum() []T.
func (in *inference) listValues(t reflect.Type, n *node) error {
	method := reflect.New(t).MethodByName("JSONSchemaEnum")
	if !method.IsValid() {
		return nil
	}
	if method.Type() != reflect.FuncOf(nil, []reflect.Type{reflect.SliceOf(t)}, false) {
		if t.Kind() == reflect.Struct { // The method is that of an embedded field.
			return nil
		}
		return fmt.Errorf("%v.JSONSchemaEnum must take nothing and return []%[1]v", t)
	}
	in.narrowed, in.varies = true, true
	var values [][]byte
	for _, value := range method.Call(nil)[0].Seq2() {
		raw, err := in.types.Marshal(value.Addr().Interface())
		if err != nil {
			return fmt.Errorf("%v.JSONSchemaEnum: %w", t, err)
		}
		values = append(values, raw)
	}
	if err := n.checkChoices(values); err != nil {
		return fmt.Errorf("%v.JSONSchemaEnum: %w", t, err)
	}
	if n.isBlank() && allStrings(jsonx.Array(values)) {
		n.setText("type", "string")
	}
	n.separate()
	return n.set("enum", jsonx.Array(values))
}

// separate lets a hand-written node take further keywords though it refers to another.
func (n *node) separate() {
	if n.written && n.ref != nil {
		whole := *n
		*n = node{
			keywords: n.keywords, written: true, nullable: n.nullable, orNull: n.orNull, ownForm: n.ownForm,
			kinds: n.kinds, format: n.format, rules: &rules{allOf: []*node{&whole}},
		}
	}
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
	outside := func(ref string) bool { // The references in such a schema would not be rewritten.
		keyword, _, _ := strings.Cut(strings.TrimPrefix(ref, "#/"), "/")
		_, known := applicators[keyword]
		return strings.HasPrefix(ref, "#/") && !known
	}
	nested := rewrite(raw, func(k keyword) []byte {
		switch ref, _ := jsonx.String(k.value); {
		case k.name == "$schema":
			return nil
		case slices.Contains([]string{"$id", "$anchor", "$dynamicAnchor", "$dynamicRef"}, k.name):
			problem = fmt.Errorf("%s cannot be used within an inferred schema", k.name)
		case k.name == "$ref" && outside(ref):
			problem = fmt.Errorf("the target of $ref %q must be in $defs within an inferred schema", ref)
		case k.name == "$ref":
			return jsonx.AppendString(nil, in.define(t, in.open[t])+strings.TrimPrefix(ref, "#"))
		}
		return k.value
	})
	return nested, problem
}
