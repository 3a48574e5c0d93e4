package schema

import (
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/jsonx"
)

type supplier interface{ JSONSchema() *jsonschema.Schema }

// An adopter gives a type the schema or the enum that its author wrote.
type adopter struct {
	types    *registry
	use      Use
	defs     *definitions
	narrowed bool // Some value of a type may break what its author wrote.
	varies   bool // A type supplies its schema, which may differ next time.
}

// described returns the node of a custom type, or nil.
func (a *adopter) described(t reflect.Type) (*node, error) {
	c, ok := a.types.custom[t]
	writes, reads := c.marshalers != nil, c.unmarshalers != nil
	switch {
	case !ok:
		return nil, nil
	case a.use.isCustom(t) || a.use.isText(t):
	case a.use == Output && reads && !writes:
		return nil, fmt.Errorf("type %v has its own JSON form, so a result needs a marshal function too", t)
	case a.use != Output && writes && !reads:
		return nil, fmt.Errorf("type %v has its own JSON form, so an argument needs an unmarshal function too", t)
	}
	n, err := a.adopt(t, c.schema)
	if err != nil {
		return nil, fmt.Errorf("type %v: %w", t, err)
	}
	n.ownForm = n.ownForm || reads
	return n, nil
}

// supplied returns the node of a type that supplies its own schema, or nil.
func (a *adopter) supplied(t reflect.Type) (*node, error) {
	if !implements[supplier](t) {
		return nil, nil
	}
	a.varies = true
	own := callSupplier(t)
	if a.inherits(t, own) {
		return nil, nil
	}
	s, err := Compile(own)
	if err != nil {
		return nil, fmt.Errorf("%v.JSONSchema: %w", t, err)
	}
	n, err := a.adopt(t, s)
	if err != nil {
		return nil, fmt.Errorf("%v.JSONSchema: %w", t, err)
	}
	return n, nil
}

// adopt returns a node that gives a type a hand-written schema.
func (a *adopter) adopt(t reflect.Type, s *Schema) (*node, error) {
	a.narrowed = true
	raw, err := a.defs.nest(t, s.raw)
	if err != nil {
		return nil, err
	}
	n := *s.root
	if a.use != Output {
		n = *a.types.bind(s.root, t)
	}
	n.keywords, n.written, n.ownForm = nil, true, a.use.isCustom(t)
	for name, value := range jsonx.Members(raw) {
		n.record(string(name), value)
	}
	return &n, nil
}

// listValues adds the enum of a type T that has the method JSONSchemaEnum() []T.
func (a *adopter) listValues(t reflect.Type, n *node) error {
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
	a.narrowed, a.varies = true, true
	var values [][]byte
	for _, value := range method.Call(nil)[0].Seq2() {
		raw, err := a.types.Marshal(value.Addr().Interface())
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
func (a *adopter) inherits(t reflect.Type, own *jsonschema.Schema) bool {
	if t.Kind() != reflect.Struct || t.NumField() < 2 || a.use.isCustom(t) || a.use.isText(t) {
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
