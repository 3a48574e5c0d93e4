package schema

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// A subschema is one schema within a hand-written document.
type subschema struct {
	*node
	name     string           // Its key or index under its parent's keyword.
	at       jsontext.Pointer // From the document's root.
	resource *resource
	children map[string][]*subschema // By keyword.
	referent *subschema              // Of $ref.
	inPlace  []*subschema            // Those that judge the same value.
}

// A resource is the document or a subschema with an $id. References are relative to it.
type resource struct {
	uri     *url.URL
	at      jsontext.Pointer
	anchors map[string]*subschema
	dynamic map[string]*node // By $dynamicAnchor.
}

// A document finds the subschemas of a hand-written schema by URI.
type document struct {
	draft7    bool // It ignores what stands beside a $ref.
	all       []*subschema
	byPointer map[jsontext.Pointer]*subschema
	resources map[string]*resource // By URI.
}

func readDocument(raw []byte, draft7 bool) (*document, error) {
	d := &document{draft7: draft7, byPointer: map[jsontext.Pointer]*subschema{}, resources: map[string]*resource{}}
	if _, err := d.add(raw, "", d.addResource(&url.URL{Scheme: "schema", Path: "/"}, "")); err != nil {
		return nil, err
	}
	for i := 0; i < len(d.all); i++ { // This may add to them.
		if err := d.addReferent(d.all[i], raw); err != nil {
			return nil, err
		}
	}
	for _, s := range d.all {
		if err := d.link(s); err != nil {
			return nil, err
		}
	}
	finished := map[*subschema]bool{}
	for _, s := range d.all {
		if s.loops(finished) {
			return nil, s.blame("", errors.New("a $ref leads back to itself without entering a property or an item"))
		}
	}
	return d, nil
}

// rule returns the rules of s, to add to.
func (s *subschema) rule() *rules {
	if s.rules == nil {
		s.rules = new(rules)
	}
	return s.rules
}

// blame puts the place of one of s's keywords, or of s itself, before an error.
func (s *subschema) blame(keyword string, err error) error {
	switch {
	case keyword != "":
		return fmt.Errorf("%s: %w", s.at.AppendToken(keyword), err)
	case s.at != "":
		return fmt.Errorf("%s: %w", s.at, err)
	}
	return err
}

func (d *document) addResource(uri *url.URL, at jsontext.Pointer) *resource {
	r := &resource{uri: uri, at: at, anchors: map[string]*subschema{}, dynamic: map[string]*node{}}
	d.resources[withoutFragment(uri)] = r
	return r
}

func withoutFragment(uri *url.URL) string {
	text, _, _ := strings.Cut(uri.String(), "#")
	return text
}

// add reads a subschema's own keywords, and then the subschemas within it.
func (d *document) add(raw []byte, at jsontext.Pointer, within *resource) (*subschema, error) {
	s := &subschema{node: &node{kinds: kindAny, written: true}, at: at, resource: within}
	d.all, d.byPointer[at] = append(d.all, s), s
	if kindOf(raw[0])&(kindObject|kindBoolean) == 0 {
		return nil, s.blame("", fmt.Errorf("expected an object or a boolean as a schema, got %s", excerpt(raw)))
	}
	if string(raw) == "false" {
		s.kinds = 0
	}
	for key, value := range jsonx.Members(raw) {
		name := string(key)
		if value[0] == 'n' && name != "const" && name != "default" && name != "type" {
			continue // Programs that write schemas put null for a keyword that is not set.
		}
		if err := s.set(name, value); err != nil {
			return nil, s.blame(name, err)
		}
	}
	if err := d.identify(s); err != nil {
		return nil, err
	}
	for _, k := range s.keywords {
		if err := d.addChildren(s, k); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// identify notes the names by which references can find s.
func (d *document) identify(s *subschema) error {
	if id, ok := jsonx.String(s.keyword("$id")); ok && (!d.draft7 || s.keyword("$ref") == nil) {
		uri, err := s.resource.uri.Parse(id)
		if err != nil {
			return s.blame("$id", err)
		}
		if !strings.HasPrefix(id, "#") {
			s.resource = d.addResource(uri, s.at)
		}
		if uri.Fragment != "" {
			s.resource.anchors[uri.Fragment] = s
		}
	}
	if anchor, ok := jsonx.String(s.keyword("$anchor")); ok {
		s.resource.anchors[anchor] = s
	}
	if anchor, ok := jsonx.String(s.keyword("$dynamicAnchor")); ok {
		s.resource.anchors[anchor], s.resource.dynamic[anchor] = s, s.node
	}
	return nil
}

func (d *document) addChildren(s *subschema, k keyword) error {
	holds, ok := applicators[k.name]
	if !ok {
		return nil
	}
	var subs []keyword
	switch {
	case holds.named && k.value[0] != '{':
		return s.blame(k.name, fmt.Errorf("%s is not an object", excerpt(k.value)))
	case holds.named:
		for name, sub := range jsonx.Members(k.value) {
			if k.name != "dependencies" || sub[0] != '[' {
				subs = append(subs, keyword{string(name), sub})
			}
		}
	case holds.listed && k.value[0] == '[':
		for i, sub := range elements(k.value) {
			subs = append(subs, keyword{strconv.Itoa(i), sub})
		}
		if subs == nil && (k.name == "anyOf" || k.name == "oneOf") {
			return s.blame(k.name, errors.New("it lists no alternatives"))
		}
	case holds.listed && k.name != "items":
		return s.blame(k.name, fmt.Errorf("%s is not an array", excerpt(k.value)))
	default:
		subs = []keyword{{value: k.value}}
	}
	if s.children == nil {
		s.children = map[string][]*subschema{}
	}
	for _, sub := range subs {
		at := s.at + "/" + jsontext.Pointer(k.name)
		if holds.named || sub.name != "" {
			at = at.AppendToken(sub.name)
		}
		child, err := d.add(sub.value, at, s.resource)
		if err != nil {
			return err
		}
		child.name, s.children[k.name] = sub.name, append(s.children[k.name], child)
		if holds.inPlace {
			s.inPlace = append(s.inPlace, child)
		}
	}
	return nil
}

// addReferent reads the target of s's $ref if it stands under a keyword that JSON Schema does
// not know, as OpenAPI's #/components/schemas/User does.
func (d *document) addReferent(s *subschema, root []byte) error {
	ref, _ := jsonx.String(s.keyword("$ref"))
	if !strings.HasPrefix(ref, "#/") {
		return nil
	}
	target, fragment := d.find(s.resource, ref)
	if target != nil || fragment == "" {
		return nil
	}
	at := s.resource.at + jsontext.Pointer(fragment)
	raw := valueAt(root, at)
	if !jsonx.IsObject(raw) {
		return nil
	}
	for parent := at.Parent(); ; parent = parent.Parent() {
		if holder := d.byPointer[parent]; holder != nil {
			keyword, _, _ := strings.Cut(string(at[len(parent)+1:]), "/")
			if _, known := applicators[keyword]; known { // Such as #/properties, which is no schema.
				return nil
			}
			_, err := d.add(raw, at, holder.resource)
			return err
		}
	}
}

// link finds the targets of s's references.
func (d *document) link(s *subschema) error {
	for _, keyword := range []string{"$ref", "$dynamicRef"} {
		ref, ok := jsonx.String(s.keyword(keyword))
		if !ok {
			continue
		}
		target, fragment := d.find(s.resource, ref)
		if target == nil {
			return s.blame(keyword, fmt.Errorf("%q is not within the schema's $defs or other subschemas, and nothing is fetched", ref))
		}
		if s.inPlace = append(s.inPlace, target); keyword == "$ref" {
			s.referent = target
			continue
		}
		s.rule().dynamicRef = target.node
		if target.resource.dynamic[fragment] == nil {
			continue
		}
		s.rules.dynamicAnchor = fragment
		for _, other := range d.all {
			if other.rule().anchors = other.resource.dynamic; other.resource.dynamic[fragment] == other.node {
				s.inPlace = append(s.inPlace, other)
			}
		}
	}
	return nil
}

func (d *document) find(from *resource, ref string) (target *subschema, fragment string) {
	uri, err := from.uri.Parse(ref)
	if err != nil {
		return nil, ""
	}
	if !strings.HasPrefix(ref, "#") {
		from = d.resources[withoutFragment(uri)]
	}
	if ref == "#" || ref == "" { // These would inherit the fragment of an $id.
		uri.Fragment = ""
	}
	switch {
	case from == nil:
		return nil, ""
	case uri.Fragment == "" || uri.Fragment[0] == '/':
		return d.byPointer[from.at+jsontext.Pointer(uri.Fragment)], uri.Fragment
	}
	return from.anchors[uri.Fragment], uri.Fragment
}

// loops reports whether s judges a value by way of itself.
func (s *subschema) loops(finished map[*subschema]bool) bool {
	if done, visited := finished[s]; visited || s.inPlace == nil {
		return visited && !done
	}
	finished[s] = false
	for _, next := range s.inPlace {
		if next.loops(finished) {
			return true
		}
	}
	finished[s] = true
	return false
}
