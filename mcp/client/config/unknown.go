package config

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// restricting matches a key that looks as if it limits what a server may do.
	restricting = regexp.MustCompile(`allow|deny|denied|block|banned|exclu|inclu|disabl|restrict|forbid|whitelist|blacklist|permi|polic|sandbox|readonly|filter|access$`)
	toolList    = regexp.MustCompile(`tool(s|list|names|sets?)$`)
	aboutMCP    = regexp.MustCompile(`mcp|^[^.]*(tool|server)[^.]*$|^(allow|deny|exclude|include)(list)?$`)

	addressKeys = slices.Concat(urlKeys, []string{"command", "args", "env", "environment", "envFile", "cwd", "working_directory", "headers", "requestInit"})
	entryKeys   = slices.Concat(addressKeys, typeKeys, oauthKeys, allowKeys, banKeys, onKeys, offKeys, []string{
		"timeout",
		"name", "description", "source", "gallery", "version", "$schema", // These only describe.
	})
	// hostKeys say what a client does without asking its user, or when it loads tools.
	hostKeys = []string{"autoApprove", "alwaysAllow", "trust", "deferTools", "filterMapping", "sandbox"}
	topKeys  = slices.Concat(policyKeys, []string{"mcpServers", "servers", "context_servers", "augment.advanced", "projects", "inputs", "$schema"})
)

// checkEntry reports the keys of a server's entry that nothing reads. keys and serverKeys
// are those of [Options].
func checkEntry(r *reader, e entry, keys, serverKeys []string) {
	entry, isNested := e.value, e.address().node != e.value.node
	checkTransport(r, entry.Get("transport"), isNested)
	checkSpellings(r, entry, serverKeys)
	for _, v := range entry.children() {
		switch key := fold(v.key()); {
		case isNested && among(key, addressKeys) && !v.isEmpty():
			r.warn(v, `ignored: it belongs in "transport"`)
		case among(key, entryKeys), among(key, serverKeys):
		case entry.place == "" && (among(key, keys) || key == "inputs"):
		case key == "sandbox" && asksForSandbox(v):
			r.fail(v, cannotEnforce)
		case among(key, hostKeys):
			if !v.isEmpty() {
				r.warn(v, "ignored")
			}
		case among(key, keys) && v.kind() == '{':
			r.fail(v, "did you mean %q at the top level?", v.key())
		case restricts(v):
			r.fail(v, cannotEnforce)
		default:
			r.warn(v, "ignored")
		}
	}
}

// checkTransport reports the keys of Cline's nested object that nothing reads.
func checkTransport(r *reader, transport Value, isRead bool) {
	for _, v := range transport.children() {
		switch {
		case among(v.key(), typeKeys), isRead && among(v.key(), addressKeys):
		case restricts(v):
			r.fail(v, cannotEnforce)
		default:
			r.warn(v, "ignored")
		}
	}
}

// restricts reports whether an unknown setting of an entry, or any within it, looks as if
// it limits what the server may do.
func restricts(v Value) bool {
	key := fold(v.key())
	turnsOff := func(inner Value) bool {
		return inner.kind() == 'f' || inner.Get("enabled").kind() == 'f' || denies(inner)
	}
	return listsTools(v) || restricting.MatchString(key) && (!v.isEmpty() || isAllowList(v)) ||
		strings.Contains(key, "tool") && slices.ContainsFunc(v.children(), turnsOff) ||
		slices.ContainsFunc(v.children(), restricts)
}

// listsTools reports whether v names tools. Even an empty list may be of the only ones allowed.
func listsTools(v Value) bool {
	return toolList.MatchString(fold(v.key())) && (v.kind() == '[' || v.kind() == '"' && isGiven(v))
}

// asksForSandbox is false for VS Code's object, which is only for a server that asks for one.
func asksForSandbox(v Value) bool { return v.kind() == 't' || v.kind() == '"' && isGiven(v) }

var allowing = regexp.MustCompile(`allow|inclu|white|permi`)

// isAllowList reports whether v would restrict even if it is empty or false.
func isAllowList(v Value) bool { return v.isSet() && allowing.MatchString(fold(v.key())) }

// checkTopLevel reports the top-level keys that nothing reads, other than the program's
// keys and used. An editor's file has many that have nothing to do with servers.
func checkTopLevel(r *reader, root Value, keys, used []string) {
	checkSpellings(r, root, keys)
	var ignored []Value
	for _, v := range root.children() {
		switch key := fold(v.key()); {
		case among(key, topKeys), among(key, keys), slices.Contains(used, v.key()):
		case key == "coretools": // Gemini CLI's built-in tools.
			ignored = append(ignored, v)
		case aboutMCP.MatchString(key) && (restricting.MatchString(key) && !v.isEmpty() || listsTools(v) && !v.isEmpty()), hasDenial(v):
			r.fail(v, cannotEnforce)
		default:
			ignored = append(ignored, v)
		}
	}
	warnIgnored(r, ignored)
	// Gemini CLI runs its servers in its sandbox.
	for _, v := range []Value{root.Get("sandbox"), root.Get("tools", "sandbox")} {
		if asksForSandbox(v) {
			r.fail(v, cannotEnforce)
		}
	}
	for _, v := range root.Get("experimental").children() {
		if fold(v.key()) != "policies" && hasDenial(v) {
			r.fail(v, cannotEnforce)
		}
	}
	for _, v := range root.Get("mcp").children() {
		if key := fold(v.key()); (v.kind() != '{' || !isEntry(v) && denies(v)) && key != "allowed" && key != "excluded" && restricting.MatchString(key) && !v.isEmpty() {
			r.fail(v, cannotEnforce)
		}
	}
}

// hasDenial finds OpenCode's statements under a misspelt or misplaced key.
func hasDenial(v Value) bool {
	return slices.ContainsFunc(v.children(), func(rule Value) bool { return denies(rule.Get("effect")) })
}

// warnIgnored gives an editor's many settings one warning, so that they hide no other.
func warnIgnored(r *reader, settings []Value) {
	var keys []string
	for _, v := range settings {
		keys = append(keys, v.key())
	}
	if len(keys) == 1 {
		r.warn(settings[0], "ignored")
	} else if len(keys) > 1 {
		r.warn(settings[0], "ignored, as are %q", keys[1:])
	}
}

// checkSpellings refuses two spellings of a program's key, of which it would read one.
func checkSpellings(r *reader, v Value, keys []string) {
	for _, key := range keys {
		r.one(v, key)
	}
}
