package openapi

import (
	"cmp"
	"slices"
	"strings"
)

// An upload says whether a field of a multipart body takes files.
type upload struct {
	file     bool    // It can be given a file.
	other    bool    // It can be given something else, such as a URL.
	list     bool    // It takes a list of files.
	declared bool    // The document says that it takes raw bytes.
	encoded  bool    // It takes bytes as text, such as base64.
	media    string  // The types of the files.
	schema   *schema // The field's, with base64 for each file.
}

func (u upload) certain() bool { return u.file && !u.other }

// upload reads the schema of a field, and the contentType of its encoding.
func (r *bodyReader) upload(s *schema, declared string) upload {
	f := fileFinder{schemas: r.schemas, contentType: declared, untypedIsBytes: r.doc.atLeast("3.1"), seen: map[*schema]*schema{}}
	f.schema = f.rewrite(s, false)
	f.media = cmp.Or(strings.Join(f.medias, ", "), declared)
	return f.upload
}

// apply makes an argument take the upload's files, and returns the argument for their names.
func (u upload) apply(a *argument) *argument {
	a.binary, a.schema, a.media = !u.other, u.schema, u.media
	a.filename = &argument{
		key: a.key + "_filename", in: inName, hidden: a.hidden,
		description: "The name of the file.", schema: &schema{types: typeString},
	}
	if u.list {
		a.filename.description = "The names of the files, in the same order."
		a.filename.schema = &schema{types: typeArray, items: a.filename.schema}
	}
	if u.other {
		a.filename.description += " Give this only to send " + a.key + " as a file, encoded as base64."
	}
	return a.filename
}

// A fileFinder looks for files in a schema's alternatives and items.
type fileFinder struct {
	upload
	schemas        *schemaReader
	contentType    string
	untypedIsBytes bool // Since OpenAPI 3.1, bytes have no type.
	medias         []string
	seen           map[*schema]*schema
}

// rewrite returns s with base64 in place of each file.
func (f *fileFinder) rewrite(s *schema, inList bool) *schema {
	if known := f.seen[s]; known != nil {
		f.list = f.list || inList && f.file
		return known
	}
	out := new(*f.schemas.load(s))
	f.seen[s] = out
	switch {
	case s.types == typeNull:
	case s.types&typeArray != 0 && !inList && s.types&typeString == 0:
		out.items = f.rewrite(cmp.Or(s.items, &schema{}), true)
	case len(s.choices) > 0 && !s.binary && (s.types == 0 || slices.ContainsFunc(f.schemas.alternatives(s), func(one *schema) bool { return one.binary })):
		out.choices = mapChoices(s, func(alternative *schema) *schema { return f.rewrite(alternative, inList) })
	default:
		media := narrowMedia(f.contentType, s.media)
		file, other := f.classify(s, media)
		f.file, f.other, f.list = f.file || file, f.other || other, f.list || file && inList
		f.declared, f.encoded = f.declared || file && !other, f.encoded || isEncoded(s)
		if file && media != "" && !slices.Contains(f.medias, media) {
			f.medias = append(f.medias, media)
		}
		if !other {
			*out = *base64Schema(s)
		}
	}
	return out
}

// classify reports whether a schema of one value takes a file, and whether it takes anything else.
func (f *fileFinder) classify(s *schema, media string) (file, other bool) {
	switch {
	case s.binary:
		return true, false
	case s.types&^(typeString|typeNull) != 0 || s.enum != nil || isEncoded(s):
		return false, true
	case slices.ContainsFunc(mediaList(media), func(one string) bool { return !isText(one) }):
		return true, false
	}
	// A document such as a CSV can be given as text. Many servers want it as a file with a name.
	isDocument := slices.ContainsFunc(mediaList(media), func(one string) bool { return !isJSON(one) && mediaType(one) != "text/plain" })
	return isDocument || f.untypedIsBytes && s.types == 0 && s.keywords == nil && !isJSON(media), true
}

// isEncoded reports whether a schema is of bytes that the API takes as text, such as base64.
func isEncoded(s *schema) bool {
	return slices.ContainsFunc(s.keywords, func(k keyword) bool {
		return k.key == "contentEncoding" || k.key == "format" && slices.Contains([]string{"byte", "base64", "base64url"}, textOf(k.value))
	})
}

func base64Schema(s *schema) *schema {
	return &schema{
		types: typeString | s.types&typeNull, nullable: s.nullable, description: s.description, err: s.err,
		note: s.note, ofSubtype: s.ofSubtype, dispensable: s.dispensable,
		keywords: []keyword{{member{"contentEncoding", value(`"base64"`)}, typeString}},
	}
}
