package gateway

import (
	"cmp"
	"context"

	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

var allKinds = []mcp.Kind{mcp.KindTool, mcp.KindPrompt, mcp.KindResource}

// A catalog is an upstream's lists as one connection sees them. Every list is read through it.
type catalog struct {
	tools     *directory[definition]
	prompts   *directory[protocol.Prompt]
	resources *directory[protocol.Resource]
	templates *directory[template]
	skills    *directory[skill]
}

func newCatalog(from origin) *catalog {
	return &catalog{
		tools:     newDirectory(toolList(), from),
		prompts:   newDirectory(promptList(), from),
		resources: newDirectory(resourceList(), from),
		templates: newDirectory(templateList(), from),
		skills:    newDirectory(skillList(), from),
	}
}

// A selector picks one list of any catalog.
type selector[T any] func(*catalog) *directory[T]

func toolsOf(c *catalog) *directory[definition]        { return c.tools }
func promptsOf(c *catalog) *directory[protocol.Prompt] { return c.prompts }
func fixedOf(c *catalog) *directory[protocol.Resource] { return c.resources }
func templatesOf(c *catalog) *directory[template]      { return c.templates }
func skillsOf(c *catalog) *directory[skill]            { return c.skills }

func (c *catalog) forget(kinds ...mcp.Kind) {
	for _, kind := range kinds {
		switch kind {
		case mcp.KindTool:
			c.tools.forget()
		case mcp.KindPrompt:
			c.prompts.forget()
		case mcp.KindResource:
			c.resources.forget()
			c.templates.forget()
			c.skills.forget()
		}
	}
}

// wasListed reports whether a caller has asked for a list of some kind.
func (c *catalog) wasListed(kind mcp.Kind) bool {
	switch kind {
	case mcp.KindTool:
		return c.tools.listed.Load()
	case mcp.KindPrompt:
		return c.prompts.listed.Load()
	}
	return c.resources.listed.Load() || c.templates.listed.Load()
}

// hasView reports whether one of the tools has a view at a URI.
func (c *catalog) hasView(ctx context.Context, uri string) bool {
	x, _ := c.tools.scanned(ctx) // What is known of a failed list still counts.
	return len(x.filter(func(d *definition) bool { return d.app.view == uri })) > 0
}

// listedAt returns the listed resource at a URI, however either is percent-encoded, or nil.
func listedAt(fixed *index[protocol.Resource], uri string) *protocol.Resource {
	return cmp.Or(fixed.get(uri), fixed.get(uritmpl.Loose.Of(uri).String()))
}
