package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/client"
)

// openCodeRules are what OpenCode's files say of all servers. In each list, the last statement
// that fits decides.
type openCodeRules struct {
	permissions []statement // Those of the default agent come last.
	otherAgents []statement // They do not apply.
	toolUse     []statement // Policies, which can only forbid what the permissions allow.
	serverUse   []statement // Policies whose action is a pattern for a server's name.
	timeouts    client.Rules
}

// readOpenCodeRules takes the files in OpenCode's order. The last one has the last word on
// permissions, and the first one on policies.
func readOpenCodeRules(r *expander, files []Value) (o openCodeRules) {
	agent := "build"
	for _, file := range files {
		o.permissions = append(o.permissions, readPermissions(r, file)...)
		o.timeouts = withDefaultTimeouts(r, o.timeouts, file)
		agent = cmp.Or(r.expand(file.Get("default_agent")), agent)
	}
	for _, file := range files {
		for _, v := range append(file.Get("agent").children(), file.Get("agents").children()...) {
			if v.key() == agent {
				o.permissions = append(o.permissions, readPermissions(r, v)...)
			} else {
				o.otherAgents = append(o.otherAgents, readPermissions(r, v)...)
			}
		}
	}
	for _, file := range slices.Backward(files) {
		for _, list := range slices.DeleteFunc([]Value{file.Get("experimental", "policies"), file.Get("policies")}, isEntry) {
			for _, v := range r.list(list) {
				o.addPolicy(r, readStatement(r, v))
			}
		}
	}
	return o
}

// readPermissions reads the rules of a file or an agent: version 1's "tools" and "permission",
// and then version 2's "permissions".
func readPermissions(r *expander, owner Value) (list []statement) {
	add := func(action, resource string, effect Value) {
		list = append(list, statement{effect, r.fill(effect, action, false), resource, effectOf(r, effect)})
	}
	if tools := owner.Get("tools"); tools.kind() == '{' {
		for _, v := range tools.children() {
			add(v.key(), "*", v)
		}
	}
	if permission := owner.Get("permission"); permission.kind() == '"' {
		add("*", "*", permission)
	} else {
		for _, v := range r.object(permission) {
			if v.kind() != '{' {
				add(v.key(), "*", v)
				continue
			}
			for _, narrow := range v.children() {
				add(v.key(), narrow.key(), narrow)
			}
		}
	}
	permissions := owner.Get("permissions")
	for _, v := range permissions.children() {
		if permissions.kind() == '[' {
			list = append(list, readStatement(r, v))
		} else if denies(v) && v.kind() != '[' && v.key() != "deny" { // Claude Code's object has lists of names.
			r.fail(v, cannotEnforce)
		}
	}
	if permissions.kind() == '"' && denies(permissions) {
		r.fail(permissions, "want a list")
	}
	return list
}

func readStatement(r *expander, v Value) statement {
	action, resource, effect := v.Get("action"), v.Get("resource"), v.Get("effect")
	if action.kind() != '"' || resource.kind() != '"' || effect.kind() != '"' {
		r.fail(v, `want "action", "resource" and "effect", each a string`)
		return statement{effect: allow}
	}
	return statement{v, r.fill(action, r.text(action), false), r.text(resource), effectOf(r, effect)}
}

func effectOf(r *expander, v Value) effect {
	switch v.kind() {
	case 't', 'n':
		return allow
	case 'f':
		return deny
	case '"':
		return map[string]effect{"allow": allow, "ask": allow, "deny": deny}[r.text(v)]
	}
	return unclear
}

// otherActions are the policies' actions that do not bear on a file's servers.
var otherActions = []string{"provider.use", "integration.connect", "integration.use", "skill.use", "plugin.use", "websearch.use"}

func (o *openCodeRules) addPolicy(r *expander, s statement) {
	server, isOld := strings.CutPrefix(s.resource, "mcp:") // Before 2.2.3, "integration.use" covered servers.
	switch {
	case s.action == "tool.use", s.action == "permission": // The latter is its earlier name.
		tool, resource, hasResource := strings.Cut(s.resource, ":")
		if !hasResource && (s.effect != allow || strings.HasSuffix(tool, "*")) {
			resource = "*"
		}
		o.toolUse = append(o.toolUse, statement{s.at, r.fill(s.at, tool, false), resource, s.effect})
	case s.action == "mcp.use", s.action == "integration.use" && isOld:
		if s.effect == unclear {
			r.fail(s.at, wantEffect)
		}
		o.serverUse = append(o.serverUse, statement{s.at, r.fill(s.at, server, false), "*", s.effect})
	case s.effect == allow:
	case s.action == "integration.use" && s.resource == "*":
		r.warn(s.at, `ignored: since OpenCode 2.2.3, only "mcp.use" bans servers`)
	case !slices.Contains(otherActions, s.action):
		r.fail(s.at, cannotEnforce)
	}
}

// disabledBy returns the policy that disables a server, if one exists.
func (o *openCodeRules) disabledBy(server string) Value {
	for _, s := range slices.Backward(o.serverUse) {
		if s.effect == deny && wildcardFits(s.action, server, true) {
			return s.at
		} else if wildcardFits(s.action, server, false) {
			break
		}
	}
	return Value{}
}

// listsFor returns the rules that can forbid a tool of one server.
func (o *openCodeRules) listsFor(r *reader, server string) (lists []ruleList) {
	for _, statements := range [][]statement{o.permissions, o.toolUse} {
		if list := newRuleList(r, server, statements); slices.ContainsFunc(list.rules, func(r rule) bool { return r.denies }) {
			lists = append(lists, list)
		}
		for _, s := range statements {
			if s.effect != allow && s.isAboutResourcesOf(server) {
				r.fail(s.at, cannotEnforce)
			}
		}
	}
	for _, s := range o.otherAgents {
		if s.effect != allow && s.names(server) {
			r.warn(s.at, "ignored: only the default agent's rules apply")
		}
	}
	return lists
}
