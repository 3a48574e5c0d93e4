package skills

import (
	"fmt"
	"path"
	"strings"
)

var hyphenate = strings.NewReplacer("_", "-", " ", "-", ".", "-")

// nameFor returns the name of a folder's skill, or "" if the folder's name makes none.
func nameFor(folder string) string {
	words := strings.FieldsFunc(hyphenate.Replace(strings.ToLower(folder)), func(r rune) bool { return r == '-' })
	if name := strings.Join(words, "-"); checkName(name) == nil {
		return name
	}
	return ""
}

// renames serve the folder of an outermost skill under the skill's name, as the extension requires.
type renames struct {
	to    map[string]string // By the folder's path.
	taken map[string]bool
}

// add fails if the new path is in use, since two folders would then share their URIs and rules.
func (r renames) add(w *walker, dir *place, name string) error {
	served := path.Join(dir.parent.path, name)
	if _, err := w.typeOf(dir.parent.real, name); err == nil || r.taken[served] {
		return fmt.Errorf("its folder would be served as %q, which another has; rename it", served)
	}
	r.to[dir.path], r.taken[served] = served, true
	w.log.Warn("skills: a folder is served under its skill's name", "path", dir.path, "name", name)
	return nil
}

func (r renames) apply(name string) string {
	for dir := range foldersAbove(name + "/") {
		if served, ok := r.to[dir]; ok {
			return served + name[len(dir):]
		}
	}
	return name
}

// applyAll also renames the paths that links pass through, which access rules follow.
func (r renames) applyAll(nodes []*node, skipped map[string][]string) map[string][]string {
	each := func(names []string) (served []string) {
		for _, name := range names {
			served = append(served, r.apply(name))
		}
		return served
	}
	for _, n := range nodes {
		n.path, n.via = r.apply(n.path), each(n.via)
	}
	renamed := map[string][]string{}
	for name, paths := range skipped {
		renamed[r.apply(name)] = each(paths)
	}
	return renamed
}
