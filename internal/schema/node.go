package schema

import "github.com/tenon/tenon/internal/jsonx"

// A node is the prepared form of one subschema.
type node struct {
	keywords []keyword // As published, but for the structure that inference adds.
	written  bool      // The keywords are a whole hand-written schema.

	ref      *node // If set, it judges the value in place of all below but rules.
	nullable bool  // Null passes, whatever the rest says.
	orNull   bool  // It is published as "this or null".
	ownForm  bool  // The Go type decodes itself, and may read a number from a string.
	rules    *rules

	kinds               kinds
	enum                []choice
	minimum, maximum    *bound
	above, below        *bound // The exclusive bounds.
	step                *bound // Of multipleOf.
	length, count, keys span   // Of a string; of an array; of an object.
	pattern             *pattern
	format              *format
	numericText         bool // A string must hold a number within the bounds.
	unique              bool

	prefix     []*node // For the first items.
	items      *node
	properties []property
	index      map[string]int // Into properties, by name.
	others     *node          // For undeclared keys.
	closed     bool
	goSize     int // Of the struct that an object is decoded into.
}

// rules are the keywords that need a whole value, and read it again once it has
// been mended. Only hand-written schemas have them.
type rules struct {
	allOf, anyOf, oneOf        []*node
	not                        *node
	condition, then, otherwise *node

	dynamicRef    *node
	dynamicAnchor string           // If set, the outermost resource with this anchor replaces dynamicRef.
	anchors       map[string]*node // The dynamic anchors of the node's resource.

	required   []string // Keys that the node's properties do not declare.
	dependents []dependent
	names      *node
	patterns   []patternProperty
	additional *node // For keys that are not declared and match no pattern.

	contains *node
	matches  span // How many items must fit contains.

	unevaluatedProperties, unevaluatedItems *node
}

// A dependent is what an object must also satisfy if it has a key.
type dependent struct {
	key      string
	required []string
	node     *node
}

type patternProperty struct {
	pattern *pattern
	node    *node
}

type keyword struct {
	name  string
	value []byte
}

type property struct {
	name     string
	node     *node
	required bool
	lenient  bool // A struct gets it, so a null or a "" that the node refuses is no value.
	noNull   bool // Null is no value, though the node allows it.
	implied  bool // Only "required" names it.
	fallback *fallback
}

// A choice is a value of an enum.
type choice struct {
	raw    []byte
	text   string
	number decimal
	digest digest // Of an object or an array.
}

// A span bounds a length. The zero value allows any.
type span struct {
	min, max int
	capped   bool
}

func (s span) holds(n int) bool { return n >= s.min && (!s.capped || n <= s.max) }

func (s span) isExceeded(n int) bool { return s.capped && n > s.max }

func newNode() *node { return &node{kinds: kindAny} }

// target follows references to the node that judges a value.
func (n *node) target() *node {
	for n.ref != nil {
		n = n.ref
	}
	return n
}

func (n *node) allowsNull() bool {
	return n.nullable || n.kinds&kindNull != 0 && (n.ref == nil || n.ref.allowsNull())
}

func (n *node) keyword(name string) []byte {
	for _, k := range n.keywords {
		if k.name == name {
			return k.value
		}
	}
	return nil
}

func (n *node) isBlank() bool { return len(n.keywords) == 0 }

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

func (n *node) addProperty(p property) {
	if n.index == nil {
		n.index = map[string]int{}
	}
	n.index[p.name] = len(n.properties)
	n.properties = append(n.properties, p)
}

// item returns the node for one place in an array, or nil.
func (n *node) item(index int) *node {
	if index < len(n.prefix) {
		return n.prefix[index]
	}
	return n.items
}

// source returns the keywords of a hand-written node as JSON.
func (n *node) source() []byte {
	o := jsonx.Begin(nil)
	for _, k := range n.keywords {
		o.Member([]byte(k.name), k.value)
	}
	raw, _ := o.End() // Every part is encoded already.
	return raw
}
