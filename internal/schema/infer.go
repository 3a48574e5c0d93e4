package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// Infer is [Types.Infer] with no custom types.
func Infer(t reflect.Type, use Use) (*Schema, error) { return Standard.Infer(t, use) }

// Infer returns the schema of what [Types.Marshal] writes for t, if use is Output,
// or else of the object that [Types.Unmarshal] reads.
func (ts *Types) Infer(t reflect.Type, use Use) (*Schema, error) {
	s, err := ts.Describe(t, use)
	if err == nil && use == Input && !s.object {
		if t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct {
			return nil, fmt.Errorf(`schema of %v: %w; this one has a JSON form of its own, so give it a schema of type "object" with mcp.NewType`, t, errNotObject)
		}
		return nil, fmt.Errorf("schema of %v: %w", t, errNotObject)
	}
	return s, err
}

var errNotObject = errors.New("it must be a JSON object, such as a struct")

// Describe is Infer for a type that need not be an object to be Input.
func (ts *Types) Describe(t reflect.Type, use Use) (*Schema, error) {
	if t == nil {
		return nil, errors.New("no type to infer a schema from")
	}
	if s, ok := ts.inferred.Load(Origin{t, use}); ok {
		return s.(*Schema), nil
	}
	in := inference{types: ts, root: t, use: use, open: map[reflect.Type]*node{}, names: map[reflect.Type]string{}}
	s, err := in.run(t)
	if err != nil {
		return nil, fmt.Errorf("schema of %v: %w", t, err)
	}
	s.origin, s.boundTo = Origin{t, use}, t
	if !in.varies {
		ts.inferred.Store(Origin{t, use}, s)
	}
	return s, nil
}

type inference struct {
	types    *Types
	root     reflect.Type
	use      Use
	open     map[reflect.Type]*node  // Types being inferred, and recursive ones.
	names    map[reflect.Type]string // Of the types in defs.
	defs     []property
	defaults []func() error // Run last, when recursive types are complete.
	narrowed bool           // Some value of the type may break the schema.
	varies   bool           // A type supplies its schema, which may differ next time.
}

func (in *inference) run(t reflect.Type) (*Schema, error) {
	root, err := in.node(t)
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
	s := newSchema(in.publish(root, in.defs), root)
	s.guaranteed = in.use == Output && !in.narrowed && t.Kind() != reflect.Pointer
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
	if n := in.open[t]; n != nil {
		return in.reference(t, n), nil
	}
	n := newNode()
	if t.Name() != "" || implements[supplier](t) || in.types.has(t) {
		in.open[t] = n
	}
	built, err := in.build(t)
	if err != nil {
		return nil, err
	}
	if *n = *built; in.names[t] != "" {
		return in.reference(t, n), nil
	}
	delete(in.open, t)
	return n, nil
}

func (in *inference) build(t reflect.Type) (*node, error) {
	if n, err := in.described(t); n != nil || err != nil {
		return n, err
	}
	n, err := in.supplied(t)
	if n == nil && err == nil {
		n, err = in.byKind(t)
	}
	if err != nil {
		return nil, err
	}
	return n, in.listValues(t, n)
}

func (in *inference) byKind(t reflect.Type) (*node, error) {
	if n := in.special(t); n != nil {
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

const durationUnit = "A duration in nanoseconds."

// special returns the node of a type that is not encoded by its kind, or nil.
func (in *inference) special(t reflect.Type) *node {
	switch t {
	case timeType:
		n := typed("string")
		n.setText("format", "date-time")
		n.format = goTime
		return n
	case reflect.TypeFor[time.Duration]():
		n := integerNode(64, true)
		n.setText("description", durationUnit)
		return n
	case reflect.TypeFor[json.Number]():
		return typed("number")
	case reflect.TypeFor[big.Int]():
		n := typed("integer")
		if in.use != Output { // Reading one takes time by the square of its length.
			n.minimum, n.maximum = newBound("-1e1000"), newBound("1e1000")
		}
		return n
	}
	switch {
	case in.isCustom(t):
		n := newNode()
		n.ownForm = hasOwnForm(t)
		return n
	case in.isText(t):
		return typed("string")
	}
	return nil
}

func (in *inference) isCustom(t reflect.Type) bool {
	return in.use == Output && writesJSON(t) || in.use != Output && readsJSON(t)
}

func (in *inference) isText(t reflect.Type) bool {
	return in.use == Output && writesText(t) || in.use != Output && readsText(t)
}

// integerNode enforces a Go type's range, and publishes the limits that a
// float64 holds exactly.
func integerNode(bits int, signed bool) *node {
	n := typed("integer")
	low, high := "0", strconv.FormatUint(math.MaxUint64>>(64-bits), 10)
	if signed {
		low, high = strconv.FormatInt(math.MinInt64>>(64-bits), 10), strconv.FormatInt(math.MaxInt64>>(64-bits), 10)
	}
	n.minimum, n.maximum = newBound(low), newBound(high)
	if bits < 64 || !signed {
		n.record("minimum", []byte(low))
	}
	if bits < 64 {
		n.record("maximum", []byte(high))
	}
	return n
}

func floatNode(bits int) *node {
	n, high := typed("number"), strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64)
	if bits == 32 {
		high = strconv.FormatFloat(math.MaxFloat32, 'g', -1, 32)
	}
	n.minimum, n.maximum = newBound("-"+high), newBound(high)
	return n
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
	if key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !in.isText(t.Key()) {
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
