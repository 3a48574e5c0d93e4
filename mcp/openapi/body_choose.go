package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// choose returns the form in which to send a body.
func (r *bodyReader) choose(offered []content) (chosen content, how encoding) {
	chosen = slices.MinFunc(offered, func(a, b content) int {
		return cmp.Or(cmp.Compare(r.encodingOf(a), r.encodingOf(b)), cmp.Compare(jsonRank(a.media), jsonRank(b.media)))
	})
	how = r.encodingOf(chosen)
	if how == asBytes {
		chosen.media = r.mediaOfBytes(offered)
	}
	return chosen, how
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
func (r *bodyReader) carries(files []string) bool {
	fields := r.arguments.fieldsByKey()
	return !slices.ContainsFunc(files, func(key string) bool { return fields[key] == nil || !r.upload(fields[key].schema, "").encoded })
}
