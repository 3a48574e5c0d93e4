package openapi

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"path"
)

// A resolver follows references, within a document and to the files of its folder.
type resolver struct {
	index
	source  []byte
	entry   *scope
	base    *url.URL // Where the document is, whatever its $self says.
	folder  folder
	files   map[string]openedFile
	targets map[reference]node
	keys    map[node]map[string]node // Of the objects that pointers have led through.
	hops    int                      // The references within the pointers that are being followed.
}

type openedFile struct {
	scope *scope
	err   error
}

type reference struct {
	in   *scope
	text string
}

func newResolver(root node, source []byte, documentURL string, files fs.FS) *resolver {
	r := &resolver{
		index:  index{scopes: map[node]*scope{}, byURI: map[string]*scope{}, dynamicAnchors: map[string]int{}},
		source: source, base: &url.URL{Scheme: "file", Path: "/"}, folder: folder{fsys: files},
		files: map[string]openedFile{}, targets: map[reference]node{}, keys: map[node]map[string]node{},
	}
	if u, err := url.Parse(documentURL); err == nil && isWeb(u) { // newServers reports any other.
		r.base = &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	}
	r.entry = r.add("", root)
	if isWeb(r.base) {
		r.byURI[r.base.String()] = r.entry
	}
	if files != nil {
		r.openAll()
	}
	return r
}

func (r *resolver) add(name string, root node) *scope {
	s := &scope{root: root, uri: r.base.ResolveReference(&url.URL{Path: name}), dir: path.Dir(name), anchors: map[string]node{}}
	if s.rename(root.get("$self").text()) {
		r.register(s)
	}
	walk := fileWalk{&r.index, name, map[node]bool{}}
	walk.visit(root, "", s, false)
	return s
}

// openAll reads every file that references lead to. Any of them may hold an $id or a
// subtype, and what is found must not depend on which operations are chosen.
func (r *resolver) openAll() {
	open := func(ref string, in ...*scope) {
		u, err := url.Parse(ref)
		for i := 0; err == nil && i < len(in); i++ {
			if s, _ := r.scopeOf(in[i], u); s != nil { // An operation that needs it reports the error.
				return
			}
		}
	}
	for refs, discriminators := 0, 0; refs < len(r.refs) || discriminators < len(r.discriminators); {
		for ; refs < len(r.refs); refs++ {
			open(r.refs[refs].text(), r.scopes[r.refs[refs]])
		}
		for ; discriminators < len(r.discriminators); discriminators++ {
			d := r.discriminators[discriminators]
			for _, target := range d.get("mapping").members() {
				open(target.text(), r.scopes[d], r.entry)
			}
			open(d.get("defaultMapping").text(), r.scopes[d], r.entry)
		}
	}
}

func (r *resolver) open(name string) (*scope, error) {
	source, err := r.folder.read(name)
	if err != nil {
		return nil, err
	}
	if path.Dir(name) == "." && bytes.Equal(source, r.source) { // A file refers back to the document.
		return r.entry, nil
	}
	root, err := parseFile(name, source)
	if err != nil {
		return nil, err
	}
	return r.add(name, root), nil
}

// scopeOf returns the file or schema that a reference names before its fragment.
func (r *resolver) scopeOf(in *scope, ref *url.URL) (*scope, error) {
	if withoutFragment(ref) == "" {
		return in, nil
	}
	if s := r.byURI[withoutFragment(in.uri.ResolveReference(ref))]; s != nil {
		return s, nil
	}
	name := in.fileName(ref)
	switch {
	case name == "":
		return nil, errors.New("is outside the document's folder, and is not fetched")
	case r.folder.fsys == nil:
		return nil, errors.New("is in another file, which is not fetched; load the document from its folder")
	}
	file, ok := r.files[name]
	if !ok {
		if file.scope, file.err = r.open(name); file.err != nil {
			file.err = fmt.Errorf("needs the file %q: %w", name, file.err)
		}
		r.files[name] = file
	}
	return file.scope, file.err
}
