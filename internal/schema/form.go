package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// CompileForm is [Compile] for a schema that elicitation must be able to express.
func CompileForm(m json.Marshaler) (*Schema, error) {
	s, err := Compile(m)
	if err != nil {
		return nil, err
	}
	return asForm(s)
}

// asForm returns a copy of s whose root is published with only the keys that the
// specification gives a form.
func asForm(s *Schema) (*Schema, error) {
	if err := checkForm(s.raw); err != nil {
		return nil, err
	}
	o := jsonx.Begin(nil)
	for name, value := range jsonx.Members(s.raw) {
		if slices.Contains(formRootKeys, string(name)) {
			o.Member(name, value)
		}
	}
	raw, err := o.End()
	return newSchema(raw, s.root), err
}

var (
	formRootKeys = []string{"$schema", "type", "properties", "required"}
	formKeywords = map[string][]string{
		"string":  {"minLength", "maxLength", "format", "enum", "enumNames", "oneOf"},
		"number":  {"minimum", "maximum"},
		"integer": {"minimum", "maximum"},
		"boolean": nil,
		"array":   {"minItems", "maxItems", "items"},
	}
	formFormats = []string{`"email"`, `"uri"`, `"date"`, `"date-time"`}
)

func checkForm(raw []byte) error {
	properties := jsonx.Member(raw, "properties")
	if string(jsonx.Member(raw, "type")) != `"object"` || !jsonx.IsObject(properties) ||
		jsonx.IsObject(jsonx.Member(raw, "additionalProperties")) {
		return errors.New(`a form needs "type":"object" and a fixed set of "properties"`)
	}
	for name, field := range jsonx.Members(properties) {
		if err := checkFormField(field); err != nil {
			return fmt.Errorf("property %q: %w", name, err)
		}
	}
	return onlyKeywords(raw, "the root", "$schema", "properties", "required", "additionalProperties")
}

func checkFormField(raw []byte) error {
	kind, _ := jsonx.String(jsonx.Member(raw, "type"))
	keywords, ok := formKeywords[kind]
	if !ok {
		return errors.New("a form holds only strings, numbers, booleans and lists of choices")
	}
	if err := onlyKeywords(raw, "type "+kind, append([]string{"default"}, keywords...)...); err != nil {
		return err
	}
	if format := jsonx.Member(raw, "format"); format != nil && !slices.Contains(formFormats, string(format)) {
		return fmt.Errorf("a form has no format %s, only email, uri, date and date-time", format)
	}
	if value := jsonx.Member(raw, "default"); value != nil &&
		(kindOf(value[0])&typed(kind).kinds == 0 || kind == "array" && !allStrings(value)) {
		return fmt.Errorf("the default %s does not suit type %s in a form", excerpt(value), kind)
	}
	if kind != "array" {
		return checkFormChoices(raw, "oneOf")
	}
	items := jsonx.Member(raw, "items")
	itemKind, titled := jsonx.Member(items, "type"), jsonx.Member(items, "anyOf") != nil
	if string(itemKind) != `"string"` && (itemKind != nil || !titled) || !titled && jsonx.Member(items, "enum") == nil {
		return errors.New("a list in a form must hold strings from an enum")
	}
	if err := onlyKeywords(items, "items", "enum", "anyOf"); err != nil {
		return err
	}
	return checkFormChoices(items, "anyOf")
}

// checkFormChoices checks an enum, or the titled choices under a keyword.
func checkFormChoices(raw []byte, titled string) error {
	enum, names := jsonx.Member(raw, "enum"), jsonx.Member(raw, "enumNames")
	if enum != nil && !allStrings(enum) {
		return errors.New("an enum in a form must list strings")
	}
	if names != nil && (!allStrings(names) || len(jsonx.Elements(names)) != len(jsonx.Elements(enum))) {
		return errors.New("enumNames must have one string for each value of enum")
	}
	for _, choice := range jsonx.Elements(jsonx.Member(raw, titled)) {
		_, hasValue := jsonx.String(jsonx.Member(choice, "const"))
		_, hasTitle := jsonx.String(jsonx.Member(choice, "title"))
		if !hasValue || !hasTitle {
			return fmt.Errorf(`each choice of %s in a form needs the strings "const" and "title"`, titled)
		}
	}
	return nil
}

func onlyKeywords(raw []byte, where string, allowed ...string) error {
	allowed = append(allowed, "type", "title", "description")
	for name := range jsonx.Members(raw) {
		if !slices.Contains(allowed, string(name)) {
			return fmt.Errorf("a form cannot express %q for %s", name, where)
		}
	}
	return nil
}
