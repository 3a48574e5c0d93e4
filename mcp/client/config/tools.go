package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	allowKeys = []string{"includeTools", "tools", "allowedTools", "enabledTools"}
	banKeys   = []string{"excludeTools", "disabledTools", "disallowedTools", "deniedTools", "blockedTools"}
)

// toolRules say which tools of one server may be used.
type toolRules struct {
	allowed [][]string // A tool must fit a pattern of each list.
	banned  []ban
	ordered []ruleList // OpenCode's. Each list can forbid a tool.
}

// A ban is a pattern for a tool's name, after the prefix that a client gives it.
type ban struct{ prefix, pattern string }

func (t *toolRules) isEmpty() bool { return len(t.allowed)+len(t.banned)+len(t.ordered) == 0 }

// Allows is [Server.Allows].
func (t *toolRules) Allows(tool string) bool {
	for _, list := range t.allowed {
		if !slices.ContainsFunc(list, func(pattern string) bool { return glob(pattern, tool, false) }) {
			return false
		}
	}
	return !t.Bans(tool) && !slices.ContainsFunc(t.ordered, func(l ruleList) bool { return l.denies(tool) })
}

// Bans is [Server.Bans].
func (t *toolRules) Bans(tool string) bool {
	return slices.ContainsFunc(t.ordered, func(l ruleList) bool { return l.bans(tool) }) || slices.ContainsFunc(t.banned, func(b ban) bool {
		return glob(b.pattern, b.prefix+tool, true) || b.prefix != "" && glob(b.pattern, asIdentifier(b.prefix+tool), true)
	})
}

// ban adds a pattern. A rule about some arguments, such as "run(rm)", bans the whole tool.
func (t *toolRules) ban(prefix, pattern string) {
	pattern, _, _ = strings.Cut(pattern, "(")
	t.banned = append(t.banned, ban{prefix, pattern})
}

var notInIdentifier = regexp.MustCompile(`[^\w-]`)

// asIdentifier returns a name as clients show it to a model, and so as their rules have it.
func asIdentifier(name string) string { return notInIdentifier.ReplaceAllString(name, "_") }

func readToolRules(r *expander, e entry, p policies) (t toolRules) {
	for _, list := range e.value.all(allowKeys...) {
		t.allowed = append(t.allowed, r.names(list))
	}
	t.ordered = p.openCode.listsFor(r.reader, e.name)
	var anySpelling []string
	for _, list := range e.value.all(banKeys...) {
		anySpelling = append(anySpelling, r.names(list)...)
	}
	for _, policy := range p.objects {
		if policy.node == e.value.node { // The file is one entry.
			continue
		}
		tools := policy.Get("tools")
		if tools.kind() == '[' {
			r.fail(tools, cannotEnforce)
		}
		for _, list := range append(policy.all("excludeTools"), tools.all("exclude")...) { // Gemini CLI.
			if list.kind() != 't' && list.kind() != 'f' {
				anySpelling = append(anySpelling, r.names(list)...)
			}
		}
		for _, list := range append(policy.all("disallowedTools"), policy.Get("permissions").all("deny")...) {
			t.addDenyRules(r.reader, e.name, list)
		}
		t.addZedRules(r.reader, e.name, policy.Get("agent"))
	}
	for _, pattern := range anySpelling {
		t.banAnySpelling(e.name, pattern)
	}
	return t
}

// banAnySpelling bans a tool by its own name, or by any that a client gives it. "*" may
// stand for the server's name, as in "mcp_*_delete".
func (t *toolRules) banAnySpelling(server, pattern string) {
	t.ban("", pattern)
	for _, around := range [][2]string{{"", "__"}, {"mcp_", "_"}, {"mcp__", "__"}, {"", "/"}, {"@", "/"}, {"", ":"}, {"mcp:", ":"}, {"", "."}} {
		for _, name := range []string{server, asIdentifier(server), "*"} {
			if tool, ok := strings.CutPrefix(strings.ToLower(pattern), strings.ToLower(around[0]+name+around[1])); ok {
				t.ban("", tool)
			}
		}
	}
	if pattern == "mcp_*" || pattern == "mcp__*" {
		t.ban("", "*")
	}
	for _, prefix := range []string{server + "__", "mcp_" + server + "_", "mcp__" + server + "__"} {
		if strings.HasPrefix(pattern, asIdentifier(prefix)) { // The tool's own name may be respelled too.
			t.ban(prefix, pattern)
		}
	}
}

// denies reports whether v is "deny", or has that for some arguments.
func denies(v Value) bool {
	return v.kind() == '"' && strings.TrimSpace(v.node.String()) == `"deny"` || slices.ContainsFunc(v.children(), denies)
}

// addDenyRules reads Claude Code's "mcp__server__tool" and Cursor's "Mcp(server:tool)".
func (t *toolRules) addDenyRules(r *reader, server string, list Value) {
	for _, v := range r.list(list) {
		rule := strings.TrimSpace(r.text(v))
		if inner, ok := strings.CutPrefix(strings.ToLower(rule), "mcp("); ok {
			name, tool, _ := strings.Cut(strings.TrimSuffix(inner, ")"), ":")
			if glob(name, server, true) {
				t.ban("", cmp.Or(tool, "*"))
			}
		} else if strings.EqualFold(asIdentifier(rule), asIdentifier("mcp__"+server)) {
			t.ban("", "*")
		} else {
			t.ban("mcp__"+server+"__", rule)
		}
	}
}

// addZedRules reads the tools of the default profile, and the tool permissions.
func (t *toolRules) addZedRules(r *reader, server string, agent Value) {
	if agent.Get("profiles").isSet() || agent.Get("default_profile").isSet() {
		name := cmp.Or(r.text(agent.Get("default_profile")), "write")
		profile, on := agent.Get("profiles", name), []string{}
		for _, v := range r.object(profile.Get("context_servers", server, "tools")) {
			if read[bool](r, v) {
				on = append(on, v.key())
			} else {
				t.ban("", v.key())
			}
		}
		if all := profile.Get("enable_all_context_servers"); !read[bool](r, all) && (all.isSet() || name != "write") {
			t.allowed = append(t.allowed, on)
		}
	}
	permissions, permitted := agent.Get("tool_permissions"), []string{}
	for _, v := range r.object(permissions.Get("tools")) {
		tool, ours := strings.CutPrefix(v.key(), "mcp:"+server+":")
		if ours && (denies(v.Get("default")) || !v.Get("always_deny").isEmpty()) {
			t.ban("", tool)
		} else if ours && v.Get("default").isSet() {
			permitted = append(permitted, tool)
		}
	}
	if denies(permissions.Get("default")) {
		t.allowed = append(t.allowed, permitted)
	}
}
