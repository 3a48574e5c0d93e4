package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// definitions names the types that an inferred schema has under $defs.
type definitions struct {
	open  map[reflect.Type]*node  // Types being inferred, and recursive ones.
	names map[reflect.Type]string // Of the types in list.
	list  []property
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_]+`)

// define gives t a place under $defs, and returns the reference to it.
func (d *definitions) define(t reflect.Type, n *node) string {
	if d.names[t] == "" {
		base, _, _ := strings.Cut(t.Name(), "[")
		base = cmp.Or(unsafeInName.ReplaceAllString(base, "_"), "Type")
		name := base
		for i := 2; slices.ContainsFunc(d.list, func(p property) bool { return p.name == name }); i++ {
			name = base + strconv.Itoa(i)
		}
		d.names[t], d.list = name, append(d.list, property{name: name, node: n})
	}
	return "#/$defs/" + d.names[t]
}

func (d *definitions) reference(t reflect.Type, n *node) *node {
	ref := newNode()
	ref.ref = n
	ref.setText("$ref", d.define(t, n))
	return ref
}

// nest makes a schema fit to stand inside another. One with references moves
// under $defs, where they can still find their targets.
func (d *definitions) nest(t reflect.Type, raw []byte) ([]byte, error) {
	if !jsonx.IsObject(raw) {
		return nil, errors.New("it allows no value")
	}
	if isDraft7(raw) {
		return nil, errors.New("it must be JSON Schema 2020-12")
	}
	var problem error
	outside := func(ref string) bool { // The references in such a schema would not be rewritten.
		keyword, _, _ := strings.Cut(strings.TrimPrefix(ref, "#/"), "/")
		_, known := applicators[keyword]
		return strings.HasPrefix(ref, "#/") && !known
	}
	nested := rewrite(raw, func(k keyword) []byte {
		switch ref, _ := jsonx.String(k.value); {
		case k.name == "$schema":
			return nil
		case slices.Contains([]string{"$id", "$anchor", "$dynamicAnchor", "$dynamicRef"}, k.name):
			problem = fmt.Errorf("%s cannot be used within an inferred schema", k.name)
		case k.name == "$ref" && outside(ref):
			problem = fmt.Errorf("the target of $ref %q must be in $defs within an inferred schema", ref)
		case k.name == "$ref":
			return jsonx.AppendString(nil, d.define(t, d.open[t])+strings.TrimPrefix(ref, "#"))
		}
		return k.value
	})
	return nested, problem
}
