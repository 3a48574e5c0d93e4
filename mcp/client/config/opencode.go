package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/client"
)

// openCodeRules are what OpenCode's files say of all servers. Each list can forbid a tool,
// whatever the others say.
type openCodeRules struct {
	files []Value // In OpenCode's order.
	// In each of these, the last statement that fits decides.
	permissions []statement // Those of the default agent come last.
	toolUse     []statement // Policies.
	serverUse   []statement // Policies whose action is a pattern for a server's name.
	// firm has version 1's objects, and the policies whose action is a tool. In each, only a
	// later and narrower statement lifts a denial.
	firm        [][]statement
	otherAgents []statement // They do not apply.
	timeouts    client.Rules
}

// readOpenCodeRules takes the files in OpenCode's order. The last one has the last word on
// permissions, and the first one on policies.
func readOpenCodeRules(r *expander, files []Value, entries []entry) openCodeRules {
	o, agent, owners := openCodeRules{files: files}, "build", slices.Clone(files)
	for _, file := range files {
		o.timeouts = withDefaultTimeouts(r, o.timeouts, file)
		agent = cmp.Or(r.expand(file.Get("default_agent")), agent)
		entries = slices.Concat(entries, openCodeEntries(file))
	}
	for _, file := range files {
		for _, v := range slices.Concat(file.Get("mode").children(), file.Get("agent").children(), file.Get("agents").children()) {
			if v.key() == agent {
				owners = append(owners, v)
			} else {
				o.otherAgents = slices.Concat(o.otherAgents, readTools(r, v), readPermission(r, v), readPermissions(r, v))
			}
		}
	}
	for _, v := range owners {
		o.firm = append(o.firm, readTools(r, v), readPermission(r, v))
		o.permissions = append(o.permissions, readPermissions(r, v)...)
	}
	for _, file := range slices.Backward(files) {
		for _, list := range slices.DeleteFunc([]Value{file.Get("experimental", "policies"), file.Get("policies")}, isEntry) {
			o.addPolicies(r, list, entries)
		}
	}
	return o
}

// openCodeEntries returns what a file says of each server, which may be no more than a switch.
func openCodeEntries(file Value) (entries []entry) {
	for _, v := range append(file.Get("mcp", "servers").children(), file.Get("mcp").children()...) {
		entries = append(entries, entry{name: v.key(), value: v})
	}
	return entries
}

func (o *openCodeRules) addPolicies(r *expander, list Value, entries []entry) {
	var byTool []statement
	for _, v := range r.list(list) {
		s := readStatement(r, v)
		if slices.ContainsFunc(entries, func(e entry) bool { return s.names(e.name) }) {
			byTool = append(byTool, s)
		} else {
			o.addPolicy(r, s)
		}
	}
	o.firm = append(o.firm, byTool)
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
		if s.effect == deny && glob(s.action, server, true) {
			return s.at
		} else if glob(s.action, server, false) {
			break
		}
	}
	return Value{}
}

// switchedOff returns the key that disables a server in the merged files, if one exists. The last
// file with such a key decides.
func (o *openCodeRules) switchedOff(r *reader, own entry) Value {
	for _, file := range slices.Backward(o.files) {
		entries := []entry{own}
		if file.doc != own.value.doc {
			entries = openCodeEntries(file)
		}
		for _, e := range entries {
			if e.name == own.name && len(e.value.all("enabled", "disabled")) > 0 {
				return switchedOff(r, e)
			}
		}
	}
	return Value{}
}

// listsFor returns the rules that can forbid a tool of one server.
func (o *openCodeRules) listsFor(r *reader, server string) (lists []ruleList) {
	for i, statements := range slices.Concat(o.firm, [][]statement{o.permissions, o.toolUse}) {
		list := newRuleList(r, server, statements, i < len(o.firm))
		if slices.ContainsFunc(list.rules, func(r rule) bool { return r.denies }) {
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
