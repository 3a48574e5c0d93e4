package openapi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pb33f/libopenapi/datamodel/low"
	v2 "github.com/pb33f/libopenapi/datamodel/low/v2"
	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// An endpoint is an operation that has been found, but not yet read.
type endpoint struct {
	id, name, method, path string
	tags                   []string
	summary, description   string
	deprecated             bool
	item, operation        node
	err                    error // Why it cannot be served, if that is known before it is read.
}

var (
	readingMethods = []string{"GET", "HEAD", "OPTIONS", "QUERY"}
	methods        = slices.Concat(readingMethods, []string{"POST", "PUT", "PATCH", "DELETE", "TRACE", "CONNECT"})
)

func reads(method string) bool { return slices.Contains(readingMethods, method) }

// endpoints lists the operations, and the paths that cannot be read.
func (d *document) endpoints() (all []*endpoint, unreadable []Skip) {
	seen := map[string]bool{}
	for path, written := range d.root.get("paths").members() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.pathItem(written)
		if err != nil {
			unreadable = append(unreadable, Skip{Path: path, Err: err})
			continue
		}
		for _, e := range d.endpointsOf(path, item) {
			if seen[e.method+" "+path] {
				unreadable = append(unreadable, Skip{Path: path, Err: item.errorf("%s is defined twice", e.method)})
			} else {
				seen[e.method+" "+path] = true
				all = append(all, e)
			}
		}
	}
	return all, unreadable
}

// pathItem returns the members of a path, followed by those of the paths that it refers to.
func (d *document) pathItem(written node) (node, error) {
	last, err := d.resolve(written)
	if err != nil {
		return node{}, err
	}
	if last.exists() && !last.isObject() {
		return node{}, last.errorf("a path must be an object")
	}
	merged := *written.Node
	for n := written; n != last; {
		n, _ = d.target(n.get("$ref")) // It has been followed above.
		merged.Content = slices.Concat(merged.Content, n.Content)
	}
	item := node{&merged}
	return item, d.inline(item, "additionalOperations")
}

func (d *document) endpointsOf(path string, item node) (list []*endpoint) {
	for key, member := range item.members() {
		method := strings.ToUpper(key)
		switch {
		case key == "additionalOperations" && member.exists() && !member.isObject():
			e := d.endpoint(key, path, item, member)
			e.err = member.errorf("%q must be an object", key)
			list = append(list, e)
		case key == "additionalOperations":
			for method, operation := range member.members() { // These are sent as they are written.
				list = append(list, d.endpoint(method, path, item, operation))
			}
		case slices.Contains(methods, method):
			list = append(list, d.endpoint(method, path, item, member))
		case !strings.HasPrefix(method, "X-") && (member.get("responses").exists() || member.get("operationId").exists()):
			e := d.endpoint(method, path, item, member)
			e.err = member.errorf("%q is not a field of a path; put other methods in additionalOperations", key)
			list = append(list, e)
		}
	}
	return list
}

func (d *document) endpoint(method, path string, item, written node) *endpoint {
	operation, err := d.resolve(written)
	switch upper := strings.ToUpper(method); {
	case err != nil:
	case !operation.isObject():
		err = operation.errorf("an operation must be an object")
	case !httpToken.MatchString(method):
		err = operation.errorf("%q cannot be the name of a method", method)
	case upper == "TRACE" || upper == "TRACK":
		err = fmt.Errorf("%s is not served, since its response would show the API's credentials", method)
	case upper == "CONNECT":
		err = fmt.Errorf("%s is not served, since it opens a tunnel", method)
	default:
		err = cmp.Or(d.inline(operation, "parameters", "servers"), d.inline(item, "parameters", "servers"))
		_ = d.inline(operation, "responses") // A call does not need them.
	}
	m := model[v3.Operation](operation) // Swagger has the same fields.
	e := &endpoint{
		id: text(m.OperationId), method: method, path: path, tags: texts(m.Tags),
		summary: prose(m.Summary), description: prose(m.Description), deprecated: m.Deprecated.Value,
		item: item, operation: operation, err: err,
	}
	if e.summary+e.description == "" {
		e.summary, e.description = strings.TrimSpace(item.get("summary").text()), strings.TrimSpace(item.get("description").text())
	}
	return e
}

// swaggerLists returns the media types and schemes of a Swagger operation. Its own
// replace the document's.
func (d *document) swaggerLists(e *endpoint) (consumes, produces, schemes []string) {
	if d.swagger == nil {
		return nil, nil, nil
	}
	own := model[v2.Operation](e.operation)
	either := func(own, shared low.NodeReference[[]low.ValueReference[string]]) []string {
		if own.ValueNode == nil {
			return texts(shared)
		}
		return texts(own)
	}
	return either(own.Consumes, d.swagger.Consumes), either(own.Produces, d.swagger.Produces), either(own.Schemes, d.swagger.Schemes)
}

// successes returns the 2xx responses of an operation, or else its default one.
func (e *endpoint) successes() []node {
	var list []node
	responses := e.operation.get("responses")
	for status, response := range responses.members() {
		if strings.HasPrefix(status, "2") {
			list = append(list, response)
		}
	}
	if list == nil && responses.get("default").exists() {
		list = append(list, responses.get("default"))
	}
	return list
}

// accept returns the Accept header of an operation. It asks for JSON if that is offered.
func (d *document) accept(e *endpoint) string {
	_, offered, _ := d.swaggerLists(e)
	for _, response := range e.successes() {
		response, _ = d.resolve(response) // A call does not need the response's description.
		for media := range response.get("content").members() {
			if !slices.Contains(offered, media) {
				offered = append(offered, media)
			}
		}
	}
	if slices.ContainsFunc(offered, isJSON) {
		return slices.MinFunc(offered, func(a, b string) int { return jsonRank(a) - jsonRank(b) })
	}
	return strings.Join(offered, ", ")
}
