package schema

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// These mistakes would publish a schema that silently lacks what its author wrote.
// Results are spared most checks, since their types are often another module's.

var (
	tagPair = regexp.MustCompile(`([^\s:"]+):"(?:[^"\\]|\\.)*"`)
	// keywordList matches the jsonschema tag of github.com/invopop/jsonschema.
	keywordList = regexp.MustCompile(`^required$|^required,\S|\S,required$|(^|,)(description|title|enum|default|example|format|pattern|` +
		`(min|max)(imum|Length|Items))=`)
	// otherNames are what other libraries call the tags.
	otherNames = map[string]string{
		"description": "jsonschema", "desc": "jsonschema", "jsonschema_description": "jsonschema",
		"min": "minimum", "max": "maximum", "enums": "enum",
	}
	// untagged are the keywords that constrain a value and have no tag.
	untagged = []string{
		"allOf", "anyOf", "oneOf", "contains", "minContains", "maxContains", "prefixItems",
		"additionalProperties", "patternProperties", "propertyNames", "dependentRequired",
	}
)

// checkSpelling refuses a tag that was meant for the schema and would not reach it.
func checkSpelling(tag reflect.StructTag) error {
	if rest := strings.TrimSpace(tagPair.ReplaceAllString(string(tag), "")); strings.Contains(rest, ":") {
		return fmt.Errorf(`malformed tag %#q: write key:"value", with only spaces between tags`, rest)
	}
	if text := tag.Get("jsonschema"); keywordList.MatchString(text) {
		return fmt.Errorf(`tag jsonschema: it is only the description, not a list such as %q; give each keyword its own tag, `+
			`as in minimum:"1"; a field is required unless it is a pointer or has omitempty, a default or required:"false"`, text)
	}
	for _, pair := range tagPair.FindAllStringSubmatch(string(tag), -1) {
		key := pair[1]
		if strings.HasPrefix(key, ",") {
			return errors.New("malformed tag: put only spaces between tags, not commas")
		}
		if slices.Contains(untagged, key) {
			return fmt.Errorf("tag %s: it is not read; set that keyword in the schema that mcp.SchemaFor returns", key)
		}
		if _, ok := tag.Lookup("required"); !ok && misspells(key, "required") {
			return fmt.Errorf("tag %s: it is not read; did you mean required?", key)
		}
		for _, known := range tags {
			if _, ok := tag.Lookup(known.name); !ok && known.role != annotates && (otherNames[key] == known.name || misspells(key, known.name)) {
				return fmt.Errorf("tag %s: it is not read; did you mean %s?", key, known.name)
			}
		}
	}
	return nil
}

// misspells reports whether key is name but for case, underscores and, in a name
// too long to be near another library's tag, one slip of the keyboard.
func misspells(key, name string) bool {
	a, b := strings.ToLower(strings.ReplaceAll(key, "_", "")), strings.ToLower(name)
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return a == b || len(name) >= 7 && (swapped || len(a) <= 1 && len(b) <= 1)
}

// checkEmbedded refuses a tag on an embedded struct whose fields stand in its place.
func checkEmbedded(t reflect.Type) error {
	for _, sf := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(sf.Tag.Get("json"), ",")
		if inner := valueType(sf.Type); !sf.Anonymous || key != "" || inner == nil || inner.Kind() != reflect.Struct {
			continue
		}
		for _, pair := range tagPair.FindAllStringSubmatch(string(sf.Tag), -1) {
			name := pair[1]
			if name == "required" || name == "default" || name == "format" || slices.ContainsFunc(tags, func(t tag) bool { return t.name == name && t.canRefuse() }) {
				return field{StructField: sf, owner: t}.blame(fmt.Errorf("tag %s: an embedded struct has no key; tag its fields, or name it in a json tag", name))
			}
		}
	}
	return nil
}

// checkExported refuses an unexported field that was meant to be encoded: it has a
// json tag, or the struct has nothing else.
func checkExported(t reflect.Type) error {
	empty := len(fieldsOf(t)) == 0
	for sf := range t.Fields() {
		tag := sf.Tag.Get("json")
		if !sf.IsExported() && !sf.Anonymous && sf.Name != "_" && tag != "-" && (tag != "" || empty) {
			return field{StructField: sf, owner: t}.blame(errors.New(`it is unexported; start its name with a capital, or tag it json:"-"`))
		}
	}
	return nil
}

// checkField refuses a field whose schema would not be true.
func checkField(f field, use Use) error {
	for _, tag := range tags {
		if _, ok := f.Tag.Lookup(tag.name); !ok && strings.Contains(" "+string(f.Tag), " "+tag.name+`:"`) {
			return fmt.Errorf(`tag %s: malformed; put only spaces between tags, and write \\ for a backslash`, tag.name)
		}
	}
	if err := checkOptional(f, use); err != nil {
		return err
	}
	switch {
	case f.hidden && use != Output:
		return errors.New("it cannot be set through an embedded pointer to an unexported struct")
	case strings.ContainsAny(f.key, "\\'\"`"):
		return errors.New("tag json: a key cannot hold quotes or backslashes")
	case f.has("embed") || slices.ContainsFunc(f.options, func(o string) bool { return strings.HasPrefix(o, "format:") }):
		return errors.New("tag json: only the options of encoding/json are supported")
	case use != Output:
		return checkSpelling(f.Tag)
	}
	return nil
}

func checkOptional(f field, use Use) error {
	switch {
	case f.Type.Kind() == reflect.Pointer && isOptional(f.Type.Elem()):
		return errors.New("a pointer to an Optional would read null as absent; remove the *")
	case use == Output && isOptional(f.Type) && !f.has("omitzero"):
		return errors.New("an Optional in a result needs omitzero in its json tag")
	}
	return nil
}
