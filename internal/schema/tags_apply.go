package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// applyTags adds a field's tags to its node, and reports whether one of them can refuse a value.
func (reg *registry) applyTags(n *node, f field, use Use) (narrowed bool, _ error) {
	bounded := map[*node]kinds{} // The types that the tags on each node have a limit for.
	for _, tag := range tags {
		text, ok := f.Tag.Lookup(tag.name)
		if !ok || tag.name == "header" && use != Input {
			continue
		}
		target := n
		for tag.inner(target) != nil {
			target = tag.inner(target)
		}
		err := tag.apply(target, text, f.Type)
		if err == nil && tag.name == "format" {
			if err = reg.enforceFormat(target, text, f.Type, use); target.format != nil {
				bounded[target] |= kindString
			}
		}
		if err != nil && tag.role != annotates {
			return false, fmt.Errorf("tag %s: %w", tag.name, err)
		}
		if use == Form && (tag.role == restricts || tag.role == annotates) {
			target.keywords = slices.DeleteFunc(target.keywords, func(k keyword) bool { return k.name == tag.name })
		}
		narrowed = narrowed || tag.canRefuse()
		bounded[target] |= tag.limits()
	}
	for target, limited := range bounded {
		if limited != 0 && target.ownForm && use != Output {
			target.closeLoopholes(limited, !target.written)
		}
	}
	return narrowed, n.checkBounds()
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
