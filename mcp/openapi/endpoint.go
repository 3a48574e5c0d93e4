package openapi

import (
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
}

var (
	readingMethods = []string{"GET", "HEAD", "OPTIONS", "QUERY"}
	methods        = slices.Concat(readingMethods, []string{"POST", "PUT", "PATCH", "DELETE", "TRACE"})
)

func reads(method string) bool { return slices.Contains(readingMethods, method) }

// endpoints lists the operations, and the paths that cannot be read.
func (d *document) endpoints() (all []*endpoint, unreadable []Skip) {
	seen := map[string]bool{}
	for path, written := range d.root.get("paths").members() {
		if strings.HasPrefix(path, "x-") {
			continue
		}
		item, err := d.resolve(written)
		if err == nil && item.exists() && !item.isObject() {
			err = item.errorf("a path must be an object")
		}
		if err != nil {
			unreadable = append(unreadable, Skip{Path: path, Err: err})
			continue
		}
		for _, holder := range slices.Compact([]node{written, item}) { // Operations may stand beside a $ref.
			for key, operation := range holder.members() {
				method := strings.ToUpper(key)
				switch {
				case !slices.Contains(methods, method):
				case seen[method+" "+path]:
					unreadable = append(unreadable, Skip{Path: path, Err: operation.errorf("%s is defined twice", method)})
				default:
					seen[method+" "+path] = true
					m := model[v3.Operation](operation) // Swagger has the same fields.
					all = append(all, &endpoint{
						id: text(m.OperationId), method: method, path: path, tags: texts(m.Tags),
						summary: prose(m.Summary), description: prose(m.Description), deprecated: m.Deprecated.Value,
						item: item, operation: operation,
					})
				}
			}
		}
	}
	return all, unreadable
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
