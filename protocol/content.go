package protocol

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
)

// Fields is an open JSON object whose values are left as they were written.
type Fields map[string]json.RawMessage

// A Role is a side of a conversation.
type Role string

// The roles.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
)

// Annotations tell a client how to use or show an item.
type Annotations struct {
	Audience     []Role   `json:"audience,omitzero"`
	Priority     *float64 `json:"priority,omitzero"`     // From 0, optional, to 1, required.
	LastModified string   `json:"lastModified,omitzero"` // ISO 8601.
	Extra        Fields   `json:",embed"`                //nolint:staticcheck // JSON v2 has this option.
}

// An Icon is an image that a client may show for an item.
type Icon struct {
	Src      string   `json:"src"` // An https or data URI.
	MIMEType string   `json:"mimeType,omitzero"`
	Sizes    []string `json:"sizes,omitzero"` // Such as "48x48", or "any".
	Theme    string   `json:"theme,omitzero"` // "light" or "dark".
}

// A ContentType says which fields of a [Content] are in use.
type ContentType string

// The content types. The last two occur only in sampling.
const (
	TypeText       ContentType = "text"
	TypeImage      ContentType = "image"
	TypeAudio      ContentType = "audio"
	TypeResource   ContentType = "resource"
	TypeLink       ContentType = "resource_link"
	TypeToolUse    ContentType = "tool_use"
	TypeToolResult ContentType = "tool_result"
)

// Content is one block of a tool result, a prompt or a sampled message. Make one
// with [Text], [Image], [Audio], [Embed] or [Link]. A block of a type that this
// package does not know keeps its fields in Extra.
type Content struct {
	Type       ContentType
	Text       string            // TypeText
	Data       []byte            // TypeImage, TypeAudio
	MIMEType   string            // TypeImage, TypeAudio
	Resource   *ResourceContents // TypeResource
	Link       *Resource         // TypeLink; its annotations, _meta and extra keys are the block's.
	ToolUse    *ToolUse          // TypeToolUse
	ToolResult *ToolResult       // TypeToolResult

	Annotations *Annotations
	Meta        Fields
	Extra       Fields
}

// ToolUse is a model's call of a tool during sampling.
type ToolUse struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Input Fields `json:"input"`
}

// ToolResult answers a [ToolUse].
type ToolResult struct {
	ToolUseID         string          `json:"toolUseId"`
	Content           []Content       `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"`
	IsError           *bool           `json:"isError,omitzero"`
}

// Text returns a block of text.
func Text(text string) Content { return Content{Type: TypeText, Text: text} }

// Image returns an image block. data is the image itself, not base64.
func Image(data []byte, mimeType string) Content {
	return Content{Type: TypeImage, Data: data, MIMEType: mimeType}
}

// Audio returns an audio block. data is the sound itself, not base64.
func Audio(data []byte, mimeType string) Content {
	return Content{Type: TypeAudio, Data: data, MIMEType: mimeType}
}

// Embed returns a block that holds the contents of a resource.
func Embed(contents ResourceContents) Content {
	return Content{Type: TypeResource, Resource: &contents}
}

// Link returns a block that points to a resource.
func Link(r Resource) Content {
	c := Content{Type: TypeLink, Link: &r, Annotations: r.Annotations, Meta: r.Meta, Extra: r.Extra}
	r.Annotations, r.Meta, r.Extra = nil, nil, nil
	return c
}

// MarshalJSON writes the fields of the block's type.
func (c Content) MarshalJSON() ([]byte, error) { return c.Append(nil) }

// Append appends the block's JSON to dst.
func (c *Content) Append(dst []byte) ([]byte, error) {
	o := jsonx.Begin(dst)
	o.String("type", string(c.Type))
	switch c.Type {
	case TypeText:
		o.String("text", c.Text)
	case TypeImage, TypeAudio:
		addBase64(&o, "data", c.Data)
		o.String("mimeType", c.MIMEType)
	case TypeResource:
		if c.Resource == nil {
			return nil, errors.New("resource content has no Resource")
		}
		o.Key("resource")
		buf, err := c.Resource.Append(o.Buf)
		o.Keep("resource", buf, err)
	case TypeLink:
		if c.Link == nil {
			return nil, errors.New("resource_link content has no Link")
		}
		link := *c.Link
		link.Annotations, link.Meta, link.Extra = nil, nil, nil
		o.Splice(jsonx.Marshal(link))
	case TypeToolUse:
		o.Splice(jsonx.Marshal(cmp.Or(c.ToolUse, &ToolUse{})))
	case TypeToolResult:
		o.Splice(jsonx.Marshal(cmp.Or(c.ToolResult, &ToolResult{})))
	case "":
		return nil, errors.New("content has no Type; make it with protocol.Text or its like")
	}
	if c.Annotations != nil {
		o.Value("annotations", c.Annotations)
	}
	addOpen(&o, c.Meta, c.Extra)
	return o.End()
}

func addBase64(o *jsonx.Object, name string, data []byte) {
	o.Key(name)
	o.Buf = append(base64.StdEncoding.AppendEncode(append(o.Buf, '"'), data), '"')
}

func addOpen(o *jsonx.Object, meta, extra Fields) {
	if meta != nil {
		o.Value("_meta", meta)
	}
	o.Fields(extra)
}

// UnmarshalJSON reads the fields of the block's type, and keeps the others.
func (c *Content) UnmarshalJSON(data []byte) error {
	type common struct {
		Type        ContentType  `json:"type"`
		Annotations *Annotations `json:"annotations"`
		Meta        Fields       `json:"_meta"`
		Extra       Fields       `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
	}
	var shared common
	var err error
	*c = Content{}
	name, _ := jsonx.String(jsonx.Member(data, "type"))
	switch ContentType(name) {
	case TypeText:
		err = jsonx.Unmarshal(data, &struct {
			*common
			Text *string `json:"text"`
		}{&shared, &c.Text})
	case TypeImage, TypeAudio:
		err = jsonx.Unmarshal(data, &struct {
			*common
			Data     *[]byte `json:"data"`
			MIMEType *string `json:"mimeType"`
		}{&shared, &c.Data, &c.MIMEType})
	case TypeResource:
		c.Resource = new(ResourceContents)
		err = jsonx.Unmarshal(data, &struct {
			*common
			Resource *ResourceContents `json:"resource"`
		}{&shared, c.Resource})
	case TypeLink:
		var r Resource
		err = jsonx.Unmarshal(data, &r)
		delete(r.Extra, "type")
		*c = Link(r)
		return err
	case TypeToolUse:
		c.ToolUse = new(ToolUse)
		err = jsonx.Unmarshal(data, &struct {
			*common
			*ToolUse
		}{&shared, c.ToolUse})
	case TypeToolResult:
		c.ToolResult = new(ToolResult)
		err = jsonx.Unmarshal(data, &struct {
			*common
			*ToolResult
		}{&shared, c.ToolResult})
	case "":
		return fmt.Errorf(`content must be an object with a string "type", not %.40q`, data)
	default:
		err = jsonx.Unmarshal(data, &shared)
	}
	c.Type, c.Annotations, c.Meta, c.Extra = shared.Type, shared.Annotations, shared.Meta, shared.Extra
	return err
}
