package shape

import (
	"cmp"
	"fmt"

	"github.com/tenon/tenon/protocol"
)

func checkRole(r protocol.Role) error {
	if r != protocol.RoleUser && r != protocol.RoleAssistant {
		return fmt.Errorf("a role must be %q or %q, not %.40q", protocol.RoleUser, protocol.RoleAssistant, r)
	}
	return nil
}

// fitContent replaces a block that the revision lacks with one that it can show.
func fitContent(c *protocol.Content, v protocol.Version) *protocol.Content {
	var shaped protocol.Content
	switch {
	case c.Type == protocol.TypeAudio && !v.Has(protocol.AudioContent):
		shaped = protocol.Embed(protocol.ResourceContents{URI: "audio:content", MIMEType: c.MIMEType, Blob: append([]byte{}, c.Data...)})
	case c.Type == protocol.TypeLink && !v.Has(protocol.ResourceLinks) && c.Link != nil:
		shaped = protocol.Text(fmt.Sprintf("Resource %q: %s", cmp.Or(c.Link.Title, c.Link.Name), c.Link.URI))
		if c.Link.Description != "" {
			shaped.Text += "\n" + c.Link.Description
		}
	default:
		return c
	}
	shaped.Annotations, shaped.Meta = c.Annotations, c.Meta
	return new(shaped)
}
