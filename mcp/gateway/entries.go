package gateway

import (
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func promptList() list[protocol.Prompt] {
	return list[protocol.Prompt]{
		kind: mcp.KindPrompt, method: protocol.MethodListPrompts, member: "prompts", maxEntries: maxListEntries,
		offered: func(c protocol.ServerCapabilities) bool { return c.Prompts != nil },
		key:     func(p *protocol.Prompt) string { return p.Name },
	}
}

func hasResources(c protocol.ServerCapabilities) bool { return c.Resources != nil }

func resourceList() list[protocol.Resource] {
	return list[protocol.Resource]{
		kind: mcp.KindResource, method: protocol.MethodListResources, member: "resources", maxEntries: maxListEntries, offered: hasResources,
		key: func(r *protocol.Resource) string { return r.URI },
		aliases: func(r *protocol.Resource) []string {
			if plain := uritmpl.Loose.Of(r.URI).String(); plain != r.URI {
				return []string{plain, anyCaseAlias(r.URI)}
			}
			return []string{anyCaseAlias(r.URI)}
		},
	}
}

// anyCaseAlias is the alias of a listed resource in every case. No URI starts with a space.
func anyCaseAlias(uri string) string { return " " + uritmpl.Key(uri) }

// A template is an upstream's resource template, ready to match.
type template struct {
	protocol.ResourceTemplate
	parsed *uritmpl.Template // Nil if it is malformed.
}

func (t *template) fits(uri string) bool {
	if t.parsed == nil {
		return false
	}
	_, ok := t.parsed.Match(uri)
	return ok
}

// maxTemplates is low, since each is compiled, and is tried for each read.
const maxTemplates = 2000

func templateList() list[template] {
	return list[template]{
		kind: mcp.KindResource, method: protocol.MethodListTemplates, member: "resourceTemplates", maxEntries: maxTemplates, offered: hasResources,
		key: func(t *template) string { return t.URITemplate },
		prepare: func(_ *remote, _ *client.Client, t *template) bool {
			t.parsed, _ = uritmpl.Parse(t.URITemplate) // The server logs the fault when it lists it.
			return true
		},
	}
}

// A skill is an entry of skills/list, which is passed on as it came.
type skill struct {
	uri string
	raw []byte
}

func (s *skill) UnmarshalJSON(data []byte) error {
	s.uri, _ = jsonx.String(jsonx.Member(data, "uri"))
	s.raw = slices.Clone(data)
	return nil
}

func skillList() list[skill] {
	return list[skill]{
		kind: mcp.KindResource, method: methodListSkills, member: "skills", maxEntries: maxListEntries,
		offered: func(c protocol.ServerCapabilities) bool { return c.Extensions[extensionSkills] != nil },
		key:     func(s *skill) string { return s.uri },
		prepare: func(r *remote, _ *client.Client, s *skill) bool {
			r.links.addSkill(s.uri)
			return true
		},
	}
}
