package protocol

import "github.com/tenon/tenon/internal/jsonx"

// A Resource is an entry of resources/list.
type Resource struct {
	URI         string       `json:"uri"`
	Name        string       `json:"name"`
	Title       string       `json:"title,omitzero"`
	Description string       `json:"description,omitzero"`
	MIMEType    string       `json:"mimeType,omitzero"`
	Size        *int64       `json:"size,omitzero"`
	Annotations *Annotations `json:"annotations,omitzero"`
	Icons       []Icon       `json:"icons,omitzero"`
	Meta        Fields       `json:"_meta,omitzero"`
	Extra       Fields       `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// A ResourceTemplate is an entry of resources/templates/list.
type ResourceTemplate struct {
	URITemplate string       `json:"uriTemplate"`
	Name        string       `json:"name"`
	Title       string       `json:"title,omitzero"`
	Description string       `json:"description,omitzero"`
	MIMEType    string       `json:"mimeType,omitzero"`
	Annotations *Annotations `json:"annotations,omitzero"`
	Icons       []Icon       `json:"icons,omitzero"`
	Meta        Fields       `json:"_meta,omitzero"`
	Extra       Fields       `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ResourceContents is binary if Blob is not nil, and text otherwise.
type ResourceContents struct {
	URI      string `json:"uri"`
	MIMEType string `json:"mimeType"`
	Text     string `json:"text"`
	Blob     []byte `json:"blob"`
	Meta     Fields `json:"_meta"`
	Extra    Fields `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// MarshalJSON writes either text or blob.
func (c ResourceContents) MarshalJSON() ([]byte, error) { return c.Append(nil) }

// Append appends the contents' JSON to dst.
func (c *ResourceContents) Append(dst []byte) ([]byte, error) {
	o := jsonx.Begin(dst)
	o.String("uri", c.URI)
	o.Optional("mimeType", c.MIMEType)
	if c.Blob != nil {
		addBase64(&o, "blob", c.Blob)
	} else {
		o.String("text", c.Text)
	}
	addOpen(&o, c.Meta, c.Extra)
	return o.End()
}

// ListResourcesResult answers resources/list.
type ListResourcesResult struct {
	Resources  []*Resource `json:"resources"`
	NextCursor string      `json:"nextCursor,omitzero"`
	CacheHint
	ResultBase
}

// ListTemplatesResult answers resources/templates/list.
type ListTemplatesResult struct {
	ResourceTemplates []*ResourceTemplate `json:"resourceTemplates"`
	NextCursor        string              `json:"nextCursor,omitzero"`
	CacheHint
	ResultBase
}

// ReadResourceParams are the params of resources/read.
type ReadResourceParams struct {
	Meta Fields `json:"_meta,omitzero"`
	URI  string `json:"uri"`
	Input
}

// ReadResourceResult answers resources/read.
type ReadResourceResult struct {
	Contents []ResourceContents `json:"contents"`
	CacheHint
	ResultBase
}

// URIParams are the params of resources/subscribe, resources/unsubscribe and
// notifications/resources/updated.
type URIParams struct {
	Meta Fields `json:"_meta,omitzero"`
	URI  string `json:"uri"`
}
