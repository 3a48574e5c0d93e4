package loose

import (
	"bytes"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp/internal/blocktext"
	"github.com/tenon/tenon/protocol"
)

func blocks(content []byte) []protocol.Content {
	all := []protocol.Content{}
	for _, part := range parts(content, 0) {
		all = append(all, block(part))
	}
	return all
}

// block reads a block of content. A malformed one becomes text that holds its JSON, and keeps
// its audience and its _meta out of that text.
func block(raw []byte) (c protocol.Content) {
	if c.UnmarshalJSON(raw) == nil && !isHollow(c) {
		return c
	}
	body := without(raw, "annotations", "_meta")
	kind, text, resource := typeOf(body), jsonx.Member(body, "text"), jsonx.Member(body, "resource")
	switch {
	case kind != "" && c.UnmarshalJSON(mend(withType(body, kind), 0)) == nil && !isHollow(c):
	case kind == protocol.TypeText && !jsonx.IsAbsent(text):
		c = protocol.Text(textOf(text))
		for name, value := range jsonx.Members(without(body, "type", "text")) {
			if c.Extra == nil {
				c.Extra = protocol.Fields{}
			}
			c.Extra[string(name)] = value
		}
	case kind == protocol.TypeResource && jsonx.IsObject(resource):
		c = protocol.Embed(contents(resource))
	default:
		c = protocol.Text(textOf(blocktext.Shown(body)))
	}
	c.Annotations = annotations(jsonx.Member(raw, "annotations"))
	c.Meta = readable[protocol.Fields](jsonx.Member(raw, "_meta"))
	return c
}

// isHollow reports whether a block may have its substance in members that its type lacks,
// such as an image with a url.
func isHollow(c protocol.Content) bool {
	switch c.Type {
	case protocol.TypeImage, protocol.TypeAudio:
		return c.Data == nil
	case protocol.TypeText:
		return c.Text == "" && len(c.Extra) > 0
	case protocol.TypeResource:
		return c.Resource.URI == "" && c.Resource.Text == "" && c.Resource.Blob == nil
	}
	return false
}

// typeOf returns the type that a block names, or else the one that its only members show.
func typeOf(block []byte) protocol.ContentType {
	if name, _ := jsonx.String(jsonx.Member(block, "type")); name != "" {
		return protocol.ContentType(name)
	}
	hasOnly := func(keys ...string) bool {
		return jsonx.Member(block, keys[0]) != nil && string(without(block, append(keys, "type")...)) == "{}"
	}
	mimeType, _ := jsonx.String(jsonx.Member(block, "mimeType"))
	switch media, _, _ := strings.Cut(mimeType, "/"); {
	case hasOnly("text"):
		return protocol.TypeText
	case hasOnly("resource"):
		return protocol.TypeResource
	case hasOnly("data", "mimeType") && (media == "image" || media == "audio"):
		return protocol.ContentType(media)
	}
	return ""
}

func withType(block []byte, kind protocol.ContentType) []byte {
	o := jsonx.Begin(nil)
	o.String("type", string(kind))
	o.Splice(without(block, "type"), nil)
	typed, _ := o.End() // The block is an object.
	return typed
}

// annotations keeps the annotations that can be read. A malformed audience that names only
// the user still does.
func annotations(raw []byte) *protocol.Annotations {
	if jsonx.IsAbsent(raw) {
		return nil
	}
	a := readable[protocol.Annotations](raw)
	audience := jsonx.Member(raw, "audience")
	if !jsonx.IsObject(raw) {
		audience = raw
	}
	if a.Audience == nil {
		for _, role := range []protocol.Role{protocol.RoleUser, protocol.RoleAssistant} {
			if bytes.Contains(bytes.ToLower(audience), []byte(role)) {
				a.Audience = append(a.Audience, role)
			}
		}
	}
	return &a
}

// contents reads the contents of a resource. What is neither text nor base64 becomes text.
func contents(raw []byte) protocol.ResourceContents {
	if !jsonx.IsObject(raw) {
		return protocol.ResourceContents{Text: textOf(raw)}
	}
	c := readable[protocol.ResourceContents](mend(raw, 0))
	switch text := jsonx.Member(raw, "text"); {
	case c.Blob != nil:
	case !jsonx.IsAbsent(text):
		c.Text = textOf(text)
	case !jsonx.IsAbsent(jsonx.Member(raw, "blob")):
		c.Text, c.MIMEType = textOf(blocktext.Shown(raw)), "application/json"
	}
	return c
}

// textOf returns a string's text, and any other value's JSON.
func textOf(value []byte) string {
	if text, ok := jsonx.String(value); ok {
		return text
	}
	return string(value)
}
