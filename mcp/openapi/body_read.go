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
	chosen, how := r.choose(offered)
	if err := r.readContent(chosen, how, written); err != nil {
		return err
	}
	for _, other := range offered {
		if how < asMultipart && r.body.twin == nil && r.encodingOf(other) == asMultipart && !r.carries(r.fileKeys(other)) {
			r.addTwin(other)
		}
	}
	return nil
}

// readContent reads one form of the Request Body Object that is written.
func (r *bodyReader) readContent(chosen content, how encoding, written node) error {
	s, m := r.schemas.load(chosen.schema), model[v3.RequestBody](written)
	r.body = body{encoding: how, media: chosen.media, required: m.Required.Value}
	if how == asJSON && strings.Contains(chosen.media, "*") {
		r.body.media = jsonMedia
	}
	if how > asMultipart && strings.HasPrefix(mediaType(chosen.media), "multipart/") {
		return written.errorf("the %s body is not described as an object, so its parts are unknown", chosen.media)
	}
	formats, err := r.doc.fieldFormats(chosen, how)
	if err != nil {
		return err
	}
	if how == asJSON {
		r.body.subjects = distinct(slices.DeleteFunc(r.schemas.requiredKeys(s), func(key string) bool { return !isAmong(jsonCredentials, key) }))
	}
	r.readOthers(s)
	if how <= asMultipart && s.hasFields() || how == asMultipart && len(r.fileKeys(chosen)) > 0 {
		r.body.open = r.body.others != nil
		r.readFields(s, formats)
		r.readFieldRules(s)
	} else {
		r.readWhole(s, prose(m.Description), formats)
	}
	return s.err
}

func (s *schema) hasFields() bool { return s.types&^typeNull == typeObject && len(s.properties) > 0 }

// readWhole makes the one argument of a body that has no fields to list.
func (r *bodyReader) readWhole(s *schema, description string, formats map[string]format) {
	a := &argument{key: "body", in: inBody, required: r.body.required, description: description, schema: s, fields: formats}
	switch r.body.encoding {
	case asBytes:
		a.binary, a.schema = true, base64Schema(s)
	case asText:
		if s.types != typeString || s.binary {
			a.takeText("The body", r.body.media)
		}
	case asJSON:
		a.schema = r.schemas.without(s, r.reserves)
	case asForm, asMultipart:
		a.schema = r.schemas.formSchema(s, inField, r.credentials)
		a.schema.others = r.body.others
	}
	r.body.others, r.arguments = nil, append(r.arguments, a)
	if r.body.encoding > asMultipart {
		return
	}
	// A credential that the schema has lost is an argument of its own, so that Fix can set it.
	for _, one := range r.schemas.alternatives(s) {
		for _, p := range one.properties {
			if r.reserves(p.key) && r.arguments.parameter(inField, p.key) == nil {
				r.arguments = append(r.arguments, &argument{key: p.key, in: inField, hidden: true, schema: &schema{}})
			}
		}
	}
}

// reserves reports whether a field of the body is one that only the author may set.
func (r *bodyReader) reserves(key string) bool {
	if r.body.encoding == asJSON {
		return r.credentials.inJSON(key, r.body.subjects)
	}
	return r.credentials.has(inField, key)
}

// takeText makes an argument a string that the caller writes in a media type.
func (a *argument) takeText(subject, media string) {
	a.description = strings.TrimSpace(cmp.Or(a.description, a.schema.description) + " " + subject + " as " + media + " text.")
	a.schema = &schema{types: typeString, note: a.schema.note, ofSubtype: a.schema.ofSubtype}
}

// readOthers reads the schema of the fields that the document does not name.
func (r *bodyReader) readOthers(s *schema) {
	r.body.others = s.others
	if s.others == nil && slices.ContainsFunc(r.schemas.alternatives(s), func(one *schema) bool { return one.unknown }) {
		r.body.others = &schema{}
	}
	if r.body.encoding == asMultipart && s.others != nil {
		if u := r.upload(s.others, ""); u.certain() {
			r.body.others, r.body.othersAreFiles = u.schema, true
		}
	}
}

// readFields makes an argument of each property of an object body.
func (r *bodyReader) readFields(s *schema, formats map[string]format) {
	required := map[string]bool{}
	for _, key := range s.required {
		required[key] = true
	}
	for _, p := range r.fieldsOf(s) {
		field := r.schemas.load(p.schema)
		a := &argument{
			key: p.key, in: inField, schema: field, format: cmp.Or(formats[p.key], format{style: fieldStyle}),
			hidden: field.readOnly || r.reserves(p.key), required: !field.readOnly && required[p.key],
		}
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
	essential := map[*schema]bool{}
	for _, alternative := range slices.Concat(s.choices...) {
		s.err = cmp.Or(s.err, r.schemas.load(alternative).err)
		essential[alternative] = !alternative.dispensable
	}
	variants, seen, required := map[string][]*schema{}, map[property]bool{}, slices.Clone(s.required)
	for _, alternative := range r.schemas.alternatives(s)[1:] {
		required = append(required, alternative.required...)
		for _, p := range alternative.properties {
			if i, listed := index[p.key]; seen[p] || listed && i < len(s.properties) {
				continue
			}
			if seen[p] = true; !essential[alternative] {
				p.schema = r.schemas.dispensable(p.schema)
			}
			add(p)
			if variants[p.key] = append(variants[p.key], p.schema); len(variants[p.key]) > 1 {
				fields[index[p.key]].schema = &schema{choices: [][]*schema{variants[p.key]}}
			}
		}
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
	fields := r.arguments.fieldsByKey()
	for i, choice := range s.choices {
		rule := fieldRule{exactlyOne: slices.Contains(s.exclusive, i)}
		for _, alternative := range choice {
			var set []*argument
			for _, key := range r.schemas.load(alternative).required {
				if a := fields[key]; a != nil && !a.required {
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
			multipart = multipart || r.upload(a.schema, "").certain()
		}
	}
	if multipart {
		form.encoding, form.media = asMultipart, multipartMedia
	}
	if fields != nil {
		r.body = form
	}
	for _, a := range fields {
		r.addField(a)
	}
}

func (r *bodyReader) addField(a *argument) {
	r.arguments = append(r.arguments, a)
	if a.required {
		r.body.needed = append(r.body.needed, a)
	}
	if r.body.encoding != asMultipart {
		return
	}
	s := r.schemas.load(a.schema)
	if u := r.upload(s, a.media); u.file {
		r.arguments = append(r.arguments, u.apply(a))
		return
	}
	if s.items != nil {
		s = r.schemas.load(s.items)
	}
	// A string that is said to hold JSON is sent as it is, and not quoted again.
	if a.media == "" && !isJSON(s.media) {
		a.media = s.media
	}
	switch {
	case a.media == "":
	case s.types != 0 && s.types&typeObject == 0:
		a.media = chooseMedia(a.media, nil, textMedia)
	default:
		if a.media = chooseMedia(a.media, nil, jsonMedia); strings.HasSuffix(mediaType(a.media), "xml") && s == a.schema && s.types != 0 {
			a.takeText("The value", a.media)
		}
	}
}
