package main

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// wants reports whether a file at or below start fits the extension and the glob.
// A glob may be relative to start or to the served folder.
func (s *search) wants(start, name string) bool {
	name = fold(name)
	relative := strings.TrimPrefix(name, fold(start)+"/")
	extensions := strings.FieldsFunc(fold(s.Extension), func(r rune) bool { return strings.ContainsRune("{}, ", r) })
	if len(extensions) > 1 && strings.Trim(extensions[0], "*.") == "" { // As in *.{go,md}.
		extensions = extensions[1:]
	}
	if len(extensions) > 0 && !slices.ContainsFunc(extensions, func(extension string) bool { return hasExtension(name, extension) }) {
		return false
	}
	return s.Glob == "" || slices.ContainsFunc(s.globs, func(glob string) bool {
		fromTop, isFull := strings.CutPrefix(glob, "/")
		return doublestar.MatchUnvalidated(fromTop, name) || !isFull && doublestar.MatchUnvalidated(glob, relative)
	})
}

// hasExtension takes go, .go and *.go alike, an ending such as _test.go, and a whole
// name such as go.mod.
func hasExtension(name, extension string) bool {
	name = path.Base(name)
	ending := strings.TrimLeft(extension, "*")
	switch {
	case strings.Trim(extension, "*.") == "":
		return true
	case strings.ContainsAny(ending[:1], "._-") || ending != extension && strings.Contains(ending, "."):
		return strings.HasSuffix(name, ending)
	}
	return name == ending || strings.HasSuffix(name, "."+ending)
}
