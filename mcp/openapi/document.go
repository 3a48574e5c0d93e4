package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	v2 "github.com/pb33f/libopenapi/datamodel/low/v2"
)

// A document is a parsed OpenAPI or Swagger file, with the files that it refers to.
type document struct {
	*resolver
	root    node
	swagger *v2.Swagger // Nil for OpenAPI 3.
}

func parseDocument(source []byte, documentURL string, files fs.FS) (*document, error) {
	root, err := parseFile("", source)
	if err != nil {
		return nil, fmt.Errorf("not an OpenAPI document: %w", err)
	}
	d := &document{resolver: newResolver(root, source, documentURL, files), root: root}
	openapi, swagger := root.get("openapi"), root.get("swagger")
	switch {
	case strings.HasPrefix(openapi.text()+".", "3."):
	case swagger.text() == "2.0" || swagger.text() == "2":
		d.swagger = model[v2.Swagger](root)
	case openapi.exists():
		return nil, openapi.errorf(`"openapi" is %.20q; versions 3.x and Swagger 2.0 are supported`, openapi.text())
	case swagger.exists():
		return nil, swagger.errorf(`"swagger" is %.20q; version 2.0 and OpenAPI 3.x are supported`, swagger.text())
	default:
		return nil, errors.New(`not an OpenAPI document: it has no "openapi" or "swagger" key at the top`)
	}
	_ = d.inline(root, "info") // No call needs it.
	err = d.inline(root, "paths", "servers", "components", "securityDefinitions")
	if err := cmp.Or(err, d.inline(root.get("components"), "securitySchemes")); err != nil {
		return nil, err
	}
	if paths := root.get("paths"); paths.exists() && !paths.isObject() {
		return nil, paths.errorf(`"paths" must be an object`)
	}
	return d, nil
}

// atLeast reports whether the document is of an OpenAPI version, such as "3.1", or a later one.
func (d *document) atLeast(version string) bool { return d.root.get("openapi").text() >= version }

// securitySchemes returns the schemes of every file, and those that a requirement names by URI,
// as OpenAPI 3.2 allows. One that cannot be read is an error, since any argument might set its key.
func (d *document) securitySchemes() (schemes []node, err error) {
	named := map[string]bool{}
	// A reference may lead to these two within an extension, which the index leaves out.
	for _, written := range append([]node{d.root.get("securityDefinitions"), d.root.get("components").get("securitySchemes")}, d.schemes...) {
		section, err := d.resolve(written)
		if err != nil {
			return nil, err
		}
		for name, scheme := range section.members() {
			named[name], schemes = true, append(schemes, scheme)
		}
	}
	for _, list := range d.requirements {
		for _, requirement := range list.list() {
			for name := range requirement.members() {
				if named[name] {
					continue
				}
				if scheme, err := d.find(reference{d.scopes[list], name}); err == nil {
					schemes = append(schemes, scheme)
				} else if d.atLeast("3.2") && namesFile(name) {
					return nil, requirement.errorf("%q %w", name, err)
				}
			}
		}
	}
	for i := 0; i < len(schemes) && err == nil; i++ {
		schemes[i], err = d.resolve(schemes[i])
	}
	return distinct(schemes), err
}
