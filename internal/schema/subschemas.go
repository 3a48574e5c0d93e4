package schema

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// applicators lists the keywords that hold subschemas.
var applicators = map[string]struct {
	named   bool // The value is an object of subschemas, not one or an array.
	inPlace bool // They judge the same value as their parent.
}{
	"properties": {named: true}, "patternProperties": {named: true},
	"$defs": {named: true}, "definitions": {named: true},
	"dependentSchemas": {true, true}, "dependencies": {true, true},
	"allOf": {inPlace: true}, "anyOf": {inPlace: true}, "oneOf": {inPlace: true}, "not": {inPlace: true},
	"if": {inPlace: true}, "then": {inPlace: true}, "else": {inPlace: true},
	"items": {}, "prefixItems": {}, "additionalItems": {}, "unevaluatedItems": {}, "contains": {},
	"additionalProperties": {}, "unevaluatedProperties": {}, "propertyNames": {}, "contentSchema": {},
}

// mapSubschemas returns a keyword's value with each subschema replaced by f,
// which is given its JSON Pointer from the parent schema.
func mapSubschemas(k keyword, f func(at jsontext.Pointer, sub []byte) []byte) []byte {
	info, ok := applicators[k.name]
	at := jsontext.Pointer("").AppendToken(k.name)
	switch {
	case !ok:
		return k.value
	case info.named && jsonx.IsObject(k.value):
		o := jsonx.Begin(nil)
		for name, sub := range jsonx.Members(k.value) {
			o.Member(name, f(at.AppendToken(string(name)), sub))
		}
		raw, _ := o.End()
		return raw
	case k.value[0] == '[':
		subs := jsonx.Elements(k.value)
		for i, sub := range subs {
			subs[i] = f(at.AppendToken(strconv.Itoa(i)), sub)
		}
		return jsonx.Array(subs)
	}
	return f(at, k.value)
}

// rewrite passes each keyword of a schema and its subschemas through f, which
// returns nil to remove it. The schema true becomes {}, which more clients read.
func rewrite(raw []byte, f func(keyword) []byte) []byte {
	if string(raw) != "true" && !jsonx.IsObject(raw) {
		return raw
	}
	o := jsonx.Begin(nil)
	for name, value := range jsonx.Members(raw) {
		k := keyword{string(name), value}
		if k.name != "additionalProperties" || jsonx.IsObject(value) {
			k.value = mapSubschemas(k, func(_ jsontext.Pointer, sub []byte) []byte { return rewrite(sub, f) })
		}
		if value := f(k); value != nil {
			o.Member(name, value)
		}
	}
	raw, _ = o.End()
	return raw
}

// A subschema is one schema within a hand-written document.
type subschema struct {
	raw      []byte
	at       jsontext.Pointer
	base     *url.URL // What its references are relative to.
	children map[jsontext.Pointer]*subschema
	ref      *subschema
	inPlace  []*subschema // Those that judge the same value.
	node     *node
}

// A document finds the subschemas of a hand-written schema by URI.
type document struct {
	draft7  bool // It ignores what stands beside a $ref.
	all     []*subschema
	byURI   map[string]*subschema
	dynamic map[string][]*subschema // By $dynamicAnchor.
}

func (s *subschema) text(keyword string) (string, bool) {
	return jsonx.String(jsonx.Member(s.raw, keyword))
}

func readDocument(raw []byte) (*document, error) {
	d := &document{draft7: isDraft7(raw), byURI: map[string]*subschema{}, dynamic: map[string][]*subschema{}}
	d.add(raw, "", documentBase(), "")
	for _, s := range d.all {
		for _, keyword := range []string{"$dynamicRef", "$ref"} {
			ref, ok := s.text(keyword)
			if !ok {
				continue
			}
			uri, err := s.base.Parse(ref)
			if err != nil || d.byURI[address(uri, uri.Fragment)] == nil {
				return nil, fmt.Errorf("%s %q is not within the schema's $defs or other subschemas, and nothing is fetched", keyword, ref)
			}
			target := d.byURI[address(uri, uri.Fragment)]
			if s.inPlace = append(s.inPlace, target); keyword == "$ref" {
				s.ref = target
			} else {
				s.inPlace = append(s.inPlace, d.dynamic[uri.Fragment]...)
			}
		}
	}
	finished := map[*subschema]bool{}
	for _, s := range d.all {
		if s.loops(finished, func(s *subschema) []*subschema { return s.inPlace }) {
			return nil, errors.New("a $ref leads back to itself without entering a property or an item")
		}
	}
	return d, nil
}

func address(uri *url.URL, fragment string) string {
	resource, _, _ := strings.Cut(uri.String(), "#")
	return resource + "#" + fragment
}

// add indexes a subschema, which is at within of the resource that base names.
func (d *document) add(raw []byte, at jsontext.Pointer, base *url.URL, within jsontext.Pointer) *subschema {
	s := &subschema{raw: raw, at: at, base: base, children: map[jsontext.Pointer]*subschema{}}
	d.all = append(d.all, s)
	d.byURI[address(base, string(within))] = s
	d.byURI[address(d.all[0].base, string(at))] = s
	if id, ok := s.text("$id"); ok && (!d.draft7 || jsonx.Member(raw, "$ref") == nil) {
		if uri, err := base.Parse(id); err == nil {
			if d.byURI[address(uri, uri.Fragment)] = s; uri.Fragment == "" {
				s.base, within = uri, ""
			}
		}
	}
	if anchor, ok := s.text("$anchor"); ok {
		d.byURI[address(s.base, anchor)] = s
	}
	if anchor, ok := s.text("$dynamicAnchor"); ok {
		d.byURI[address(s.base, anchor)], d.dynamic[anchor] = s, append(d.dynamic[anchor], s)
	}
	for name, value := range jsonx.Members(raw) {
		mapSubschemas(keyword{string(name), value}, func(step jsontext.Pointer, sub []byte) []byte {
			child := d.add(sub, at+step, s.base, within+step)
			if s.children[step] = child; applicators[string(name)].inPlace {
				s.inPlace = append(s.inPlace, child)
			}
			return sub
		})
	}
	return s
}

// reachable returns the subschemas that s holds or refers to.
func (s *subschema) reachable() []*subschema {
	return slices.AppendSeq(slices.Clone(s.inPlace), maps.Values(s.children))
}

// loops reports whether following edges from s goes round in a circle.
func (s *subschema) loops(finished map[*subschema]bool, edges func(*subschema) []*subschema) bool {
	if done, visited := finished[s]; visited {
		return !done
	}
	finished[s] = false
	for _, next := range edges(s) {
		if next.loops(finished, edges) {
			return true
		}
	}
	finished[s] = true
	return false
}

// child returns the subschema at a path of keywords, keys and indexes, or nil.
func (s *subschema) child(tokens ...string) *subschema {
	var at jsontext.Pointer
	for _, token := range tokens {
		at = at.AppendToken(token)
	}
	return s.children[at]
}

// branches returns the subschemas of an allOf, anyOf or oneOf.
func (s *subschema) branches(keyword string) []*subschema {
	var list []*subschema
	for next := s.child(keyword, "0"); next != nil; next = s.child(keyword, strconv.Itoa(len(list))) {
		list = append(list, next)
	}
	return list
}

// documentBase is the URI of a document that has no $id.
func documentBase() *url.URL { return &url.URL{Scheme: "schema", Path: "/"} }
