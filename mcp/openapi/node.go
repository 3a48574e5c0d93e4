package openapi

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/pb33f/go-yaml"
	"github.com/pb33f/libopenapi/utils"
)

// A node is a value of the document. The zero node is one that is absent, and every
// method accepts it.
type node struct{ *yaml.Node }

func (n node) is(kind yaml.Kind) bool { return n.Node != nil && n.Kind == kind }
func (n node) isObject() bool         { return n.is(yaml.MappingNode) }
func (n node) isNull() bool           { return n.is(yaml.ScalarNode) && n.ShortTag() == "!!null" }
func (n node) exists() bool           { return n.Node != nil && !n.isNull() }
func (n node) isTrue() bool           { return strings.EqualFold(n.text(), "true") }
func (n node) isFalse() bool          { return strings.EqualFold(n.text(), "false") }

// text returns a scalar as it is written, and "" for anything else.
func (n node) text() string {
	if !n.is(yaml.ScalarNode) || n.isNull() {
		return ""
	}
	return n.Value
}

func (n node) members() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		for i := 0; n.isObject() && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i].Value, node{n.Content[i+1]}) {
				return
			}
		}
	}
}

func (n node) get(key string) node {
	for name, value := range n.members() {
		if name == key {
			return value
		}
	}
	return node{}
}

func (n node) list() []node {
	if !n.is(yaml.SequenceNode) {
		return nil
	}
	list := make([]node, len(n.Content))
	for i, item := range n.Content {
		list[i] = node{item}
	}
	return list
}

// file returns the name of the node's file, which is empty for the document itself.
// yaml.Node has no field for it, so it takes the place of a comment.
func (n node) file() string        { return n.FootComment }
func (n node) setFile(name string) { n.FootComment = name }

// errorf returns an error that starts with the node's file and line.
func (n node) errorf(format string, args ...any) error {
	if n.file() != "" {
		return fmt.Errorf("%q, line %d: %w", n.file(), n.Line, fmt.Errorf(format, args...))
	}
	return fmt.Errorf("line %d: %w", n.Line, fmt.Errorf(format, args...))
}

// json returns the value as JSON with its numbers exact, or nil if it has no JSON
// form or has too many parts. Aliases can make a value endless.
func (n node) json() value {
	parts := 1000
	out := n.appendJSON(nil, &parts)
	if parts < 0 || !out.IsValid() {
		return nil
	}
	return out
}

func (n node) appendJSON(out value, parts *int) value {
	*parts--
	switch {
	case *parts < 0:
		return out
	case !n.exists():
		return append(out, "null"...)
	case n.isObject():
		out = append(out, '{')
		for key, member := range n.members() {
			out = member.appendJSON(appendKey(out, key), parts)
		}
		return append(out, '}')
	case n.is(yaml.SequenceNode):
		out = append(out, '[')
		for _, item := range n.list() {
			out = item.appendJSON(appendComma(out), parts)
		}
		return append(out, ']')
	}
	switch n.ShortTag() {
	case "!!int", "!!float", "!!bool":
		if value(n.Value).IsValid() {
			return append(out, n.Value...)
		}
		var decoded any // YAML has more spellings, such as 0x1F and True.
		if n.Decode(&decoded) == nil {
			if encoded, err := json.Marshal(decoded); err == nil {
				return append(out, encoded...)
			}
		}
	}
	return appendString(out, n.Value)
}

// expandAliases puts each YAML alias's target in its place, and the members of each
// merge key (<<) in their object. Targets are shared, not copied.
func expandAliases(n *yaml.Node) {
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = utils.NodeAlias(child)
		} else {
			expandAliases(child)
		}
	}
	n.Content = utils.ResolveMergeNodes(n).Content
}
