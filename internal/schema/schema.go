// Package schema infers JSON Schemas from Go types, checks arguments against
// them, and encodes users' values by the rules that the schemas describe.
//
// [Infer] and [Compile] both prepare a tree of nodes, which [Schema.Check] walks
// once beside the argument bytes, mending what clients commonly get wrong and
// collecting every fault. Keywords such as anyOf then read the mended value again.
// [Types.Bind] says which of its objects are structs, and so get defaults.
// Nothing is decoded, and limits.go bounds the work and the memory of a check.
//
// Each of these parts uses only those before it: the node; a checker's report, budget,
// asserter, cursor and mode; the checker; the Schema and its compiler; the registry
// of custom types, which encodes and decodes; the binder; inference; and [Types].
package schema

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// A Schema is a published JSON Schema and its prepared validator. It does not
// change, and is safe for concurrent use.
type Schema struct {
	raw        []byte
	root       *node // Nil if unchecked.
	object     bool
	guaranteed bool
	origin     Origin
	boundTo    reflect.Type // What arguments are decoded into, or nil.
}

// A Use says what an inferred schema describes.
type Use int

const (
	Input  Use = iota // Arguments: an object, and structs refuse unknown keys.
	Output            // A result: any value, and structs allow unknown keys.
	Form              // An elicitation form: a struct of primitives and choices.
)

// An Origin is what a schema is inferred from.
type Origin struct {
	Type reflect.Type
	Use  Use
}

func newSchema(raw []byte, root *node) *Schema {
	kind, _ := jsonx.String(jsonx.Member(raw, "type"))
	return &Schema{raw: slices.Clip(raw), root: root, object: kind == "object"}
}

// Unchecked returns a schema that publishes raw, on one line, and accepts any
// object untouched. If raw is not valid JSON, {"type":"object"} is published.
func Unchecked(raw []byte) *Schema {
	line, err := compact(raw)
	if err != nil {
		line = []byte(`{"type":"object"}`)
	}
	return newSchema(line, nil)
}

// MarshalJSON returns a copy of the published schema.
func (s *Schema) MarshalJSON() ([]byte, error) { return bytes.Clone(s.raw), nil }

// JSON returns the published schema on one line. The caller must not change it.
func (s *Schema) JSON() json.RawMessage { return s.raw }

// IsObject reports whether the root has "type":"object".
func (s *Schema) IsObject() bool { return s.object }

// Guaranteed reports whether all that [Marshal] writes for the inferred type
// fits the schema. It is false for a pointer type, whose nil is written as null.
func (s *Schema) Guaranteed() bool { return s.guaranteed }

// Origin returns what the schema was inferred from. Its Type is nil if it was not.
func (s *Schema) Origin() Origin { return s.origin }

// A Property describes one key of the root object.
type Property struct {
	Name, Title, Description string
	Required                 bool
	Enum                     []string // Values other than strings are given as JSON.
}

// Properties lists the root's properties in the order of their declaration. A nil
// schema has none.
func (s *Schema) Properties() []Property {
	if s == nil || s.root == nil {
		return nil
	}
	var list []Property
	for _, p := range s.root.target().properties {
		entry := Property{Name: p.name, Required: p.required}
		entry.Title, _ = jsonx.String(p.node.keyword("title"))
		entry.Description, _ = jsonx.String(p.node.keyword("description"))
		for _, c := range p.node.target().enum {
			entry.Enum = append(entry.Enum, c.text)
		}
		list = append(list, entry)
	}
	return list
}

// Check normalises and validates arguments, which are valid JSON without
// duplicate keys; empty and null stand for {}. The error lists up to 20 faults in
// the order of the input, for a model to read, and leaves only Given set.
func (s *Schema) Check(args []byte, o Options) (Checked, error) {
	if value := bytes.TrimSpace(args); jsonx.IsAbsent(value) || s.root == nil && !o.Strict && jsonx.IsEmptyList(value) {
		args = []byte("{}")
	}
	if s.root == nil {
		if value := bytes.TrimSpace(args); !jsonx.IsObject(value) {
			return Checked{Given: args}, faults{"expected an object, got " + excerpt(value).String()}
		}
		return Checked{Args: args, Given: args}, nil
	}
	return check(s.root, args, mode{Options: o, mend: true})
}

// Validate reports how a value, exactly as it is, breaks the schema.
func (s *Schema) Validate(value []byte) error {
	if s.root == nil {
		return nil
	}
	_, err := check(s.root, value, mode{Options: Options{MaxDepth: -1}})
	return err
}
