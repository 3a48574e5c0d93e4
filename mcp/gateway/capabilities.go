package gateway

import (
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

// The names of the MCP Apps extension.
const (
	extensionApps = "io.modelcontextprotocol/ui"
	appMIMEType   = "text/html;profile=mcp-app"
	appScheme     = "ui"
)

// The names of the skills extension.
const (
	extensionSkills     = "io.modelcontextprotocol/skills"
	methodListSkills    = "skills/list"
	methodGetSkill      = "skills/get"
	methodReadDirectory = "resources/directory/read"
)

// relays reports whether a request's caller gets this upstream's questions.
func (r *remote) relays(req *mcp.Request) bool {
	return r.Relay && (!r.Shared || req.Version.Has(protocol.Stateless))
}

// relaysTasks reports whether a request may become, or continue, a task of this upstream's.
func (r *remote) relaysTasks(req *mcp.Request) bool {
	runsTool := req.Method == protocol.MethodCallTool || req.Method == protocol.MethodUpdateTask
	return r.Relay && runsTool && takesTasks(req)
}

func takesTasks(req *mcp.Request) bool {
	return req.Version.Has(protocol.Stateless) && req.Capabilities().Extensions[protocol.ExtensionTasks] != nil
}

// takesInterim reports whether a request's caller may have an interim result from a tool that
// requires tasks. The tasks specification has any other caller refused.
func takesInterim(req *mcp.Request) bool {
	return req.Version.Has(protocol.Handshake) || takesTasks(req) || req.Capabilities().Extensions[interim.Key] != nil
}

// capabilities picks those of a caller's capabilities that the gateway can honour.
func (r *remote) capabilities(req *mcp.Request) *protocol.ClientCapabilities {
	theirs, ours := req.Capabilities(), new(protocol.ClientCapabilities)
	if r.relays(req) {
		ours.Roots, ours.Sampling, ours.Elicitation = theirs.Roots, theirs.Sampling, theirs.Elicitation
	}
	for _, name := range []string{extensionApps, extensionSkills} {
		if settings := theirs.Extensions[name]; settings != nil {
			addExtension(ours, name, settings)
		}
	}
	if r.relaysTasks(req) {
		addExtension(ours, protocol.ExtensionTasks, protocol.Fields{})
	}
	if req.Method == protocol.MethodCallTool && r.hasTaskTools.Load() && takesInterim(req) {
		addExtension(ours, interim.Key, protocol.Fields{})
	}
	return ours
}

// declare returns what a connection tells the upstream that it can do. A legacy
// upstream hears nothing else, whereas each request to a modern one declares its own.
func (r *remote) declare(first *mcp.Request) protocol.ClientCapabilities {
	declared := protocol.ClientCapabilities{Extensions: map[string]protocol.Fields{extensionApps: {"mimeTypes": []byte(`["` + appMIMEType + `"]`)}}}
	if first != nil && r.Relay && r.takesQuestions(first) {
		declared = *r.capabilities(first)
	}
	addExtension(&declared, callertag.Key, protocol.Fields{})
	if !r.Relay {
		return declared
	}
	if first != nil && first.Version.Has(protocol.Stateless) {
		// This caller's next request may take a kind of question that this one does not.
		for _, kind := range []*protocol.Fields{&declared.Roots, &declared.Sampling, &declared.Elicitation} {
			if *kind == nil {
				*kind = protocol.Fields{}
			}
		}
	}
	if declared.Roots != nil {
		declared.Roots = protocol.Fields{"listChanged": []byte("true")}
	}
	addExtension(&declared, protocol.ExtensionTasks, protocol.Fields{}) // For polling.
	return declared
}

// takesQuestions reports whether a request's caller may answer one of the upstream's, now or later.
func (r *remote) takesQuestions(req *mcp.Request) bool {
	theirs := r.capabilities(req)
	return r.Relay && req.Version.Has(protocol.Stateless) || theirs.Roots != nil || theirs.Sampling != nil || theirs.Elicitation != nil
}

func addExtension(to *protocol.ClientCapabilities, name string, settings protocol.Fields) {
	if to.Extensions == nil {
		to.Extensions = map[string]protocol.Fields{}
	}
	to.Extensions[name] = settings
}
