package openapi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// A bodyReader reads the body of one operation, and makes the arguments that fill it.
type bodyReader struct {
	doc         *document
	schemas     *schemaReader
	credentials credentials

	body      body
	arguments arguments
}

func (r *bodyReader) read(e *endpoint, parameters []parameter) error {
	written, err := r.doc.resolve(e.operation.get("requestBody"))
	if err != nil {
		return err
	}
	consumes, _, _ := r.doc.swaggerLists(e)
	if i := slices.IndexFunc(parameters, func(p parameter) bool { return p.in == "body" }); i >= 0 {
		written = parameters[i].node
	}
	offered := r.schemas.contents(written, consumes)
	if len(offered) == 0 {
		r.readFormParameters(parameters, consumes)
		return nil
	}
	chosen := slices.MinFunc(offered, func(a, b content) int {
		return cmp.Or(cmp.Compare(r.encodingOf(a), r.encodingOf(b)), cmp.Compare(jsonRank(a.media), jsonRank(b.media)))
	})
	s, m := r.schemas.load(chosen.schema), model[v3.RequestBody](written)
	r.body = body{encoding: r.encodingOf(chosen), media: chosen.media, required: m.Required.Value}
	if r.body.encoding == asJSON && strings.Contains(chosen.media, "*") {
		r.body.media = "application/json"
	}
	if r.body.encoding > asMultipart && strings.HasPrefix(mediaType(chosen.media), "multipart/") {
		return written.errorf("the %s body is not described as an object, so its parts are unknown", chosen.media)
	}
	if r.body.encoding <= asMultipart && s.types&^typeNull == typeObject && len(s.properties) > 0 {
		r.readFields(s, chosen.encoding)
		r.readFieldRules(s)
	} else {
		r.arguments = append(r.arguments, wholeBody(s, prose(m.Description), r.body))
	}
	return s.err
}

func (r *bodyReader) encodingOf(one content) encoding {
	media, s := mediaType(one.media), r.schemas.load(one.schema)
	mayBeObject := s.types == 0 || s.types&typeObject != 0
	switch {
	case isJSON(media) && s.binary:
		return asText
	case isJSON(media), (media == "*/*" || media == "application/*") && !s.binary && (s.types&^typeString != 0 || s.choices != nil):
		return asJSON
	case media == formMedia && mayBeObject:
		return asForm
	case strings.HasPrefix(media, "multipart/") && mayBeObject:
		return asMultipart
	case isText(media), s.types == typeString && !s.binary && media != bytesMedia:
		return asText
	}
	return asBytes
}

// wholeBody returns the argument for a body that has no fields to list.
func wholeBody(s *schema, description string, b body) *argument {
	a := &argument{key: "body", in: inBody, required: b.required, description: description, schema: s}
	switch {
	case b.encoding == asBytes:
		a.binary, a.schema = true, base64Schema(s)
	case b.encoding == asText && (s.types != typeString || s.binary):
		a.description = strings.TrimSpace(cmp.Or(description, s.description) + " The body as " + b.media + " text.")
		a.schema = &schema{types: typeString}
	case b.encoding != asJSON && b.encoding != asText && s.types == 0:
		object := *s
		object.types, a.schema = typeObject, &object
	}
	return a
}

func base64Schema(s *schema) *schema {
	return &schema{
		types: typeString, description: s.description,
		keywords: []keyword{{member{"contentEncoding", value(`"base64"`)}, typeString}},
	}
}

// readFields makes an argument of each property of an object body.
func (r *bodyReader) readFields(s *schema, encodings node) {
	r.body.open, r.body.others = s.others != nil, s.others
	for _, p := range r.fieldsOf(s) {
		field := r.schemas.load(p.schema)
		a := &argument{
			key: p.key, in: inField, schema: field, hidden: field.readOnly,
			required: !field.readOnly && slices.Contains(s.required, p.key),
		}
		a.style, a.media = fieldEncoding(encodings.get(p.key))
		r.addField(a)
	}
}

// fieldsOf returns the properties of s, and those that only its alternatives or its
// required list name.
func (r *bodyReader) fieldsOf(s *schema) []property {
	fields := slices.Clone(s.properties)
	index := map[string]int{}
	for i, p := range fields {
		index[p.key] = i
	}
	add := func(p property) {
		if _, ok := index[p.key]; !ok {
			index[p.key], fields = len(fields), append(fields, p)
		}
	}
	variants := map[string][]*schema{}
	for _, alternative := range slices.Concat(s.choices...) {
		s.err = cmp.Or(s.err, r.schemas.load(alternative).err)
		for _, p := range alternative.properties {
			add(p)
			if i := index[p.key]; i >= len(s.properties) && !slices.Contains(variants[p.key], p.schema) {
				if variants[p.key] = append(variants[p.key], p.schema); len(variants[p.key]) > 1 {
					fields[i].schema = &schema{choices: [][]*schema{variants[p.key]}}
				}
			}
		}
	}
	required := slices.Clone(s.required)
	for _, alternative := range slices.Concat(s.choices...) {
		required = append(required, alternative.required...)
	}
	for _, key := range required {
		add(property{key, cmp.Or(s.others, &schema{})})
	}
	return fields
}

// readFieldRules reads the required lists of a body's alternatives, once its fields are arguments.
func (r *bodyReader) readFieldRules(s *schema) {
	for _, k := range s.keywords {
		if k.key == "minProperties" {
			r.body.minFields, _ = strconv.Atoi(string(k.value)) // readKeywords has written it.
		}
	}
	for i, choice := range s.choices {
		rule := fieldRule{exactlyOne: slices.Contains(s.exclusive, i)}
		for _, alternative := range choice {
			var set []*argument
			for _, key := range r.schemas.load(alternative).required {
				if a := r.arguments.parameter(inField, key); a != nil && !a.required {
					set = append(set, a)
				}
			}
			rule.sets = append(rule.sets, set)
		}
		r.body.rules = append(r.body.rules, rule)
	}
}

// readFormParameters reads a body that Swagger gives as formData parameters.
func (r *bodyReader) readFormParameters(parameters []parameter, consumes []string) {
	var fields []*argument
	form := body{encoding: asForm, media: formMedia}
	multipart := slices.Contains(consumes, multipartMedia) && !slices.Contains(consumes, formMedia)
	for _, p := range parameters {
		if p.in == "formData" && !slices.ContainsFunc(fields, func(a *argument) bool { return a.key == p.name }) {
			a := p.argument(inField, r.schemas, r.credentials)
			fields = append(fields, a)
			form.required = form.required || a.required
			multipart = multipart || r.isFile(a.schema)
		}
	}
	if multipart {
		form.encoding, form.media = asMultipart, multipartMedia
	}
	for _, a := range fields {
		r.body = form
		r.addField(a)
	}
}

func (r *bodyReader) isFile(s *schema) bool {
	s = r.schemas.load(s)
	return s.binary || s.items != nil && r.schemas.load(s.items).binary
}

func (r *bodyReader) addField(a *argument) {
	r.arguments = append(r.arguments, a)
	if r.body.encoding == asJSON {
		a.style = formStyle
		return
	}
	// Many servers read a form's fields and the query as one.
	a.hidden = a.hidden || r.credentials.has(inQuery, a.key)
	if r.body.encoding != asMultipart || !r.isFile(a.schema) {
		return
	}
	written := a.schema
	a.binary, a.schema = true, base64Schema(written)
	a.filename = &argument{
		key: a.key + "_filename", in: inName, hidden: a.hidden,
		description: "The name of the file.", schema: &schema{types: typeString},
	}
	if written.items != nil {
		a.schema = &schema{types: typeArray, description: written.description, keywords: written.keywords, items: base64Schema(written.items)}
		a.filename.description = "The names of the files, in the same order."
		a.filename.schema = &schema{types: typeArray, items: a.filename.schema}
	}
	r.arguments = append(r.arguments, a.filename)
}
