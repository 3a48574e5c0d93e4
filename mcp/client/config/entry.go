package config

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	urlKeys  = []string{"url", "serverUrl", "httpUrl"}
	typeKeys = []string{"type", "transportType", "transport"}
	onKeys   = []string{"enabled", "enable", "isActive", "active"}
	offKeys  = []string{"disabled", "disable"}
)

// An entry is a server that has not been read yet.
type entry struct {
	name  string
	value Value
	off   Value // The setting that disables it, if it exists.
}

// address returns the object that says where the server is. Cline nests it under "transport".
func (e entry) address() Value {
	if nested := e.value.Get("transport"); hasAddress(nested) {
		return nested
	}
	return e.value
}

func hasAddress(v Value) bool {
	return slices.ContainsFunc(append(v.all(urlKeys...), v.all("command")...), func(where Value) bool { return where.kind() != '{' })
}

// isEntry reports whether v says where a server is.
func isEntry(v Value) bool { return hasAddress(v) || hasAddress(v.Get("transport")) }

// switchedOff returns the key of an entry that disables it, if one exists.
func switchedOff(r *reader, e entry) Value {
	if v := r.one(e.value, offKeys...); read[bool](r, v) {
		return v
	}
	if v := r.one(e.value, onKeys...); v.isSet() && !read[bool](r, v) {
		return v
	}
	return Value{}
}

// projectSettings returns what Claude Code's file says of the nearest project that holds
// the working directory.
func projectSettings(root Value) Value {
	projects := root.Get("projects").children()
	dir, _ := os.Getwd()
	for ; len(projects) > 0; dir = filepath.Dir(dir) {
		if i := slices.IndexFunc(projects, func(p Value) bool { return filepath.Clean(p.key()) == dir }); i >= 0 {
			return projects[i]
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	root.node = nil
	return root
}

// A finder collects the entries of a file.
type finder struct {
	*reader
	entries []entry
}

// findEntries finds the servers, wherever a client keeps them. keys are the program's
// own settings. used are the top-level keys that look like servers themselves.
func findEntries(r *reader, root Value, keys []string) (entries []entry, used []string) {
	f := &finder{reader: r}
	for _, key := range []string{"mcpServers", "servers", "context_servers"} {
		for _, section := range root.all(key) {
			f.addSection(section)
		}
	}
	f.addSection(root.Get("augment.advanced", "mcpServers"))
	f.addMCP(r.one(root, "mcp"))
	if local := projectSettings(root).Get("mcpServers"); local.isSet() { // These replace the user's.
		f.entries = slices.DeleteFunc(f.entries, func(e entry) bool {
			return slices.ContainsFunc(local.children(), func(v Value) bool { return v.key() == e.name })
		})
		f.addSection(local)
	}
	bare := slices.DeleteFunc(root.children(), func(v Value) bool { return !isEntry(v) || among(v.key(), keys) })
	switch {
	case len(f.entries) > 0: // No client runs these, and other settings have a "command" too.
		for _, v := range bare {
			f.warn(v, "ignored: if this is a server, move it to the section that has the others")
			used = append(used, v.key())
		}
	case isEntry(root):
		name, _, _ := strings.Cut(strings.TrimLeft(filepath.Base(root.doc.path), "."), ".")
		f.entries = []entry{{name: name, value: root}}
		for _, v := range root.children() {
			used = append(used, v.key())
		}
	default:
		f.add(bare)
		for _, e := range f.entries {
			used = append(used, e.name)
		}
	}
	return f.entries, used
}

// addMCP reads "mcp". OpenCode 1 keeps servers in it, OpenCode 2 and VS Code keep them in its
// "servers", and Gemini CLI keeps rules there.
func (f *finder) addMCP(mcp Value) {
	if isEntry(mcp) {
		return
	}
	section := mcp.Get("servers")
	hasSection := section.isSet() && !isEntry(section)
	if hasSection {
		f.addSection(section)
	}
	var direct []Value
	for _, v := range mcp.children() {
		switch key := v.key(); {
		case !isEntry(v) && (!v.isSet() || among(key, []string{"servers", "inputs", "timeout", "allowed", "excluded"})):
		case v.kind() != '{', hasSection && !isEntry(v):
			f.warn(v, "ignored")
		case hasSection && slices.ContainsFunc(section.children(), func(other Value) bool { return other.key() == key }):
			f.warn(v, `ignored: the server of this name under "servers" replaces it`)
		default:
			direct = append(direct, v)
		}
	}
	f.add(direct)
}

func (f *finder) addSection(section Value) {
	if section.kind() != '[' {
		f.add(f.object(section))
		return
	}
	for _, v := range section.children() {
		if !v.Get("name").isSet() {
			f.fail(section, "want an object with a key for each server")
			return
		}
		f.addEntry(entry{name: f.text(v.Get("name")), value: v})
	}
}

func (f *finder) add(members []Value) {
	slices.SortFunc(members, func(a, b Value) int { return cmp.Compare(a.key(), b.key()) })
	for _, v := range members {
		f.addEntry(entry{name: v.key(), value: v})
	}
}

// maxServers bounds the work for one file.
const maxServers = 1000

func (f *finder) addEntry(e entry) {
	switch {
	case len(f.entries) == maxServers:
		f.faults = addOnce(f.faults, fmt.Errorf("%s: the file has more than %d servers", e.value.doc.path, maxServers))
	case e.value.kind() != '{':
		f.fail(e.value, "want an object")
	case e.value.place.Parent() == "/context_servers" && !isEntry(e.value) && !e.value.Get("command").isSet() && len(e.value.all("settings", "source")) > 0:
		f.warn(e.value, "ignored: only Zed can run an extension")
	case !switchedOff(f.reader, e).Exists() && slices.ContainsFunc(f.entries, func(other entry) bool { return other.name == e.name && !switchedOff(f.reader, other).Exists() }):
		f.fail(e.value, "another server is named %q", e.name)
	default:
		f.entries = append(f.entries, e)
	}
}
