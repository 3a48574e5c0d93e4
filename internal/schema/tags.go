package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
)

// tags lists the struct tags in the order that they are published.
var tags = []struct {
	name, keyword string
	suits         kinds
	narrows       bool // It can refuse a value.
	element       bool // On a list, it describes the elements.
}{
	{"title", "title", kindAny, false, false},
	{"jsonschema", "description", kindAny, false, false},
	{"format", "format", kindString | kindNumber, false, true},
	{"minimum", "minimum", kindNumber, true, true},
	{"maximum", "maximum", kindNumber, true, true},
	{"minLength", "minLength", kindString, true, true},
	{"maxLength", "maxLength", kindString, true, true},
	{"pattern", "pattern", kindString, true, true},
	{"enum", "enum", kindString | kindNumber | kindBoolean, true, true},
	{"minItems", "minItems", kindArray, true, false},
	{"maxItems", "maxItems", kindArray, true, false},
	{"default", "default", kindAny, false, false},
	{"header", "x-mcp-header", kindString | kindInteger | kindBoolean, false, false},
}

// checkField refuses a field whose schema would not be true.
func (in *inference) checkField(f field) error {
	for _, tag := range tags {
		if _, ok := f.Tag.Lookup(tag.name); !ok && strings.Contains(" "+string(f.Tag), " "+tag.name+`:"`) {
			return fmt.Errorf(`tag %s: malformed; put only spaces between tags, and write \\ for a backslash`, tag.name)
		}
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
	for _, tag := range tags {
		text, ok := f.Tag.Lookup(tag.name)
		if !ok || tag.name == "header" && in.use != Input {
			continue
		}
		target := n
		for tag.element && target.items != nil && !target.written {
			target = target.items
		}
		var err error
		switch allowed := target.target().kinds; {
		case allowed&tag.suits == 0 && tag.suits != kindAny, tag.name == "header" && allowed&^tag.suits != 0:
			err = fmt.Errorf("it suits %v, not %v", tag.suits, target.expected())
		case tag.narrows && (target.ref != nil || target.written && target.keyword(tag.keyword) != nil):
			err = errors.New("it cannot change the schema of a type that is recursive or supplies its own")
		default:
			err = applyTag(target, tag.keyword, text, f.Type)
		}
		if err != nil {
			return fmt.Errorf("tag %s: %w", tag.name, err)
		}
		in.narrowed = in.narrowed || tag.narrows
	}
	return n.checkBounds()
}

func applyTag(n *node, keyword, text string, t reflect.Type) (err error) {
	var value []byte
	switch keyword {
	case "minimum", "maximum":
		if value, err = literal(kindNumber, text, t); err == nil {
			err = n.checkRange(value)
		}
	case "minLength", "maxLength", "minItems", "maxItems":
		value, err = literal(kindNumber, text, nil)
	case "enum":
		if value, err = literals(n.kinds, text, t); err == nil {
			err = n.checkChoices(jsonx.Elements(value))
		}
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

// literal reads one value of a tag: a string stands bare, and the rest is JSON.
// A time.Duration may be written as 1m30s.
func literal(allowed kinds, text string, t reflect.Type) ([]byte, error) {
	for t != nil && t.Name() == "" && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Array) {
		t = t.Elem()
	}
	if d, err := time.ParseDuration(text); err == nil && t == reflect.TypeFor[time.Duration]() {
		text = strconv.FormatInt(int64(d), 10)
	}
	value, err := compact([]byte(text))
	switch {
	case allowed&^kindNull == kindString, err != nil && allowed&kindString != 0:
		return jsonx.AppendString(nil, text), nil
	case err != nil || kindOf(value[0])&allowed == 0:
		return nil, fmt.Errorf("%q is not %v", text, allowed)
	}
	return value, nil
}

// literals reads a JSON array, or else values between commas.
func literals(allowed kinds, text string, t reflect.Type) ([]byte, error) {
	if strings.HasPrefix(text, "[") {
		return compact(json.RawMessage(text))
	}
	var values [][]byte
	if text != "" {
		for part := range strings.SplitSeq(text, ",") {
			value, err := literal(allowed, strings.TrimSpace(part), t)
			if err != nil {
				return nil, err
			}
			values = append(values, value)
		}
	}
	return jsonx.Array(values), nil
}

// checkRange refuses a bound that the Go type, or the other bound, rules out.
func (n *node) checkRange(value []byte) error {
	limits := &node{kinds: kindNumber, minimum: n.minimum, maximum: n.maximum}
	_, err := check(limits, value, mode{})
	return err
}

func (n *node) checkChoices(values [][]byte) error {
	if len(values) == 0 {
		return errors.New("it lists no values")
	}
	for _, value := range values {
		if kindOf(value[0])&(kindObject|kindArray) != 0 {
			return fmt.Errorf("%s is not a string, number or boolean", excerpt(value))
		}
		if _, err := check(n, value, mode{}); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) checkBounds() error {
	for ; n != nil && !n.written; n = n.items {
		if !n.length.holds(n.length.min) {
			return errors.New("tag minLength: it is greater than maxLength")
		}
		if !n.count.holds(n.count.min) {
			return errors.New("tag minItems: it is greater than maxItems")
		}
	}
	return nil
}

// quotedPattern matches what the ",string" option makes of a t. It is empty if
// the option has no effect.
func quotedPattern(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch zero := reflect.Zero(t); {
	case writesJSON(t) || writesText(t) || readsJSON(t) || readsText(t):
	case zero.CanInt():
		return `^-?(0|[1-9][0-9]*)$`
	case zero.CanUint():
		return `^(0|[1-9][0-9]*)$`
	case zero.CanFloat() || t == reflect.TypeFor[json.Number]():
		return `^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?$`
	case t.Kind() == reflect.Bool:
		return `^(true|false)$`
	case t.Kind() == reflect.String:
		return `^"[\s\S]*"$`
	}
	return ""
}
