package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// A Value is a place in a file, which may be empty. It lets a program read settings of
// its own, and report mistakes in them with their line. Values come from [File.Root]
// and [Server.Entry].
type Value struct {
	workspace *workspace
	doc       *document
	place     jsontext.Pointer
	offset    int           // The value's, or that of the nearest one around it.
	node      *hujson.Value // Nil if the place is empty.
}

// rootOf returns the whole of doc, which is w's own file or one with rules for it.
func rootOf(doc *document, w *workspace) Value {
	return Value{workspace: w, doc: doc, offset: doc.tree.StartOffset, node: &doc.tree}
}

// Get follows keys, and the indexes of lists. If no key is spelled exactly so, it takes
// one that differs only in case, "_" and "-".
func (v Value) Get(keys ...string) Value {
	for _, key := range keys {
		children := v.children()
		i := slices.IndexFunc(children, func(c Value) bool { return c.key() == key })
		if i < 0 {
			i = slices.IndexFunc(children, func(c Value) bool { return fold(c.key()) == fold(key) })
		}
		if i < 0 {
			v.place, v.node = v.place.AppendToken(key), nil
		} else {
			v = children[i]
		}
	}
	return v
}

// Exists reports whether the file has the value, even as null.
func (v Value) Exists() bool { return v.node != nil }

// Errorf returns an error that starts with the file, line, column and keys of v.
func (v Value) Errorf(format string, args ...any) error {
	return v.doc.errorAt(v.offset, v.place, fmt.Sprintf(format, args...))
}

var decodeOptions = json.JoinOptions(json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true), json.WithUnmarshalers(json.JoinUnmarshalers(
	json.UnmarshalFunc(func(data []byte, s *string) error {
		if kind := jsontext.Value(data).Kind(); kind == '0' || kind == 't' || kind == 'f' {
			*s = string(data) // As in "PORT": 80.
			return nil
		}
		return json.Unmarshal(data, s)
	}),
	json.UnmarshalFunc(func(data []byte, d *time.Duration) (err error) {
		*d, err = time.ParseDuration(strings.Trim(string(data), `"`))
		return err
	}),
)))

// decode is Decode without placeholders.
func (v Value) decode(into any) error {
	if !v.Exists() {
		return nil
	}
	err := json.Unmarshal(v.node.Pack(), into, decodeOptions)
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return v.Get(slices.Collect(e.JSONPointer.Tokens())...).Errorf("%v", e.Err)
	}
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	v = v.Get(slices.Collect(e.JSONPointer.Tokens())...)
	if errors.Is(e.Err, json.ErrUnknownName) {
		return v.Errorf("unknown setting; the settings here are %s", strings.Join(keysOf(e.GoType), ", "))
	}
	return v.Errorf("want %s", describe(e.GoType))
}

// keysOf returns the keys of a struct as a file spells them.
func keysOf(t reflect.Type) (keys []string) {
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			name = strings.ToLower(field.Name[:1]) + field.Name[1:]
		}
		if field.IsExported() && !field.Anonymous && name != "-" {
			keys = append(keys, name)
		}
	}
	return keys
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return describe(t.Elem())
	case t == reflect.TypeFor[time.Duration]():
		return `a duration such as "30s" or "5m"`
	case kind == reflect.String:
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "a whole number"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice:
		return "a list"
	}
	return "an object"
}

// fold gives the spellings of a key one form: clients write disabledTools and disabled_tools.
func fold(key string) string {
	return strings.ToLower(strings.ReplaceAll(strings.ReplaceAll(key, "_", ""), "-", ""))
}

func (v Value) key() string { return v.place.LastToken() }

// kind is the first byte of the value, '0' for a number, and 'n' for an empty place too.
func (v Value) kind() hujson.Kind {
	if v.node == nil {
		return 'n'
	}
	return v.node.Value.Kind()
}

// isSet reports whether v exists and is not null.
func (v Value) isSet() bool { return v.kind() != 'n' }

// isGiven reports whether v is set, and is not the empty string of a form left blank.
func isGiven(v Value) bool { return v.isSet() && strings.TrimSpace(v.node.String()) != `""` }

// isEmpty reports whether v asks for nothing: null, false, [] or {}.
func (v Value) isEmpty() bool {
	return !v.isSet() || v.kind() == 'f' || (v.kind() == '{' || v.kind() == '[') && len(v.children()) == 0
}

// children returns the members of an object or the elements of a list, in the file's order.
func (v Value) children() (children []Value) {
	add := func(key string, node *hujson.Value) {
		children = append(children, Value{v.workspace, v.doc, v.place.AppendToken(key), node.StartOffset, node})
	}
	if v.node == nil {
		return nil
	}
	switch composite := v.node.Value.(type) {
	case *hujson.Object:
		for i := range composite.Members {
			add(composite.Members[i].Name.Value.(hujson.Literal).String(), &composite.Members[i].Value)
		}
	case *hujson.Array:
		for i := range composite.Elements {
			add(strconv.Itoa(i), &composite.Elements[i])
		}
	}
	return children
}

// all returns the members that are set and have one of the keys, in any spelling.
func (v Value) all(keys ...string) []Value {
	return slices.DeleteFunc(v.children(), func(c Value) bool { return !c.isSet() || !among(c.key(), keys) })
}

func among(key string, keys []string) bool {
	return slices.ContainsFunc(keys, func(k string) bool { return fold(k) == fold(key) })
}
