package gateway

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/mcp/internal/blocktext"
	"github.com/tenon/tenon/protocol"
)

var (
	absoluteURI = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*:`)
	// timestamp is the part of RFC 3339 that time.Parse does not check.
	timestamp = regexp.MustCompile(`T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)$`)
)

// conform returns a block as a tool's result or a prompt may hold it. The TypeScript and Python
// clients refuse a whole result for one block that is not so. Unknown members stay.
func conform(c protocol.Content) protocol.Content {
	conformAnnotations(c.Annotations)
	switch c.Type {
	case protocol.TypeText, protocol.TypeImage, protocol.TypeAudio:
		return c
	case protocol.TypeResource:
		if absoluteURI.MatchString(c.Resource.URI) {
			return c
		}
		if c.Resource.Blob != nil { // Text would lose it.
			c.Resource.URI = "attachment:" + url.PathEscape(cmp.Or(c.Resource.URI, "content"))
			return c
		}
	case protocol.TypeLink:
		if absoluteURI.MatchString(c.Link.URI) {
			c.Link.Name = cmp.Or(c.Link.Name, c.Link.URI)
			for i, icon := range c.Link.Icons {
				if icon.Theme != "light" && icon.Theme != "dark" {
					c.Link.Icons[i].Theme = ""
				}
			}
			return c
		}
	case protocol.TypeToolResult: // Its blocks become one text, with one audience.
		c.ToolResult.Content = slices.DeleteFunc(c.ToolResult.Content, func(inner protocol.Content) bool {
			return inner.Annotations != nil && len(inner.Annotations.Audience) > 0 && !slices.Contains(inner.Annotations.Audience, protocol.RoleAssistant)
		})
		for i := range c.ToolResult.Content {
			c.ToolResult.Content[i].Meta = nil
		}
	}
	return asText(c)
}

// asText returns a text with a block's JSON. Its annotations and _meta stay outside the text.
func asText(c protocol.Content) protocol.Content {
	text := protocol.Content{Type: protocol.TypeText, Annotations: c.Annotations, Meta: c.Meta}
	c.Annotations = nil
	encoded, _ := c.Append(nil) // It was decoded from JSON.
	text.Text = string(blocktext.Shown(encoded))
	return text
}

func conformAnnotations(a *protocol.Annotations) {
	if a == nil {
		return
	}
	if p := a.Priority; p != nil && (*p < 0 || *p > 1) {
		a.Priority = nil
	}
	if _, err := time.Parse(time.RFC3339, a.LastModified); err != nil || !timestamp.MatchString(a.LastModified) {
		a.LastModified = ""
	}
	// An unknown role becomes the user. With no role left, the model would see the block.
	for i, role := range a.Audience {
		if a.Audience[i] = protocol.RoleUser; strings.EqualFold(string(role), string(protocol.RoleAssistant)) {
			a.Audience[i] = protocol.RoleAssistant
		}
	}
}
