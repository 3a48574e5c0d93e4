package openapi

import "slices"

// readQueryString adds the argument of a parameter that is the whole query.
func (rr *routeReader) readQueryString(r *route, parameters []parameter) error {
	i := slices.IndexFunc(parameters, func(p parameter) bool { return location(p.in) == inQueryString })
	if i < 0 {
		return nil
	}
	p := parameters[i]
	for _, other := range parameters {
		if location(other.in) == inQuery || other.in == p.in && other.name != p.name {
			return other.errorf("parameter %q is in the query, but %q is the whole query", other.name, p.name)
		}
	}
	offered := rr.schemas.contents(p.node, nil)
	if !p.get("content").exists() || len(offered) != 1 {
		return p.errorf(`parameter %q is the whole query, so its "content" must have one media type`, p.name)
	}
	a := p.argument(inQueryString, rr.schemas, rr.credentials)
	r.arguments = append(r.arguments, a)
	switch s := rr.schemas.load(a.schema); {
	case s.err != nil:
		return s.err
	case mediaType(a.media) == formMedia && (s.types == 0 || s.types&^typeNull == typeObject):
		var err error
		a.schema = rr.schemas.formSchema(s, inQuery, rr.credentials)
		a.fields, err = rr.doc.fieldFormats(offered[0], asForm)
		return err
	case mediaType(a.media) == formMedia:
		return p.errorf("parameter %q is a form that is not described as an object, so its fields are unknown", p.name)
	case !isJSON(a.media) && s.types != typeString:
		a.takeText("The query", a.media)
	}
	return nil
}

// queryString writes an argument that is the whole query.
func (r *route) queryString(b binding) (string, error) {
	if mediaType(b.media) != formMedia {
		return b.expand(escapeAll)
	}
	fields, err := r.formFields(b, inQuery)
	if err != nil {
		return "", err
	}
	return r.encodeForm(fields)
}
