package openapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pb33f/libopenapi/datamodel"
	v2 "github.com/pb33f/libopenapi/datamodel/low/v2"
	"github.com/pb33f/libopenapi/index"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A document is a parsed OpenAPI or Swagger file.
type document struct {
	root    node
	swagger *v2.Swagger     // Nil for OpenAPI 3.
	targets map[string]node // By reference.
}

var errNoVersion = errors.New(`it has no "openapi" or "swagger" key at the top`)

func parseDocument(source []byte) (*document, error) {
	source, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), source)
	if err != nil {
		return nil, err
	}
	info, err := datamodel.ExtractSpecInfo(source)
	if info == nil || info.RootNode == nil || len(info.RootNode.Content) == 0 {
		return nil, fmt.Errorf("not an OpenAPI document: %w", syntaxError(source, err))
	}
	d := &document{root: node{info.RootNode.Content[0]}, targets: map[string]node{}}
	expandAliases(d.root.Node)
	openapi, swagger, paths := d.root.get("openapi"), d.root.get("swagger"), d.root.get("paths")
	switch {
	case strings.HasPrefix(openapi.text()+".", "3."):
	case swagger.text() == "2.0" || swagger.text() == "2":
		d.swagger = model[v2.Swagger](d.root)
	case openapi.exists():
		return nil, openapi.errorf(`"openapi" is %.20q; versions 3.x and Swagger 2.0 are supported`, openapi.text())
	case swagger.exists():
		return nil, swagger.errorf(`"swagger" is %.20q; version 2.0 and OpenAPI 3.x are supported`, swagger.text())
	default:
		return nil, fmt.Errorf("not an OpenAPI document: %w", errNoVersion)
	}
	if paths.exists() && !paths.isObject() {
		return nil, paths.errorf(`"paths" must be an object`)
	}
	return d, nil
}

// syntaxError improves on the parser's error, which has no line for JSON.
func syntaxError(source []byte, err error) error {
	trimmed := bytes.TrimSpace(source)
	switch {
	case len(trimmed) == 0 || err == nil || errors.Is(err, datamodel.ErrUnsupportedSpecType):
		return errors.New("the file is empty")
	case trimmed[0] == '<':
		return errors.New("the file is HTML or XML, not JSON or YAML")
	case !utf8.Valid(source):
		line := slices.IndexFunc(bytes.Split(source, []byte("\n")), func(line []byte) bool { return !utf8.Valid(line) })
		return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8 text", line+1)
	case trimmed[0] == '{':
		if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(source, new(struct{}))); ok {
			return fmt.Errorf("line %d: %w", 1+bytes.Count(source[:max(0, bad.Offset-1)], []byte("\n")), bad)
		}
	}
	if strings.Contains(err.Error(), "into map[string]") { // It is a list, or plain text.
		return errNoVersion
	}
	return fmt.Errorf("%.500v", err) //nolint:errorlint // Its length is bounded.
}

// target returns what the value of a $ref points to.
func (d *document) target(ref node) (node, error) {
	if n, ok := d.targets[ref.text()]; ok {
		return n, nil
	}
	if !strings.HasPrefix(ref.text(), "#") {
		return node{}, ref.errorf("$ref %q is outside the document, and is not fetched; bundle the files into one", ref.text())
	}
	var n node
	// The library would run anything but a JSON pointer as a JSONPath query.
	if strings.HasPrefix(ref.text(), "#/") {
		if found := index.FindComponent(context.Background(), d.root.Node, ref.text(), "", nil); found != nil {
			n = node{found.Node}
		}
	}
	if !n.exists() || n == d.root {
		return node{}, ref.errorf("$ref %q points to nothing", ref.text())
	}
	d.targets[ref.text()] = n
	return n, nil
}

// resolve follows references until it comes to an object that is not one.
func (d *document) resolve(n node) (node, error) {
	for hops := 0; n.get("$ref").exists(); hops++ {
		if hops == 64 {
			return node{}, n.errorf("$ref %q leads back to itself", n.get("$ref").text())
		}
		var err error
		if n, err = d.target(n.get("$ref")); err != nil {
			return node{}, err
		}
	}
	return n, nil
}
