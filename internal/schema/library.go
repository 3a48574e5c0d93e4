package schema

import (
	stdjson "encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/jsonx"
)

// Editable returns a fresh copy of the schema that keeps the order of its
// properties. It is nil for an unchecked schema that is not valid.
func (s *Schema) Editable() *jsonschema.Schema {
	d := document{byURI: map[string]*subschema{}, dynamic: map[string][]*subschema{}}
	tree, _ := d.add(s.raw, "", documentBase(), "").parse()
	return tree
}

// parse returns s in the form that jsonschema-go works on.
func (s *subschema) parse() (*jsonschema.Schema, error) {
	tree := new(jsonschema.Schema)
	if err := stdjson.Unmarshal(s.raw, tree); err != nil {
		return nil, err
	}
	s.beside(tree, (*subschema).restore)
	return tree, nil
}

// restore puts back what decoding loses: the order of properties, and the last
// digits of large integers in an enum or const.
func (s *subschema) restore(tree *jsonschema.Schema) {
	for name := range jsonx.Members(jsonx.Member(s.raw, "properties")) {
		tree.PropertyOrder = append(tree.PropertyOrder, string(name))
	}
	if values, err := instance(jsonx.Member(s.raw, "enum")); err == nil {
		tree.Enum, _ = values.([]any)
	}
	if value, err := instance(jsonx.Member(s.raw, "const")); err == nil {
		tree.Const = &value
	}
}

// beside visits s and the subschemas under its common keywords, each with its
// parsed form.
func (s *subschema) beside(tree *jsonschema.Schema, visit func(*subschema, *jsonschema.Schema)) {
	if s == nil || tree == nil {
		return
	}
	visit(s, tree)
	s.child("items").beside(tree.Items, visit)
	s.child("additionalProperties").beside(tree.AdditionalProperties, visit)
	for keyword, named := range map[string]map[string]*jsonschema.Schema{
		"properties": tree.Properties, "$defs": tree.Defs, "definitions": tree.Definitions,
	} {
		for name, sub := range named {
			s.child(keyword, name).beside(sub, visit)
		}
	}
	for keyword, list := range map[string][]*jsonschema.Schema{
		"allOf": tree.AllOf, "anyOf": tree.AnyOf, "oneOf": tree.OneOf, "prefixItems": tree.PrefixItems,
	} {
		for i, sub := range list {
			s.child(keyword, strconv.Itoa(i)).beside(sub, visit)
		}
	}
}

var instanceOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.WithUnmarshalers(numbersInAny(instanceNumber)))

// instance decodes a value for jsonschema-go, with integers of 64 bits exact.
func instance(raw []byte) (value any, err error) {
	err = json.Unmarshal(raw, &value, instanceOptions)
	return value, err
}

func instanceNumber(raw []byte) (any, error) {
	value := goNumber(raw)
	if _, large := value.(stdjson.Number); !large {
		return value, nil
	}
	if n, err := strconv.ParseUint(string(raw), 10, 64); err == nil {
		return n, nil
	}
	f, err := strconv.ParseFloat(string(raw), 64)
	if err != nil {
		return nil, fmt.Errorf("%s is out of range", excerpt(raw))
	}
	return f, nil
}

// trail matches the subschemas that jsonschema-go names before its finding.
var trail = regexp.MustCompile(`^(?:validating (\S+): )+`)

// plainWords rewords what jsonschema-go says in terms of its own workings.
var plainWords = strings.NewReplacer(
	"not: validated against <anonymous schema>", "the schema rules this value out",
	"<invalid reflect.Value>", "null",
	"<anonymous schema>", "…",
)

// A validator checks a value against every keyword of a hand-written schema.
type validator struct {
	*jsonschema.Resolved
	recursive *subschema // The schema, if it refers to itself.
}

// judge has jsonschema-go validate a value, and records its first fault.
func (c *checker) judge(full *validator, raw []byte) error {
	if full.recursive != nil && !affordable(full.recursive, raw) {
		return c.fault("the value is nested too deeply to check against this schema's alternatives")
	}
	value, err := instance(raw)
	if err != nil {
		return c.fault(decodeError{err}.Error())
	}
	if err = full.Validate(value); err == nil {
		return nil
	}
	message := plainWords.Replace(err.Error())
	if m := trail.FindStringSubmatch(message); m != nil {
		if message = message[len(m[0]):]; strings.HasPrefix(m[1], "/") {
			return c.fault(place(jsontext.Pointer(m[1])) + ": " + shorten(message, maxDetail))
		}
	}
	return c.fault(shorten(message, maxDetail))
}

// place names the value that the subschema at a pointer judges, if the pointer
// says; jsonschema-go does not tell.
func place(at jsontext.Pointer) string {
	var path string
	var named bool
	for token := range at.Tokens() {
		switch {
		case named:
			path, named = path+"."+token, false
		case token == "properties":
			named = true
		case token == "items":
			path += "[*]"
		case token == "additionalProperties":
			path += ".*"
		default:
			return "by the schema at #" + shorten(at, maxPath)
		}
	}
	return shorten(strings.TrimPrefix(path, "."), maxPath)
}
