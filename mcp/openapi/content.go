package openapi

// A content is one of the forms that a body or a response can take.
type content struct {
	media    string
	schema   *schema
	encoding node
}

// contents lists the forms of a body or response. Swagger gives their media types apart.
func (r *schemaReader) contents(n node, swaggerMedia []string) []content {
	var list []content
	for media, one := range n.get("content").members() {
		list = append(list, content{media, r.at(one.get("schema")), one.get("encoding")})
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
