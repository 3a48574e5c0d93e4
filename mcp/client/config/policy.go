package config

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

var (
	allowServerKeys = []string{"allowMCPServers"}
	banServerKeys   = []string{"excludeMCPServers", "disabledMcpServers", "disabledMcpjsonServers"}
	// policyKeys are the top-level keys that hold rules for every server.
	policyKeys = slices.Concat(allowServerKeys, banServerKeys, []string{"allowedMcpServers", "deniedMcpServers", "chat.mcp.access", "chat.mcp.enabled",
		"mcp", "tools", "excludeTools", "disallowedTools", "permissions", "permission", "mode", "agent", "agents", "default_agent", "policies", "experimental"})
)

// policies are the rules that hold for every server of a file.
type policies struct {
	objects  []Value // The file itself, and the other places that a client keeps rules in.
	switches Value   // Gemini CLI's, by the server's name.
	openCode openCodeRules
}

func findPolicies(r *expander, root Value, entries []entry) policies {
	at := root.workspace.at
	p := policies{objects: []Value{root, projectSettings(root)}}
	for _, file := range readRuleFiles(r.reader, root, at.ruleFiles(projectSettings(root))) {
		if filepath.Base(file.doc.path) == geminiSwitches {
			p.switches = file
		} else {
			p.objects = append(p.objects, file)
		}
	}
	p.openCode = readOpenCodeRules(r, readRuleFiles(r.reader, root, at.openCodeFiles()), entries)
	return p
}

// readRuleFiles returns those of the files that exist. One of them may be root's own.
func readRuleFiles(r *reader, root Value, paths []string) (files []Value) {
	for _, path := range paths {
		if path == root.workspace.at.path() {
			files = append(files, root)
			continue
		}
		switch doc, err := readDocument(path); {
		case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		case err != nil:
			r.faults = append(r.faults, err)
		default:
			files = append(files, rootOf(doc, root.workspace))
		}
	}
	return files
}

// disabledBy returns the setting that disables a server, if one exists.
func (p policies) disabledBy(r *expander, e entry) Value {
	if v := switchedOff(r.reader, e); v.Exists() {
		return v
	}
	if v := p.switches.Get(e.name, "enabled"); v.kind() == 'f' {
		return v
	}
	if v := p.openCode.switchedOff(r.reader, e); v.Exists() {
		return v
	}
	if v := p.openCode.disabledBy(e.name); v.Exists() {
		return v
	}
	named := func(list Value) bool {
		if list.kind() == '{' { // Entries that were moved there.
			return list.Get(e.name).Exists()
		}
		return slices.ContainsFunc(r.names(list), func(name string) bool { return glob(name, e.name, true) })
	}
	for _, policy := range p.objects {
		for _, list := range append(policy.all(banServerKeys...), policy.Get("mcp").all("excluded")...) {
			if !isEntry(list) && named(list) {
				return list
			}
		}
		for _, list := range append(policy.all(allowServerKeys...), policy.Get("mcp").all("allowed")...) {
			if !isEntry(list) && !named(list) {
				return list
			}
		}
		if list := policy.Get("deniedMcpServers"); slices.ContainsFunc(r.list(list), func(rule Value) bool { return fits(r.reader, rule, e) }) {
			return list
		}
		if list := policy.Get("allowedMcpServers"); list.isSet() && !admits(r.reader, list, e) {
			return list
		}
		if v := policy.Get("chat.mcp.access"); v.isSet() && r.text(v) != "all" {
			return v
		}
		for _, v := range []Value{policy.Get("chat.mcp.enabled"), policy.Get("admin", "mcp", "enabled")} {
			if v.kind() == 'f' {
				return v
			}
		}
	}
	return Value{}
}

// admits applies Claude Code's allowedMcpServers. If it has a rule by command or by URL,
// a name alone no longer admits a server of that kind.
func admits(r *reader, list Value, e entry) bool {
	rules, exact := r.list(list), "serverUrl"
	if e.address().Get("command").isSet() {
		exact = "serverCommand"
	}
	strict := slices.ContainsFunc(rules, func(rule Value) bool { return rule.Get(exact).isSet() })
	return slices.ContainsFunc(rules, func(rule Value) bool { return (!strict || rule.Get(exact).isSet()) && fits(r, rule, e) })
}

// fits reports whether a rule of Claude Code's names a server. It compares the entry as it
// is written, so a placeholder that would decide the matter is an error.
func fits(r *reader, rule Value, e entry) bool {
	written := func(v Value) string {
		text := r.text(v)
		if len(placeholders(text, false)) > 0 {
			r.fail(rule, "this rule cannot be checked against %s, which has a placeholder", v.place)
		}
		return text
	}
	switch command, address := e.address().Get("command"), r.one(e.address(), urlKeys...); {
	case rule.kind() == '"':
		return r.text(rule) == e.name
	case rule.Get("serverName").isSet():
		return r.text(rule.Get("serverName")) == e.name
	case rule.Get("serverUrl").isSet():
		literal := strings.NewReplacer("?", "\x00").Replace // In a URL it is no wildcard.
		return address.isSet() && glob(literal(r.text(rule.Get("serverUrl"))), literal(strings.TrimSpace(written(address))), true)
	case rule.Get("serverCommand").isSet():
		want, words := read[[]string](r, rule.Get("serverCommand")), append([]Value{command}, e.address().Get("args").children()...)
		return command.isSet() && slices.EqualFunc(want, words, func(word string, v Value) bool { return word == r.text(v) || word == written(v) })
	}
	r.fail(rule, `want "serverName", "serverCommand" or "serverUrl"`)
	return false
}
