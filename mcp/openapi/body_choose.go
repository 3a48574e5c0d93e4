package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// choose returns the form in which to send a body. If a multipart one is chosen for the
// sake of its files, fileless is the JSON one for a call that has none, or nil.
func (r *bodyReader) choose(offered []content) (chosen content, how encoding, fileless *content) {
	chosen = slices.MinFunc(offered, func(a, b content) int {
		return cmp.Or(cmp.Compare(r.encodingOf(a), r.encodingOf(b)), cmp.Compare(jsonRank(a.media), jsonRank(b.media)))
	})
	how = r.encodingOf(chosen)
	if how == asBytes {
		chosen.media = r.mediaOfBytes(offered)
	}
	for _, other := range offered {
		if how >= asMultipart || r.encodingOf(other) != asMultipart || r.carries(chosen, r.fileKeys(other)) {
			continue
		}
		if how == asJSON && !isRange(chosen.media) && chosen.schema.hasFields() {
			fileless = new(chosen)
		}
		return other, asMultipart, fileless
	}
	return chosen, how, nil
}

func (r *bodyReader) encodingOf(one content) encoding {
	media, s := mediaType(one.media), r.schemas.load(one.schema)
	mayBeObject := s.types == 0 || s.types&typeObject != 0
	u := r.upload(s, "")
	binary := u.certain() && !u.list
	switch {
	case isJSON(media) && binary:
		return asText
	case isJSON(media), (media == "*/*" || media == "application/*") && !binary && (s.types&^typeString != 0 || s.choices != nil):
		return asJSON
	case media == formMedia && mayBeObject:
		return asForm
	case strings.HasPrefix(media, "multipart/") && mayBeObject:
		return asMultipart
	case isSequence(media) && s.types == typeArray && r.doc.atLeast("3.2"):
		return asSequence
	case isText(media), s.types == typeString && !binary && media != bytesMedia && (!isBinary(media) || isEncoded(s)):
		return asText
	}
	return asBytes
}

// mediaOfBytes lists the types of a body that is offered only as bytes.
func (r *bodyReader) mediaOfBytes(offered []content) string {
	var list []string
	for _, one := range offered {
		if !strings.HasPrefix(mediaType(one.media), "multipart/") {
			list = append(list, narrowMedia(one.media, cmp.Or(r.upload(one.schema, "").media, one.schema.media)))
		}
	}
	return cmp.Or(strings.Join(list, ", "), offered[0].media)
}

// fileKeys returns the fields of a multipart body that are declared as files.
func (r *bodyReader) fileKeys(one content) []string {
	var keys []string
	for _, p := range r.fieldsOf(r.schemas.load(one.schema)) {
		u := r.upload(p.schema, one.written.get("encoding").get(p.key).get("contentType").text())
		if u.declared && !p.schema.readOnly {
			keys = append(keys, p.key)
		}
	}
	return keys
}

// carries reports whether JSON or a form takes each of these files, as encoded text.
func (r *bodyReader) carries(one content, files []string) bool {
	return !slices.ContainsFunc(files, func(key string) bool {
		return !slices.ContainsFunc(r.fieldsOf(one.schema), func(p property) bool { return p.key == key && r.upload(p.schema, "").encoded })
	})
}

// addFileless adds the fields of a JSON body to those of a multipart one, so that each
// call can take the form that holds its fields. A field is required if both require it.
func (r *bodyReader) addFileless(json content) error {
	other := bodyReader{doc: r.doc, schemas: r.schemas, credentials: r.credentials}
	other.body = body{encoding: asJSON, subjects: r.schemas.requiredKeys(json.schema)}
	other.readFields(json.schema, nil)
	r.body.fileless, r.body.rules, r.body.minFields = json.media, nil, 0
	for _, a := range r.arguments {
		twin := other.arguments.parameter(a.in, a.key)
		a.required = a.required && twin != nil && twin.required
		if twin == nil {
			a.only = asMultipart
		} else if a.filename == nil && twin.schema.types != a.schema.types {
			a.schema = &schema{choices: [][]*schema{{twin.schema, a.schema}}}
		}
	}
	for _, a := range other.arguments {
		if r.arguments.parameter(inField, a.key) == nil {
			a.only, a.required = asJSON, false
			a.description = strings.TrimSpace(a.schema.description + " It cannot be sent with a file.")
			r.arguments = append(r.arguments, a)
		}
	}
	return json.schema.err
}
