package openapi

// A content is one of the forms that a body or a response can take.
type content struct {
	media   string
	schema  *schema
	written node // The Media Type Object. Swagger has none.
}

// content reads a Media Type Object. A broken reference to one is the error of its schema.
func (r *schemaReader) content(media string, written node) content {
	written, err := r.doc.resolve(written)
	if err != nil {
		return content{media: media, schema: &schema{err: err}}
	}
	if item := written.get("itemSchema"); item.exists() && !written.get("schema").exists() {
		return content{media, &schema{types: typeArray, items: r.at(item)}, written}
	}
	return content{media, r.at(written.get("schema")), written}
}

// contents lists the forms of a body or response. Swagger gives their media types apart.
func (r *schemaReader) contents(n node, swaggerMedia []string) []content {
	var list []content
	for media, one := range n.get("content").members() {
		list = append(list, r.content(media, one))
	}
	if written := n.get("schema"); written.exists() {
		if len(swaggerMedia) == 0 {
			swaggerMedia = []string{"application/json"}
		}
		for _, media := range swaggerMedia {
			list = append(list, content{media: media, schema: r.at(written)})
		}
	}
	return list
}
