package main

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// wants reports whether a file at or below start fits the extension and the glob.
// A glob may be relative to start or to the served folder.
func (s *search) wants(start, name string) bool {
	relative := strings.TrimPrefix(name, start+"/")
	return hasExtension(name, s.Extension) && (s.Glob == "" || slices.ContainsFunc(s.globs, func(glob string) bool {
		fromTop, isFull := strings.CutPrefix(glob, "/")
		return fits(fromTop, name) || !isFull && relative != name && fits(glob, relative)
	}))
}

// fits matches a name however its accents are written.
func fits(glob, name string) bool { return doublestar.MatchUnvalidated(glob, norm.NFC.String(name)) }

// hasExtension takes go, .go and *.go alike, an ending such as _test.go, and a whole
// name such as go.mod. Case does not matter.
func hasExtension(name, extension string) bool {
	name, extension = strings.ToLower(path.Base(name)), strings.ToLower(strings.TrimSpace(extension))
	ending := strings.TrimLeft(extension, "*")
	switch {
	case strings.Trim(extension, "*.") == "":
		return true
	case strings.ContainsAny(ending[:1], "._-") || ending != extension && strings.Contains(ending, "."):
		return strings.HasSuffix(name, ending)
	}
	return name == ending || strings.HasSuffix(name, "."+ending)
}
