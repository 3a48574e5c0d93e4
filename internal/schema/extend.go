package schema

import (
	"fmt"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// WithProperty returns the JSON of s with one more optional property at the root. It fails
// if s has a use for the name, or has a keyword that might refuse the property all the same.
func (s *Schema) WithProperty(name string, property []byte) ([]byte, error) {
	d, err := readDocument(s.raw, isDraft7(s.raw))
	if err != nil {
		return nil, err
	}
	root := d.all[0]
	for queue, i := []*subschema{root}, 0; i < len(queue); i++ {
		for _, k := range queue[i].keywords {
			if err := k.admits(name, i == 0); err != nil {
				return nil, queue[i].blame(k.name, err)
			}
		}
		for _, next := range queue[i].inPlace {
			if !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return withMember(s.raw, "properties", withMember(root.keyword("properties"), name, property)), nil
}

// admits fails if a keyword that judges the arguments stands in the way of a new property.
// atRoot says that the keyword is beside the property's declaration.
func (k keyword) admits(name string, atRoot bool) error {
	taken, refuses := false, false
	switch k.name {
	case "properties", "dependentRequired", "dependentSchemas", "dependencies":
		for key, value := range jsonx.Members(k.value) {
			taken = taken || string(key) == name || listsName(value, name)
		}
	case "required":
		taken = listsName(k.value, name)
	case "additionalProperties", "unevaluatedProperties":
		refuses = !atRoot && string(k.value) != "true" && string(k.value) != "{}"
	case "patternProperties":
		for source := range jsonx.Members(k.value) {
			p, err := compilePattern(string(source))
			refuses = refuses || err != nil || p.linear == nil || p.linear.MatchString(name)
		}
	case "propertyNames", "maxProperties", "enum", "const":
		refuses = true
	}
	switch {
	case taken:
		return fmt.Errorf("it already uses the name %q", name)
	case refuses:
		return fmt.Errorf("it could refuse the property %q", name)
	}
	return nil
}

func listsName(list []byte, name string) bool {
	return slices.ContainsFunc(jsonx.Elements(list), func(element []byte) bool {
		text, _ := jsonx.String(element)
		return text == name
	})
}

// withMember sets one member of an object, which may be nil, and keeps the order of the rest.
func withMember(object []byte, name string, value []byte) []byte {
	o, found := jsonx.Begin(nil), false
	for key, member := range jsonx.Members(object) {
		if string(key) == name {
			member, found = value, true
		}
		o.Member(key, member)
	}
	if !found {
		o.Member([]byte(name), value)
	}
	raw, _ := o.End() // Member cannot fail.
	return raw
}
