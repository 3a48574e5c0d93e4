package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/pb33f/go-yaml"
)

const (
	maxHops        = 64 // How many references may lead to one another.
	maxPointerHops = 8  // How many a JSON pointer may pass through.
)

var errNothing = errors.New("points to nothing")

// target returns what the value of a $ref points to.
func (r *resolver) target(ref node) (node, error) {
	n, err := r.find(reference{cmp.Or(r.scopes[ref], r.entry), ref.text()})
	if err != nil {
		return node{}, ref.errorf("$ref %q %w", ref.text(), err)
	}
	return n, nil
}

func (r *resolver) find(ref reference) (node, error) {
	if n, ok := r.targets[ref]; ok {
		return n, nil
	}
	address, fragment, _ := strings.Cut(ref.text, "#")
	u, err := url.Parse(address)
	if err != nil {
		return node{}, errors.New("is not a URI")
	}
	if fragment, err = url.PathUnescape(fragment); err != nil || ref.text == "" {
		return node{}, errNothing
	}
	in, err := r.scopeOf(ref.in, u)
	if err != nil {
		return node{}, err
	}
	n, err := r.within(in, fragment)
	if !n.exists() && address == "" && in.file != nil { // Generators add an $id, and still point into the file.
		n, err = r.within(in.file, fragment)
	}
	if !n.exists() || n == r.entry.root {
		return node{}, cmp.Or(err, errNothing)
	}
	r.targets[ref] = n
	return n, nil
}

// namesFile tells a reference to another file from a name, where the document may have either.
func namesFile(text string) bool {
	address, _, _ := strings.Cut(text, "#")
	return strings.Contains(address, "/") || slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(address))
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// within returns the node that an anchor or a JSON pointer names, if there is one.
func (r *resolver) within(in *scope, fragment string) (node, error) {
	if fragment != "" && fragment[0] != '/' {
		return in.anchors[fragment], nil
	}
	n := in.root
	for _, escaped := range strings.Split(fragment, "/")[1:] {
		key := pointerEscapes.Replace(escaped)
		if !r.child(n, key).exists() && r.hops < maxPointerHops { // A whole section may stand in another file.
			hops := r.hops
			r.hops++
			whole, err := r.resolve(n)
			if hops == 0 {
				r.hops = 0
			}
			if err != nil {
				return node{}, fmt.Errorf("cannot be followed: %w", err)
			}
			n = whole
		}
		n = r.child(n, key)
	}
	return n, nil
}

// child is like get, but takes no longer in an object of many members.
func (r *resolver) child(n node, key string) node {
	if n.is(yaml.SequenceNode) {
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.Content) {
			return node{n.Content[i]}
		}
	}
	if !n.isObject() || len(n.Content) < 32 {
		return n.get(key)
	}
	if r.keys[n] == nil {
		r.keys[n] = map[string]node{}
		for name, member := range n.members() {
			r.keys[n][name] = cmp.Or(r.keys[n][name], member)
		}
	}
	return r.keys[n][key]
}

// resolve follows references until it comes to an object that is not one.
func (r *resolver) resolve(n node) (node, error) {
	for hops := 0; r.child(n, "$ref").exists(); hops++ {
		if hops == maxHops {
			return node{}, n.errorf("$ref %q leads back to itself", n.get("$ref").text())
		}
		var err error
		if n, err = r.target(n.get("$ref")); err != nil {
			return node{}, err
		}
	}
	return n, nil
}

// schemaRef returns the reference of a schema, if it has one. A $dynamicRef counts unless
// several schemas have its anchor: its target then depends on the way that led to it.
func (r *resolver) schemaRef(n node) node {
	if ref := n.get("$ref"); ref.text() != "" {
		return ref
	}
	ref := n.get("$dynamicRef")
	if _, anchor, _ := strings.Cut(ref.text(), "#"); ref.text() == "" || r.dynamicAnchors[anchor] > 1 {
		return node{}
	}
	return ref
}

// unwrap follows a schema's references while they have nothing beside them. It returns the
// last one too. It stops at one that is broken, which loading the schema reports.
func (r *resolver) unwrap(n node) (target, ref node) {
	for hops := 0; hops < maxHops && n.isObject() && len(n.Content) == 2 && r.schemaRef(n).exists(); hops++ {
		next, err := r.target(r.schemaRef(n))
		if err != nil {
			break
		}
		n, ref = next, r.schemaRef(n)
	}
	return n, ref
}

// includes returns the schemas that n includes with $ref and allOf, if they can be found.
func (r *resolver) includes(n node) []node {
	list := n.get("allOf").list()
	if ref := r.schemaRef(n); ref.exists() {
		if target, err := r.target(ref); err == nil {
			list = append(list, target)
		}
	}
	return list
}

// isBroken reports whether a schema has a reference that cannot be followed.
func (r *resolver) isBroken(n node) bool {
	ref := r.schemaRef(n)
	if !ref.exists() {
		return false
	}
	_, err := r.target(ref)
	return err != nil
}

// inline replaces members of n that are references by their targets. OpenAPI allows no
// reference for a whole section, but documents that are split have them.
func (r *resolver) inline(n node, keys ...string) error {
	for i := 0; n.isObject() && i+1 < len(n.Content); i += 2 {
		if slices.Contains(keys, n.Content[i].Value) {
			target, err := r.resolve(node{n.Content[i+1]})
			if err != nil {
				return err
			}
			n.Content[i+1] = target.Node
		}
	}
	return nil
}
