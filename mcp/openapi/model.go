package openapi

import (
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low"
)

// model reads one object into a model of libopenapi, and leaves the objects within it
// unread. The library's model of a whole document gives up on a path at one broken
// reference, even in an example, and its error does not name the operation.
func model[T any](n node) *T { return modelIn(new(T), n) }

// modelIn is like model, and overwrites m. A schema's model has kilobytes.
func modelIn[T any](m *T, n node) *T {
	var empty T
	*m = empty
	if n.isObject() {
		_ = low.BuildModel(n.Node, m) // It fails only for a type that is no model.
	}
	return m
}

// text returns a model's string, and "" where the document has null.
func text(field low.NodeReference[string]) string { return node{field.ValueNode}.text() }

func prose(field low.NodeReference[string]) string { return strings.TrimSpace(text(field)) }

func texts(field low.NodeReference[[]low.ValueReference[string]]) []string {
	var list []string
	for _, item := range field.Value {
		list = append(list, item.Value)
	}
	return list
}
