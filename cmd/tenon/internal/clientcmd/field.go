package clientcmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A schema is what the client reads of a JSON Schema.
type schema struct {
	Type        json.RawMessage // A name or a list of them.
	Ref         string          `json:"$ref"`
	Title       string
	Description string
	Default     json.RawMessage
	Const       json.RawMessage
	Enum        []json.RawMessage
	EnumNames   []string
	OneOf       []schema
	AnyOf       []schema
	AllOf       []schema
	Items       *schema
	Properties  json.RawMessage
	Required    []string
	Defs        map[string]schema `json:"$defs"`
	Definitions map[string]schema
}

// A field is an argument of a tool, or a field of a form.
type field struct {
	name, description string
	required          bool
	fallback          json.RawMessage
	types             []string
	choices           []choice
	item              *field // Of an array.
}

type choice struct {
	value json.RawMessage
	title string
}

// fieldsOf returns an object's properties in the schema's order.
func fieldsOf(raw json.RawMessage) (fields []field) {
	var root schema
	_ = json.Unmarshal(raw, &root) // It skips what does not fit, and the rest is still of use.
	dec := jsontext.NewDecoder(strings.NewReader(string(root.Properties)))
	if open, _ := dec.ReadToken(); open.Kind() != '{' {
		return nil
	}
	for dec.PeekKind() == '"' {
		name, err := dec.ReadToken()
		if err != nil {
			break
		}
		f := field{name: name.String()}
		var s schema
		value, _ := dec.ReadValue()
		_ = json.Unmarshal(value, &s) // As above.
		f.required = slices.Contains(root.Required, f.name)
		f.add(&s, &root, map[string]bool{})
		fields = append(fields, f)
	}
	return fields
}

// add takes in what s and its alternatives allow. followed holds the references so far.
func (f *field) add(s, root *schema, followed map[string]bool) {
	f.description = cmp.Or(f.description, s.Description, s.Title)
	if f.fallback == nil {
		f.fallback = s.Default
	}
	var types []string
	if json.Unmarshal(s.Type, &types) != nil && s.Type != nil {
		types = []string{plain(s.Type)}
	}
	for _, t := range types {
		if t != "null" && !slices.Contains(f.types, t) {
			f.types = append(f.types, t)
		}
	}
	for i, value := range s.Enum {
		f.choices = append(f.choices, choice{value: value})
		if i < len(s.EnumNames) {
			f.choices[len(f.choices)-1].title = s.EnumNames[i]
		}
	}
	if s.Items != nil {
		f.item = &field{}
		f.item.add(s.Items, root, followed)
	}
	if name := s.Ref[strings.LastIndex(s.Ref, "/")+1:]; name != "" && !followed[name] {
		followed[name] = true
		for _, target := range []schema{root.Defs[name], root.Definitions[name]} {
			f.add(&target, root, followed)
		}
	}
	for _, alternative := range slices.Concat(s.OneOf, s.AnyOf, s.AllOf) {
		if alternative.Const != nil {
			f.choices = append(f.choices, choice{alternative.Const, alternative.Title})
		} else {
			f.add(&alternative, root, followed)
		}
	}
}

// parse turns what the user typed into a value of the field's type. Text stays text
// wherever a string is allowed.
func (f *field) parse(text string) (json.RawMessage, error) {
	if i := slices.IndexFunc(f.choices, func(c choice) bool { return plain(c.value) == text }); i >= 0 {
		return f.choices[i].value, nil
	}
	if len(f.types) == 0 || f.is("string") {
		return quote(text), nil
	}
	text = strings.TrimSpace(text)
	var kind jsontext.Kind
	if json.Valid([]byte(text)) {
		kind = jsontext.Value(text).Kind()
	}
	switch word := strings.ToLower(text); {
	case kind == 'n', kind == '0' && (f.is("number") || f.is("integer")), kind == '[' && f.is("array"), kind == '{' && f.is("object"):
		return json.RawMessage(text), nil
	case f.is("boolean") && (word == "true" || word == "yes" || word == "y"):
		return json.RawMessage("true"), nil
	case f.is("boolean") && (word == "false" || word == "no" || word == "n"):
		return json.RawMessage("false"), nil
	case f.is("array") && !strings.HasPrefix(text, "["):
		return f.parseList(text)
	}
	return nil, fmt.Errorf("want %s", f.kind())
}

func (f *field) parseList(text string) (json.RawMessage, error) {
	items := []json.RawMessage{}
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		item, err := cmp.Or(f.item, &field{}).parse(strings.TrimSpace(part))
		if err != nil {
			return nil, errors.Join(fmt.Errorf("want %s", f.kind()), err)
		}
		items = append(items, item)
	}
	return json.Marshal(items)
}

func (f *field) is(t string) bool { return slices.Contains(f.types, t) }

// kind describes the values that the field takes.
func (f *field) kind() string {
	switch {
	case len(f.choices) > 0:
		names := make([]string, len(f.choices))
		for i, c := range f.choices {
			if names[i] = plain(c.value); c.title != "" && c.title != names[i] {
				names[i] += " (" + c.title + ")"
			}
		}
		return strings.Join(names, " | ")
	case f.item != nil && len(f.types) <= 1:
		return "list of " + f.item.kind()
	}
	return cmp.Or(strings.Join(f.types, " or "), "any")
}

func quote(text string) json.RawMessage {
	data, _ := json.Marshal(text) // A string always encodes.
	return data
}

// plain returns a JSON string's text, and any other value as it is written.
func plain(value json.RawMessage) string {
	var text string
	if jsontext.Value(value).Kind() == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}
