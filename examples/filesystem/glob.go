package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// These bound the work of a match. The alternatives of braces multiply.
const maxBraces, maxGlobBytes = 4, 200

var (
	spacedPunctuation = regexp.MustCompile(`\s*,\s*|\{\s+|\s+\}`)
	leavesFolder      = regexp.MustCompile(`^(~|[a-z]:)[/\\]|(^|[/\\])\.\.([/\\]|$)`)
)

// fold makes names equal that differ only in case, or in how an accent is written.
func fold(name string) string { return strings.ToLower(norm.NFC.String(name)) }

// readGlob returns the folded globs that a model may mean by one, for a search below start.
// A space, a comma or a backslash may also be meant literally, so each is read both ways.
func (f *folder) readGlob(given, start string) (globs []string, _ error) {
	glob := strings.TrimSpace(fold(given))
	if rest, ok := strings.CutPrefix(glob, "file://"); ok {
		glob = strings.TrimPrefix(rest, "localhost")
		if decoded, err := url.PathUnescape(glob); err == nil {
			glob = fold(decoded)
		}
	}
	glob = f.fromTop(glob)
	switch {
	case len(glob) > maxGlobBytes || strings.Count(glob, "{") > maxBraces:
		return nil, fmt.Errorf("the glob has more than %d bytes, or more than %d pairs of braces", maxGlobBytes, maxBraces)
	case strings.Trim(glob, "{}, ") == "":
		return nil, fmt.Errorf("the glob %q names nothing; give one such as *.go, or leave it out", given)
	}
	for _, item := range splitList(spacedPunctuation.ReplaceAllStringFunc(glob, strings.TrimSpace)) {
		slashed := strings.ReplaceAll(item, `\`, "/")
		switch {
		case item[0] == '!':
			return nil, fmt.Errorf(`the glob %q starts with !, but it can only name the files to search; write \! for the character`, given)
		case leavesFolder.MatchString(item) || item[0] == '/' && !f.startsInside(item, start):
			return nil, fmt.Errorf("the glob %q is outside the served folder; give one relative to it, such as cmd/**/*.go", given)
		case !doublestar.ValidatePattern(item) && !doublestar.ValidatePattern(slashed):
			return nil, fmt.Errorf(`the glob %q is malformed; close each [ and {, or escape it with \`, given)
		}
		globs = append(globs, cleanGlob(item), cleanGlob(slashed))
	}
	globs = append(globs, cleanGlob(glob))
	slices.Sort(globs)
	return slices.DeleteFunc(slices.Compact(globs), func(g string) bool { return !doublestar.ValidatePattern(g) }), nil
}

// fromTop replaces the served folder's full path, which is no pattern, at the start of each glob of a list.
func (f *folder) fromTop(glob string) string {
	lead := `[/\\]+`
	if filepath.VolumeName(f.abs) != "" {
		lead = `[/\\]*`
	}
	for _, base := range []string{f.abs, f.resolved} {
		base = strings.ReplaceAll(regexp.QuoteMeta(strings.Trim(fold(filepath.ToSlash(base)), "/")), "/", `[/\\]+`)
		glob = regexp.MustCompile(`(^|,\s*)`+lead+base+`(?:[/\\]|$)`).ReplaceAllString(glob, "$1/./")
	}
	return glob
}

// startsInside tells a glob from the top, such as /cmd/*.go, from a full path elsewhere.
func (f *folder) startsInside(glob, start string) bool {
	first, _, deeper := strings.Cut(glob[1:], "/")
	return !deeper || first == "." || slices.ContainsFunc([]string{".", start}, func(dir string) bool {
		entries, _ := fs.ReadDir(anyNames{f.root}, dir)
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return doublestar.MatchUnvalidated(first, fold(e.Name())) })
	})
}

// splitList splits at the commas that are outside braces and brackets.
func splitList(glob string) []string {
	depth := 0
	marked := strings.Map(func(r rune) rune {
		if r == '{' || r == '[' {
			depth++
		} else if r == '}' || r == ']' {
			depth--
		} else if r == ',' && depth <= 0 {
			return 0
		}
		return r
	}, glob)
	return strings.FieldsFunc(marked, func(r rune) bool { return r == 0 })
}

// cleanGlob leaves a leading slash only on a glob that was a full path. One that ends in a
// slash names all files of a folder.
func cleanGlob(glob string) string {
	if strings.HasSuffix(glob, "/") || glob == "." {
		glob += "/**"
	}
	if strings.HasPrefix(glob, "/./") {
		return path.Clean(glob)
	}
	return path.Clean(anchored(glob))
}
