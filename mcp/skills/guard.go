package skills

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// A rulebook works out which access rules apply to a node. A link must not open what is
// closed, so a node has the rules of every path that it is reached through.
type rulebook struct {
	byPath map[string]*node
	// skipped has the paths of a SKILL.md, by its own path, if byPath lacks it.
	skipped map[string][]string
	// scopes has Options.FolderScopes, under every path of each folder.
	scopes map[string][]string
	common []string
}

func newRulebook(byPath map[string]*node, skipped map[string][]string, opts *Options) *rulebook {
	r := &rulebook{byPath: byPath, skipped: skipped, scopes: map[string][]string{}, common: opts.Scopes}
	for dir, scopes := range opts.FolderScopes {
		if folder := byPath[dir]; folder != nil {
			for _, name := range folder.paths() {
				r.scopes[name] = append(r.scopes[name], scopes...)
			}
		}
	}
	return r
}

// of returns the scopes that a node needs, and the paths of the other files that must be visible.
func (r *rulebook) of(n *node) (scopes, visible []string) {
	scopes = slices.Clone(r.common)
	pending, seen := n.paths(), map[string]bool{}
	for i := 0; i < len(pending); i++ {
		name := pending[i]
		if seen[name] {
			continue
		}
		seen[name] = true
		if name != n.path && r.isNameable(name, n) {
			visible = append(visible, name)
		}
		scopes = append(scopes, r.scopes[name]...)
		for dir := range foldersAbove(name) {
			scopes = append(scopes, r.scopes[dir]...)
			pending = append(pending, r.instructionsIn(dir)...)
		}
	}
	slices.Sort(scopes)
	return slices.Compact(scopes), visible
}

// instructionsIn returns the paths of a folder's SKILL.md, valid or not, or nil.
func (r *rulebook) instructionsIn(dir string) []string {
	name := dir + "/" + instructions
	if main := r.byPath[name]; main != nil && main.file != nil {
		return main.paths()
	}
	return r.skipped[name]
}

// isNameable reports whether a rule could mean a path that leads to n: whether it is a file
// in a skill, or among skills that n is not among. A file that skills only share has no URI,
// and a rule that lists what is allowed would refuse it.
func (r *rulebook) isNameable(name string, n *node) bool {
	if n.file == nil && path.Base(name) != instructions {
		return false
	}
	for dir := range foldersAbove(name) {
		if r.instructionsIn(dir) != nil || r.byPath[dir] != nil && !strings.HasPrefix(n.path, dir+"/") {
			return true
		}
	}
	return false
}

// foldersAbove yields the folders that hold a path, the innermost first.
func foldersAbove(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := strings.LastIndexByte(name, '/'); end > 0; end = strings.LastIndexByte(name[:end], '/') {
			if !yield(name[:end]) {
				return
			}
		}
	}
}
