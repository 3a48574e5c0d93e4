package openapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// inputSchema returns the schema of the arguments that a caller may set.
func inputSchema(r *route, schemas *schemaReader) *schema {
	root := &schema{types: typeObject, closed: true, others: r.body.others}
	if twin := r.body.twin; twin != nil {
		root.description = r.body.describeRules("Without a file, the body") + twin.describeRules("With a file, the body")
	} else {
		root.description = r.body.describeRules("The body")
	}
	alwaysHasBody := r.body.required || r.arguments.find(func(a *argument) bool { return a.in == inField && a.fixed != nil && !a.partOnly }) != nil
	for _, a := range r.arguments {
		if a.hidden {
			continue
		}
		s := *schemas.load(a.schema)
		s.readOnly = false // A parameter may share its schema with a read-only field.
		s.description = cmp.Or(a.description, s.description)
		usage, required := r.body.usage(a)
		s.note = joinSentences(s.note, usage)
		if a.binary {
			s.description = strings.TrimSpace(s.description + " Encoded as base64.")
		}
		if required && a.in == inField && !alwaysHasBody {
			s.description = strings.TrimSpace(s.description + " Required if any field of the body is given.")
		} else if required {
			root.required = append(root.required, a.name)
		}
		root.properties = append(root.properties, property{a.name, &s})
	}
	return root
}

// outputSchema returns the schema of an operation's successful responses, or nil
// unless every one of them is JSON with a schema.
func outputSchema(e *endpoint, doc *document, schemas *schemaReader) (*schema, error) {
	var found []*schema
	_, produces, _ := doc.swaggerLists(e)
	for _, response := range e.successes() {
		response, err := doc.resolve(response)
		if err != nil {
			return nil, err
		}
		offered := schemas.contents(response, produces)
		if len(offered) == 0 || e.method == http.MethodHead {
			return nil, nil
		}
		best := slices.MinFunc(offered, func(a, b content) int { return jsonRank(a.media) - jsonRank(b.media) })
		s := schemas.load(best.schema)
		if !isJSON(best.media) || s.binary || s.types == 0 && s.choices == nil {
			return nil, s.err
		}
		if !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return found[0], nil
	}
	return &schema{choices: [][]*schema{found}}, nil
}
