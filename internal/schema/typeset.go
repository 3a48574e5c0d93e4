package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
)

// Types infers schemas, encodes and decodes with a set of custom types. It keeps
// what it has worked out for each Go type, and is safe for concurrent use.
type Types struct {
	*registry
	reversible *Types   // Nil if these are.
	inferred   sync.Map // By Origin. It spares forms and the tools of a Source an inference for each request.
}

// Standard has no custom types.
var Standard = &Types{registry: noCustomTypes}

// NewTypes returns Standard if the list is empty.
func NewTypes(list []Custom) (*Types, error) {
	if len(list) == 0 {
		return Standard, nil
	}
	ts := &Types{registry: &registry{custom: map[reflect.Type]Custom{}}}
	for _, c := range list {
		if err := ts.add(c); err != nil {
			return nil, fmt.Errorf("type %v: %w", c.t, err)
		}
	}
	ts.reachIntoOptionals()
	oneWay := func(c Custom) bool { return (c.marshalers == nil) != (c.unmarshalers == nil) }
	if !slices.ContainsFunc(list, oneWay) {
		return ts, nil
	}
	var err error
	ts.reversible, err = NewTypes(slices.DeleteFunc(slices.Clone(list), oneWay))
	return ts, err
}

// Reversible returns the types that can read back what they write.
func (ts *Types) Reversible() *Types { return cmp.Or(ts.reversible, ts) }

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

// Describe is Infer for a type that need not be an object to be Input.
func (ts *Types) Describe(t reflect.Type, use Use) (*Schema, error) {
	if t == nil {
		return nil, errors.New("no type to infer a schema from")
	}
	if s, ok := ts.inferred.Load(Origin{t, use}); ok {
		return s.(*Schema), nil
	}
	in := newInference(ts.registry, t, use)
	s, err := in.run()
	if err != nil {
		return nil, fmt.Errorf("schema of %v: %w", t, err)
	}
	s.origin, s.boundTo = Origin{t, use}, t
	if !in.own.varies {
		ts.inferred.Store(Origin{t, use}, s)
	}
	return s, nil
}

// Bind returns s for arguments that are decoded into t, which is nil if they stay JSON.
// Only the keys of t's structs get defaults, and read as absent a null or a "" that s
// does not allow. Anything else may be forwarded, where a key that is added or dropped
// changes the meaning.
func (ts *Types) Bind(s *Schema, t reflect.Type) *Schema {
	if s.root == nil || s.boundTo == t {
		return s
	}
	bound := *s
	bound.root, bound.boundTo = ts.bind(s.root, t), t
	return &bound
}
