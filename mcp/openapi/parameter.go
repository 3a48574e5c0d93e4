package openapi

import (
	"cmp"
	"slices"

	v2 "github.com/pb33f/libopenapi/datamodel/low/v2"
	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// A parameter is an operation's parameter, from either version of the format.
type parameter struct {
	node
	name, in, description string
	required              bool
	styling               styling
}

// parameters returns an operation's own parameters, and then those of its path.
func (d *document) parameters(e *endpoint) ([]parameter, error) {
	var parameters []parameter
	for _, written := range slices.Concat(e.operation.get("parameters").list(), e.item.get("parameters").list()) {
		p, err := d.parameter(written)
		if err != nil {
			return nil, err
		}
		if !slices.Contains([]string{"path", "query", "querystring", "header", "cookie", "body", "formData"}, p.in) {
			return nil, p.errorf("parameter %q is in %q, which is not supported", p.name, p.in)
		}
		if p.name == "" && p.in != "body" {
			return nil, p.errorf("a parameter has no name")
		}
		parameters = append(parameters, p)
	}
	return parameters, nil
}

func (d *document) parameter(written node) (parameter, error) {
	n, err := d.resolve(written)
	if d.swagger != nil {
		m := model[v2.Parameter](n)
		how := styling{collectionFormat: cmp.Or(text(m.CollectionFormat), "csv")}
		for items := n.get("items"); items.get("type").text() == "array" && len(how.nested) < maxDepth; items = items.get("items") {
			how.nested += cmp.Or(delimiters[items.get("collectionFormat").text()], ",")
		}
		return parameter{n, text(m.Name), text(m.In), prose(m.Description), m.Required.Value, how}, err
	}
	m := model[v3.Parameter](n)
	how := styling{style: text(m.Style), explode: m.Explode, allowReserved: m.AllowReserved.Value}
	return parameter{n, text(m.Name), text(m.In), prose(m.Description), m.Required.Value, how}, err
}

// argument returns the parameter's argument, which is hidden if it would set a credential.
func (p parameter) argument(in location, schemas *schemaReader, reserved credentials) *argument {
	a := &argument{key: p.name, in: in, required: in == inPath || p.required, description: p.description}
	a.style, a.hidden = p.styling.in(in), reserved.has(in, a.key)
	a.schema = schemas.at(cmp.Or(p.get("schema"), p.node)) // In Swagger, a parameter is its own schema.
	for media, written := range p.get("content").members() {
		a.media, a.schema, a.style.whole = media, schemas.content(media, written).schema, true
	}
	return a
}
