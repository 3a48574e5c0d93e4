package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
)

var errNotObject = errors.New("it must be a JSON object, such as a struct")

// An inference builds the nodes of one Go type, and of the types within it.
type inference struct {
	types    *registry
	root     reflect.Type
	use      Use
	defs     *definitions
	own      adopter
	defaults []func() error // Run last, when recursive types are complete.
	narrowed bool           // Some value of the type may break a tag.
}

func newInference(types *registry, root reflect.Type, use Use) *inference {
	defs := &definitions{open: map[reflect.Type]*node{}, names: map[reflect.Type]string{}}
	return &inference{types: types, root: root, use: use, defs: defs, own: adopter{types: types, use: use, defs: defs}}
}

func (in *inference) run() (*Schema, error) {
	root, err := in.node(in.root)
	if err != nil {
		return nil, err
	}
	if root.orNull {
		return nil, errors.New("an Optional can only be a field or an element")
	}
	if root.ref != nil && !root.written {
		root = root.ref // Clients look for "type" and "properties" at the root.
	}
	for _, prepare := range in.defaults {
		if err := prepare(); err != nil {
			return nil, err
		}
	}
	s := newSchema(publisher{in.use}.publish(root, in.defs.list), root)
	s.guaranteed = in.use == Output && !in.narrowed && !in.own.narrowed && in.root.Kind() != reflect.Pointer
	switch {
	case in.use != Form:
		return s, nil
	case !s.object:
		return nil, errNotObject
	case root.others != nil:
		return nil, errors.New("a form needs a fixed set of fields, such as a struct")
	}
	return asForm(s)
}

// node returns a node that the caller may add keywords to.
func (in *inference) node(t reflect.Type) (*node, error) {
	for seen := []reflect.Type{}; t.Kind() == reflect.Pointer; t = t.Elem() {
		if slices.Contains(seen, t) {
			return nil, fmt.Errorf("%v points to itself", t)
		}
		seen = append(seen, t)
	}
	if isOptional(t) {
		return in.optional(t)
	}
	if n := in.defs.open[t]; n != nil {
		return in.defs.reference(t, n), nil
	}
	n := newNode()
	if t.Name() != "" || implements[supplier](t) || in.types.has(t) {
		in.defs.open[t] = n
	}
	built, err := in.build(t)
	if err != nil {
		return nil, err
	}
	if *n = *built; in.defs.names[t] != "" {
		return in.defs.reference(t, n), nil
	}
	delete(in.defs.open, t)
	return n, nil
}

func (in *inference) build(t reflect.Type) (*node, error) {
	if n, err := in.own.described(t); n != nil || err != nil {
		return n, err
	}
	n, err := in.own.supplied(t)
	if n == nil && err == nil {
		n, err = in.byKind(t)
	}
	if err != nil {
		return nil, err
	}
	return n, in.own.listValues(t, n)
}

func (in *inference) byKind(t reflect.Type) (*node, error) {
	if n := special(t, in.use); n != nil {
		return n, nil
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Bool:
		return typed("boolean"), nil
	case t.Kind() == reflect.String:
		return typed("string"), nil
	case zero.CanInt() || zero.CanUint():
		return integerNode(t.Bits(), zero.CanInt()), nil
	case zero.CanFloat():
		return floatNode(t.Bits()), nil
	case t.Kind() == reflect.Interface && (in.use == Output || t.NumMethod() == 0):
		return newNode(), nil
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return in.list(t)
	case t.Kind() == reflect.Map:
		return in.dictionary(t)
	case t.Kind() == reflect.Struct:
		return in.object(t)
	}
	return nil, fmt.Errorf("%v has no JSON form", t)
}

func (in *inference) list(t reflect.Type) (n *node, err error) {
	if e := t.Elem(); t.Kind() == reflect.Slice && e.Kind() == reflect.Uint8 && !writesJSON(e) && !writesText(e) {
		n = typed("string")
		n.setText("contentEncoding", "base64")
		return n, nil
	}
	n = typed("array")
	if t.Kind() == reflect.Array {
		length := []byte(strconv.Itoa(t.Len()))
		_, _ = n.set("minItems", length), n.set("maxItems", length)
	}
	n.items, err = in.element(t.Elem())
	return n, err
}

func (in *inference) dictionary(t reflect.Type) (n *node, err error) {
	key := reflect.Zero(t.Key())
	if key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !in.use.isText(t.Key()) {
		return nil, fmt.Errorf("the keys of %v must be strings, integers or text", t)
	}
	n = typed("object")
	n.others, err = in.element(t.Elem())
	return n, err
}

// element infers what a list or map holds, where a nil pointer must be null.
func (in *inference) element(t reflect.Type) (*node, error) {
	n, err := in.node(t)
	if err == nil && t.Kind() == reflect.Pointer {
		n.nullable, n.orNull = true, n.orNull || n.ref != nil || !n.isBlank()
	}
	return n, err
}

// optional returns the node of an Optional: that of its value, or null.
func (in *inference) optional(t reflect.Type) (*node, error) {
	if in.use == Form { // A form has no null.
		return in.node(t.Field(optionalValue).Type)
	}
	return in.element(t.Field(optionalValue).Type)
}
