package openapi

import (
	"cmp"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/pb33f/go-yaml"
)

// A scope is a file, or a schema with an $id. References within it are relative to it.
type scope struct {
	root    node
	uri     *url.URL
	dir     string // The directory that uri stands for, within the document's folder.
	anchors map[string]node
	file    *scope // Nil for a file.
}

// rename gives s the URI that an $id or a $self states, and reports whether it states one.
func (s *scope) rename(id string) bool {
	u, err := url.Parse(id)
	if err != nil || id == "" || id[0] == '#' {
		return false
	}
	if isRelativePath(u) {
		s.dir = path.Join(s.dir, path.Dir(u.Path))
	}
	s.uri = s.uri.ResolveReference(u)
	return true
}

func isWeb(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" }

func isRelativePath(u *url.URL) bool { return u.Scheme == "" && u.Host == "" && !path.IsAbs(u.Path) }

// fileName returns the file that a reference names, or "" if it names none by a relative
// path or by a URL beside that of s.
func (s *scope) fileName(ref *url.URL) string {
	if isRelativePath(ref) {
		return path.Join(s.dir, ref.Path)
	}
	full := s.uri.ResolveReference(ref)
	beside, _ := path.Split(s.uri.Path)
	if rest, ok := strings.CutPrefix(full.Path, beside); ok && isWeb(full) && full.Host == s.uri.Host {
		return path.Join(s.dir, rest)
	}
	return ""
}

func withoutFragment(u *url.URL) string {
	uri, _, _ := strings.Cut(u.String(), "#")
	return uri
}

// An index holds what references need to know of the files that have been read.
type index struct {
	scopes         map[node]*scope // Of each $ref, $dynamicRef, discriminator and list of security requirements.
	byURI          map[string]*scope
	dynamicAnchors map[string]int // How many schemas have each.
	// These leave out what stands in examples and extensions.
	refs, discriminators []node
	requirements         []node // Each value of "security".
	schemes              []node // The objects that give security schemes their names.
	components           []node // The objects that give schemas their names.
}

func (x *index) register(s *scope) {
	if uri := withoutFragment(s.uri); x.byURI[uri] == nil {
		x.byURI[uri] = s
	}
}

var (
	dataKeys = []string{"example", "examples", "default", "const", "enum"}
	// The members of these have names that an author chose, so none is a keyword.
	namingKeys = []string{"properties", "patternProperties", "schemas", "definitions", "$defs", "responses", "parameters", "requestBodies"}
)

// A fileWalk adds one file to an index.
type fileWalk struct {
	*index
	name    string
	aliased map[node]bool
}

// visit indexes n, which is the value of key. data is true within an example or an extension.
func (w *fileWalk) visit(n node, key string, in *scope, data bool) {
	if n.Anchor != "" {
		if w.aliased[n] {
			return
		}
		w.aliased[n], data = true, false // Authors keep what they share under an extension.
	}
	n.setFile(w.name)
	if n.is(yaml.SequenceNode) {
		for _, item := range n.Content {
			w.visit(node{item}, "", in, data)
		}
	}
	named := slices.Contains(namingKeys, key)
	if n.isObject() && !data && !named {
		in = w.identify(n, in)
	}
	for key, child := range n.members() {
		switch {
		case (key == "$ref" || key == "$dynamicRef") && child.text() != "":
			w.scopes[child] = in
			if !data {
				w.refs = append(w.refs, child)
			}
		case named:
			key = ""
		case key == "discriminator":
			w.scopes[child] = in
			if !data {
				w.discriminators = append(w.discriminators, child)
			}
		case !data && key == "security":
			w.scopes[child], w.requirements = in, append(w.requirements, child)
		case !data && (key == "securitySchemes" || key == "securityDefinitions"):
			w.schemes = append(w.schemes, child)
		case !data && (key == "schemas" || key == "definitions" || key == "$defs"):
			w.components = append(w.components, child)
		}
		w.visit(child, key, in, data || slices.Contains(dataKeys, key) || strings.HasPrefix(key, "x-"))
	}
}

// identify records the identifiers of an object, and returns the scope of its members.
func (w *fileWalk) identify(n node, in *scope) *scope {
	id := n.get("$id").text()
	if id != "" {
		own := &scope{root: n, uri: in.uri, dir: in.dir, anchors: map[string]node{}, file: cmp.Or(in.file, in)}
		if n == in.root {
			own = in
		}
		if own.rename(id) {
			in = own
			w.register(own)
		}
	}
	_, fragment, _ := strings.Cut(id, "#") // Older drafts of JSON Schema write an anchor so.
	dynamic := n.get("$dynamicAnchor").text()
	for _, anchor := range []string{n.get("$anchor").text(), dynamic, fragment} {
		if anchor != "" && !in.anchors[anchor].exists() {
			in.anchors[anchor] = n
		}
	}
	if dynamic != "" {
		w.dynamicAnchors[dynamic]++
	}
	return in
}
