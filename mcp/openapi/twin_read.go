package openapi

import "slices"

// addTwin adds the files of a multipart body to the arguments, and the fields that only it has.
// A twin that cannot be read is left out, since calls without a file do not need it.
func (r *bodyReader) addTwin(one content) {
	multi := bodyReader{doc: r.doc, schemas: r.schemas, credentials: r.credentials}
	if multi.readContent(one, asMultipart, node{}) != nil {
		return
	}
	r.body.twin = new(multi.body)
	r.body.twin.others = nil
	fields := r.arguments.fieldsByKey()
	for _, part := range multi.arguments {
		if part.in == inName {
			part.partOnly, r.arguments = true, append(r.arguments, part)
			continue
		}
		a := fields[part.key]
		if a == nil || !r.share(a, part) {
			own := *part
			own.required, own.partOnly = false, true
			if a != nil && !a.hidden {
				own.rival = a
			}
			own.schema = r.schemas.dispensable(part.schema)
			if a == nil && r.body.open && !part.binary && !part.hidden { // The first form takes it too.
				own.partOnly, own.format = false, format{style: fieldStyle}
				own.schema = &schema{choices: [][]*schema{{own.schema, r.body.others}}}
			}
			a, r.arguments = &own, append(r.arguments, &own)
		}
		a.part = part
	}
}

// share reports whether a field means the same in both forms, so that one argument serves.
func (r *bodyReader) share(a, part *argument) bool {
	if a.hidden || part.hidden {
		return part.hidden
	}
	if u := r.upload(a.schema, ""); u.declared && u.certain() && part.filename != nil {
		a.binary, a.schema = part.binary, part.schema // The schema is only repeated: text cannot hold bytes.
		return true
	}
	first, second := r.schemas.load(a.schema), r.schemas.load(part.schema)
	isNew := func(v value) bool {
		return !slices.ContainsFunc(first.enum, func(known value) bool { return slices.Equal(known, v) })
	}
	differsAsList := first.types != 0 && second.types != 0 && (first.types^second.types)&typeArray != 0
	return !part.binary && !differsAsList && (first.enum == nil || !slices.ContainsFunc(second.enum, isNew))
}
