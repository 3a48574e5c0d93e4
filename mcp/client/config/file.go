package config

import (
	"cmp"
	"fmt"
)

// Options configure [Load]. The zero value is safe.
type Options struct {
	// Ask gets the value of a "${input:id}" from the user, once for each id. It is not
	// called if the variable INPUT_ID is set. Without Ask, the input's default is used.
	Ask func(Input) (string, error)
	// Keys and ServerKeys name the program's own settings, at the top level and in a
	// server's entry. Other unknown keys get a warning.
	Keys, ServerKeys []string
}

// A File is a list of servers. It is not safe for concurrent use.
type File struct {
	// Root is the whole file.
	Root Value
	// Warnings tell of servers and top-level settings that were ignored.
	Warnings []error

	opts      Options
	workspace *workspace
	entries   []entry
	policies  policies
}

// Load reads a file of up to 32 MiB, and the rules that Claude Code, Cursor, Gemini CLI
// and OpenCode keep for theirs in the project and in the home folder. It starts nothing. A
// mistake in one server's entry is left for [File.Server] to report. opts may be nil.
func Load(path string, opts *Options) (*File, error) {
	doc, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	f := &File{opts: *cmp.Or(opts, &Options{})}
	if f.workspace, err = newWorkspace(doc, f.opts.Ask); err != nil {
		return nil, err
	}
	f.Root = rootOf(doc, f.workspace)
	r := newExpander(f.workspace)
	entries, used := findEntries(r.reader, f.Root, f.opts.Keys)
	f.entries, f.policies = entries, findPolicies(r, f.Root, entries)
	checkTopLevel(r.reader, f.Root, f.opts.Keys, used)
	for i, e := range f.entries {
		f.entries[i].off = f.policies.disabledBy(r, e)
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	f.Warnings = r.warnings
	return f, nil
}

// Names returns the names of the servers that are enabled, sorted within each section
// of the file.
func (f *File) Names() []string {
	var names []string
	for _, e := range f.entries {
		if !e.off.Exists() {
			names = append(names, e.name)
		}
	}
	return names
}

// Server reads one server's entry, and fills in its placeholders from the environment
// as it is now. A server that is disabled is an error.
func (f *File) Server(name string) (*Server, error) {
	var disabled error
	for _, e := range f.entries {
		switch {
		case e.name != name:
		case e.off.Exists():
			disabled = e.off.Errorf("this disables the server %q", name)
		default:
			r := newExpander(f.workspace)
			checkEntry(r.reader, e, f.opts.Keys, f.opts.ServerKeys)
			return readServer(r, e, f.policies)
		}
	}
	return nil, cmp.Or(disabled, fmt.Errorf("%s: no server is named %q; there are %q", f.Root.doc.path, name, f.Names()))
}
