package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// A role says what a tag does.
type role int

const (
	describes role = iota
	narrows        // It can refuse a value.
	restricts      // It narrows, and a form enforces it without showing it.
	annotates      // Other libraries use its name too, so a value that does not suit is theirs.
)

type tag struct {
	name    string
	suits   kinds
	role    role
	element bool // On a list, it describes the elements.
}

const kindScalar = kindString | kindNumber | kindBoolean

// tags lists the struct tags in the order that they are published.
var tags = []tag{
	{"title", kindAny, describes, false},
	{"jsonschema", kindAny, describes, false},
	{"format", kindString | kindNumber, describes, true},
	{"contentEncoding", kindString, annotates, true},
	{"contentMediaType", kindString, annotates, true},
	{"minimum", kindNumber, narrows, true},
	{"maximum", kindNumber, narrows, true},
	{"exclusiveMinimum", kindNumber, restricts, true},
	{"exclusiveMaximum", kindNumber, restricts, true},
	{"multipleOf", kindNumber, restricts, true},
	{"minLength", kindString, narrows, true},
	{"maxLength", kindString, narrows, true},
	{"pattern", kindString, narrows, true},
	{"enum", kindScalar, narrows, true},
	{"const", kindScalar, restricts, true},
	{"minItems", kindArray, narrows, false},
	{"maxItems", kindArray, narrows, false},
	{"uniqueItems", kindArray, restricts, false},
	{"minProperties", kindObject, restricts, true},
	{"maxProperties", kindObject, restricts, true},
	{"default", kindAny, describes, false},
	{"examples", kindAny, annotates, true},
	{"deprecated", kindAny, annotates, false},
	{"readOnly", kindAny, annotates, false},
	{"writeOnly", kindAny, annotates, false},
	{"header", kindString | kindInteger | kindBoolean, describes, false},
}

func (t tag) keyword() string {
	switch t.name {
	case "jsonschema":
		return "description"
	case "header":
		return "x-mcp-header"
	}
	return t.name
}

func (t tag) canRefuse() bool { return t.role == narrows || t.role == restricts }

// limits returns the type whose values the tag bounds, if there is one.
func (t tag) limits() kinds {
	if !t.canRefuse() || t.suits == kindScalar {
		return 0
	}
	return t.suits
}

// inner returns the node of n's elements, if the tag describes those.
func (t tag) inner(n *node) *node {
	switch {
	case !t.element || n.written:
		return nil
	case n.items == nil && t.name == "format":
		return n.others
	}
	return n.items
}

// checkField refuses a field whose schema would not be true.
func (in *inference) checkField(f field) error {
	for _, tag := range tags {
		if _, ok := f.Tag.Lookup(tag.name); !ok && strings.Contains(" "+string(f.Tag), " "+tag.name+`:"`) {
			return fmt.Errorf(`tag %s: malformed; put only spaces between tags, and write \\ for a backslash`, tag.name)
		}
	}
	if err := in.checkOptional(f); err != nil {
		return err
	}
	switch {
	case f.hidden && in.use != Output:
		return errors.New("it cannot be set through an embedded pointer to an unexported struct")
	case strings.ContainsAny(f.key, "\\'\"`"):
		return errors.New("tag json: a key cannot hold quotes or backslashes")
	case f.has("embed") || slices.ContainsFunc(f.options, func(o string) bool { return strings.HasPrefix(o, "format:") }):
		return errors.New("tag json: only the options of encoding/json are supported")
	case in.use != Output:
		return checkSpelling(f.Tag)
	}
	return nil
}

func (in *inference) applyTags(n *node, f field) error {
	bounded := map[*node]kinds{} // The types that the tags on each node have a limit for.
	for _, tag := range tags {
		text, ok := f.Tag.Lookup(tag.name)
		if !ok || tag.name == "header" && in.use != Input {
			continue
		}
		target := n
		for tag.inner(target) != nil {
			target = tag.inner(target)
		}
		err := tag.apply(target, text, f.Type)
		if err == nil && tag.name == "format" {
			if err = in.enforceFormat(target, text, f.Type); target.format != nil {
				bounded[target] |= kindString
			}
		}
		if err != nil && tag.role != annotates {
			return fmt.Errorf("tag %s: %w", tag.name, err)
		}
		if in.use == Form && (tag.role == restricts || tag.role == annotates) {
			target.keywords = slices.DeleteFunc(target.keywords, func(k keyword) bool { return k.name == tag.name })
		}
		in.narrowed = in.narrowed || tag.canRefuse()
		bounded[target] |= tag.limits()
	}
	for target, limited := range bounded {
		if limited != 0 && target.ownForm && in.use != Output {
			target.closeLoopholes(limited, !target.written)
		}
	}
	return n.checkBounds()
}

// closeLoopholes keeps a type that decodes itself from reading a value in a form
// that its tags say nothing of, such as "-1" under a minimum.
func (n *node) closeLoopholes(limited kinds, untyped bool) {
	if n.numericText = limited&kindNumber != 0; n.numericText {
		limited |= kindString
	}
	if untyped {
		n.kinds &= limited | kindNull
	}
}

func (t tag) apply(n *node, text string, goType reflect.Type) error {
	if t.canRefuse() {
		n.separate()
	}
	switch allowed := n.target().kinds; {
	case allowed&t.suits == 0 && t.suits != kindAny, t.name == "header" && allowed&^t.suits != 0:
		return fmt.Errorf("it suits %v, not %v", t.suits, n)
	case t.name == "header" && n.orNull:
		return errors.New("a header cannot be null")
	case t.canRefuse() && (n.ref != nil || n.written && n.keyword(t.name) != nil):
		return errors.New("it cannot change the schema of a type that is recursive or supplies its own")
	}
	return applyTag(n, t.keyword(), text, goType)
}

func applyTag(n *node, keyword, text string, t reflect.Type) (err error) {
	var value []byte
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		if value, err = literal(kindNumber, text, t); err == nil {
			err = n.checkRange(value)
		}
	case "multipleOf":
		value, err = literal(kindNumber, text, t)
	case "minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
		value, err = literal(kindNumber, text, nil)
	case "uniqueItems", "deprecated", "readOnly", "writeOnly":
		value, err = literal(kindBoolean, text, nil)
	case "enum":
		if value, err = literals(n.kinds, text, t); err == nil {
			err = n.checkChoices(jsonx.Elements(value))
		}
	case "const":
		if value, err = literal(n.kinds, text, t); err == nil {
			err = n.checkChoices([][]byte{value})
		}
	case "examples":
		value, err = literals(n.target().kinds, text, t)
	case "default":
		if n.target().kinds == kindArray && n.target().items != nil {
			value, err = literals(n.target().items.target().kinds, text, t)
		} else {
			value, err = literal(n.target().kinds, text, t)
		}
	case "description":
		// Without the unit, a model sends seconds.
		if old, _ := jsonx.String(n.keyword(keyword)); old == durationUnit {
			text = strings.TrimSpace(text + " (in nanoseconds)")
		}
		fallthrough
	default:
		value = jsonx.AppendString(nil, text)
	}
	if err != nil {
		return err
	}
	return n.set(keyword, value)
}
