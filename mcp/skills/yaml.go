package skills

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pb33f/go-yaml"
)

const (
	maxYAMLDepth = 64
	// maxExpandedBytes bounds what aliases can make of a small document.
	maxExpandedBytes = 4 * maxFrontmatterBytes
)

// A syntaxError is a fault that quotes may mend, as opposed to a limit or an ambiguity.
type syntaxError struct{ error }

func isSyntaxError(err error) bool {
	_, ok := errors.AsType[syntaxError](err)
	return ok
}

// A document is front matter that has been parsed.
type document struct {
	source string
	root   *yaml.Node
	json   json.RawMessage // An object, with its keys in order.
}

func parseYAML(source string) (d document, err error) {
	d.source = source
	if d.root, err = loadYAML(source); err != nil {
		return d, err
	}
	if d.root.Kind != yaml.MappingNode {
		return d, errors.New(`the front matter must be lines such as "name: my-skill"`)
	}
	d.json, err = appendNode(nil, d.root, 0)
	return d, err
}

func loadYAML(source string) (*yaml.Node, error) {
	var top yaml.Node
	if err := yaml.Load([]byte(source), &top); err != nil {
		return nil, syntaxError{fmt.Errorf("the front matter is not YAML: %w", err)}
	}
	if len(top.Content) != 1 {
		return &top, nil
	}
	return top.Content[0], nil
}

func appendNode(out []byte, n *yaml.Node, depth int) (_ []byte, err error) {
	switch {
	case depth > maxYAMLDepth:
		return nil, fmt.Errorf("line %d: the front matter nests more than %d deep", n.Line, maxYAMLDepth)
	case len(out) > maxExpandedBytes:
		return nil, fmt.Errorf("line %d: the front matter expands to more than %d KiB", n.Line, maxExpandedBytes>>10)
	case n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!"):
		return nil, syntaxError{fmt.Errorf("line %d: YAML reads %.40s as a tag; put the value in quotes", n.Line, n.Tag)}
	case n.Kind == yaml.AliasNode:
		return appendNode(out, n.Alias, depth+1)
	case n.Kind == yaml.MappingNode:
		return appendMapping(out, n, depth)
	case n.Kind == yaml.ScalarNode:
		return appendScalar(out, n)
	}
	out = append(out, '[')
	for i, item := range n.Content {
		if i > 0 {
			out = append(out, ',')
		}
		if out, err = appendNode(out, item, depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, ']'), nil
}

func appendMapping(out []byte, n *yaml.Node, depth int) (_ []byte, err error) {
	out = append(out, '{')
	seen := map[string]bool{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key := n.Content[i]
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, syntaxError{fmt.Errorf("line %d: a key must be text; put a value that starts with { in quotes", key.Line)}
		case key.Value == "__proto__": // JavaScript hosts refuse it.
			return nil, fmt.Errorf("line %d: a key may not be __proto__", key.Line)
		case seen[key.Value]:
			return nil, fmt.Errorf("line %d: the key %.60q appears twice", key.Line, key.Value)
		case i > 0:
			out = append(out, ',')
		}
		seen[key.Value] = true
		if out, err = appendNode(append(appendString(out, key.Value), ':'), n.Content[i+1], depth+1); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

// These are the plain scalars of YAML 1.2's core schema. The library also knows those of
// YAML 1.1, such as dates and 1_000, which a host would read as text and find changed.
var (
	yamlNull      = regexp.MustCompile(`^(|~|null|Null|NULL)$`)
	yamlBool      = regexp.MustCompile(`^(true|True|TRUE|false|False|FALSE)$`)
	yamlRadixInt  = regexp.MustCompile(`^(0o[0-7]+|0x[0-9a-fA-F]+)$`)
	yamlDecimal   = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)
	yamlNonFinite = regexp.MustCompile(`^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$`)
)

func appendScalar(out []byte, n *yaml.Node) ([]byte, error) {
	text := n.Value
	isString := n.Style != 0 // Quoted, or a block.
	if n.Style&yaml.TaggedStyle != 0 {
		isString = n.Tag != "!!int" && n.Tag != "!!float" && n.Tag != "!!bool" && n.Tag != "!!null"
	}
	switch {
	case isString:
	case yamlNull.MatchString(text):
		return append(out, "null"...), nil
	case yamlBool.MatchString(text):
		return append(out, strings.ToLower(text)...), nil
	case yamlRadixInt.MatchString(text):
		number, _ := new(big.Int).SetString(text, 0)
		return appendNumber(out, number.String(), n)
	case yamlDecimal.MatchString(text) || yamlNonFinite.MatchString(text):
		return appendNumber(out, text, n)
	}
	return appendString(out, text), nil
}

// appendNumber keeps the digits as written where JSON allows, so that none is lost.
func appendNumber(out []byte, text string, n *yaml.Node) ([]byte, error) {
	number, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil:
		return nil, syntaxError{fmt.Errorf("line %d: YAML reads %.40s as a number that JSON cannot hold; put it in quotes", n.Line, n.Value)}
	case json.Valid([]byte(text)):
		return append(out, text...), nil
	}
	if integer, ok := new(big.Int).SetString(text, 10); ok {
		return integer.Append(out, 10), nil
	}
	return strconv.AppendFloat(out, number, 'g', -1, 64), nil
}

// appendString writes a string that JSON and YAML read alike.
func appendString(out []byte, text string) []byte {
	out = append(out, '"')
	for _, r := range text {
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case r <= 0xffff && !unicode.IsGraphic(r):
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

func quoted(text string) string { return string(appendString(nil, text)) }
