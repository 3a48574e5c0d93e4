package main

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"
)

// These bound the work of a match. The alternatives of braces multiply.
const maxGlobs, maxGlobBytes = 256, 200

var (
	token        = regexp.MustCompile(`\[(\\.|[^\]])*\]|\\?.`) // A class, or a character.
	listGap      = regexp.MustCompile(`(\*\.\w+)[\s;|]+`)      // As in "*.go *.md".
	leavesFolder = regexp.MustCompile(`^(~|\w+:)/|(^|/)\.\.(/|$)`)
)

// readGlob returns the plain globs that a model may mean by one, for a search below start.
func (f *folder) readGlob(given, start string) ([]string, error) {
	glob := f.fromTop(listGap.ReplaceAllString(norm.NFC.String(strings.Trim(given, ", ")), "$1,"))
	if len(glob) > maxGlobBytes {
		return nil, fmt.Errorf("the glob has more than %d bytes", maxGlobBytes)
	}
	slashed := strings.ReplaceAll(glob, `\`, "/")
	globs := slices.DeleteFunc(expand("{"+slashed+"}"), func(g string) bool { return g == "" })
	switch {
	case len(globs) > maxGlobs:
		return nil, fmt.Errorf("the braces of the glob give more than %d alternatives", maxGlobs)
	case !doublestar.ValidatePattern(glob) && !doublestar.ValidatePattern(slashed):
		return nil, fmt.Errorf(`the glob %q is malformed; close each [ and {, or escape it with \`, given)
	case len(globs) == 0:
		return nil, fmt.Errorf("the glob %q names nothing; give one such as *.go, or leave it out", given)
	case slices.ContainsFunc(globs, func(g string) bool { return g[0] == '!' }):
		return nil, fmt.Errorf(`the glob %q starts with !, but it can only name the files to search; write \! for the character`, given)
	case slices.ContainsFunc(globs, func(g string) bool { return leavesFolder.MatchString(g) || glob == slashed && f.isElsewhere(g, start) }):
		return nil, fmt.Errorf("the glob %q is not a path in the served folder; give one relative to it, such as cmd/**/*.go", given)
	}
	globs = slices.Concat(globs, expand("{"+glob+"}"), expand(glob)) // A backslash may escape, and a comma may be part of a name.
	globs = slices.DeleteFunc(globs, func(g string) bool { return g == "" || !doublestar.ValidatePattern(g) })
	for i, g := range globs {
		globs[i] = inAnyCase(cleanGlob(g))
	}
	slices.Sort(globs)
	return slices.Compact(globs), nil
}

// fromTop replaces the served folder's full path, which is no pattern, at the start of each glob of a list.
func (f *folder) fromTop(glob string) string {
	for _, base := range []string{f.abs, f.resolved} {
		base = regexp.QuoteMeta(norm.NFC.String(strings.TrimSuffix(filepath.ToSlash(base), "/")))
		glob = regexp.MustCompile(`(?i)(^|[{,]\s*)`+strings.ReplaceAll(base+"(/|$)", "/", `[/\\]+`)).ReplaceAllString(glob, "$1/./")
	}
	return glob
}

// isElsewhere tells a full path outside the folder from a glob from its top, such as /cmd/*.go.
func (f *folder) isElsewhere(glob, start string) bool {
	first, _, deeper := strings.Cut(glob[1:], "/")
	return glob[0] == '/' && deeper && first != "." && !slices.ContainsFunc([]string{".", start}, func(dir string) bool {
		entries, _ := fs.ReadDir(anyNames{f.root}, dir)
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return fits(inAnyCase(first), e.Name()) })
	})
}

// expand returns a glob for each alternative of the braces. It stops soon after maxGlobs.
func expand(glob string) (globs []string) {
	var choices []string
	depth, open, from := 0, 0, 0
	for _, span := range token.FindAllStringIndex(glob, -1) {
		switch i := span[0]; glob[i] {
		case '{':
			if depth++; depth == 1 {
				open, from = i, i+1
			}
		case ',':
			if depth == 1 {
				choices, from = append(choices, glob[from:i]), i+1
			}
		case '}':
			if depth--; depth == 0 {
				for _, choice := range append(choices, glob[from:i]) {
					if len(globs) <= maxGlobs {
						globs = append(globs, expand(glob[:open]+strings.TrimSpace(choice)+glob[i+1:])...)
					}
				}
				return globs
			}
		}
	}
	return []string{glob}
}

// slips come from *.{.gif,.png} and src/**.go.
var slips = strings.NewReplacer("*..", "*.", "/**.", "/**/*.")

// cleanGlob leaves a leading slash only on a glob that was a full path. One that ends with no
// wildcard also names the files in a folder.
func cleanGlob(glob string) string {
	_, last := path.Split(glob)
	if !strings.HasPrefix(glob, "/./") {
		glob = anchored(glob)
	}
	if !strings.ContainsAny(last, "*?") {
		glob += "/**"
	}
	return path.Clean(slips.Replace(glob))
}

// inAnyCase makes each letter match in either case, except in a class such as [A-Z].
func inAnyCase(glob string) string {
	return token.ReplaceAllStringFunc(glob, func(t string) string {
		if lower, upper := strings.ToLower(t), strings.ToUpper(t); t[0] != '[' && lower != upper {
			return "[" + t + lower + upper + "]"
		}
		return t
	})
}
