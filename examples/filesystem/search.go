package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"unicode/utf8"
)

const (
	maxMatches = 100
	// margin is how many bytes of a long line are shown on each side of a match.
	margin = 200
)

type searchIn struct {
	Pattern    string `json:"pattern,omitempty" jsonschema:"plain text to find within a line, not a regular expression; leave it out to list the files that fit glob" maxLength:"1000"`
	IgnoreCase bool   `json:"ignore_case,omitempty" jsonschema:"let upper and lower case match each other, in pattern; glob ignores case, except in a class such as [A-Z]"`
	Glob       string `json:"glob,omitempty" jsonschema:"only files that fit this glob, such as *.{ts,tsx} at any depth, or cmd/**/main.go" maxLength:"4096"`
	Extension  string `json:"file_extension,omitempty" jsonschema:"only files with this extension or ending, such as go, .md or _test.go"`
	Path       string `json:"path" jsonschema:"the folder or file to search, relative to the served folder" maxLength:"4096" default:"."`
	Offset     int    `json:"offset,omitempty" jsonschema:"how many matches to skip" minimum:"0"`
}

// A search is the state of one call.
type search struct {
	searchIn
	globs     []string
	spellings [][]byte
	anyCase   *regexp.Regexp // Nil if case matters.
	longest   int

	text                    []byte
	files, matches, skipped int
	// What a match may have been missed in.
	unreadable, notUTF8 gap
}

// A gap counts files, and keeps the first as an example.
type gap struct {
	count int
	first string
}

func (g *gap) add(name string) {
	if g.count++; g.count == 1 {
		g.first = name
	}
}

func newSearch(in searchIn) (*search, error) {
	switch {
	case in.Pattern == "" && in.Glob == "":
		return nil, errors.New("give a pattern to find text, or a glob to find files")
	case strings.ContainsAny(in.Pattern, "\r\n"):
		return nil, errors.New("the pattern has a line break, but a match is within one line; search for one of its lines")
	case strings.ContainsAny(in.Extension, "{,"):
		return nil, errors.New("file_extension takes one extension; for several, give a glob such as *.{go,md}")
	}
	s := &search{searchIn: in}
	var quoted []string
	for _, spelling := range spellings(in.Pattern) {
		s.spellings, s.longest = append(s.spellings, []byte(spelling)), max(s.longest, len(spelling))
		quoted = append(quoted, regexp.QuoteMeta(spelling))
	}
	if in.IgnoreCase {
		s.anyCase = regexp.MustCompile("(?i)" + strings.Join(quoted, "|")) // Arguments are valid UTF-8.
	}
	return s, nil
}

func (f *folder) search(ctx context.Context, in searchIn) (string, error) {
	s, err := newSearch(in)
	if err != nil {
		return "", err
	}
	start, info, err := f.find(in.Path)
	if err != nil {
		return "", err
	} else if !info.IsDir() && !info.Mode().IsRegular() {
		return "", cannotRead(in.Path, errSpecial)
	}
	if in.Glob != "" {
		if s.globs, err = f.readGlob(in.Glob, start); err != nil {
			return "", err
		}
	}
	s.skipped, err = f.walk(ctx, start, func(name string, err error) error {
		switch {
		case err != nil || !s.wants(start, name):
		case in.Pattern != "":
			err = s.file(ctx, f, name)
		default:
			s.files++
			if s.matches++; s.matches > s.Offset {
				s.text = fmt.Appendln(s.text, showName(name))
			}
		}
		if errors.Is(err, errBinary) && name == start {
			return cannotRead(in.Path, err)
		} else if err != nil && !errors.Is(err, errBinary) {
			s.unreadable.add(name)
		}
		if s.full() {
			return fs.SkipAll
		}
		return ctx.Err()
	})
	if err != nil {
		return "", err
	}
	return report(s.text, s.notes()...), nil
}

func (s *search) full() bool { return s.matches-s.Offset >= maxMatches }

func (s *search) file(ctx context.Context, f *folder, name string) error {
	var window []byte // A piece, after enough of its line for a match that spans two.
	matched, valid := 0, true
	err := f.scan(ctx, name, func(p piece) bool {
		valid = valid && utf8.Valid(p.text)
		kept := window[charStart(window, len(window)-s.longest-margin):]
		if p.column == 1 {
			kept = nil
		}
		window = append(append(window[:0], kept...), p.text...)
		if at := s.index(window); at >= 0 && p.line != matched {
			matched = p.line
			if s.matches++; s.matches > s.Offset {
				s.show(name, piece{window, p.line, p.column - len(kept)}, at)
			}
		}
		return !s.full()
	})
	if err == nil {
		s.files++
	}
	// ASCII is the same in the encodings that such a file is likely to have.
	if !valid && utf8.RuneCountInString(s.Pattern) < len(s.Pattern) {
		s.notUTF8.add(name)
	}
	return err
}

func (s *search) index(text []byte) int {
	if s.anyCase != nil {
		if span := s.anyCase.FindIndex(text); span != nil {
			return span[0]
		}
		return -1
	}
	for _, spelling := range s.spellings {
		if at := bytes.Index(text, spelling); at >= 0 {
			return at
		}
	}
	return -1
}

// show adds the match at p.text[at:].
func (s *search) show(name string, p piece, at int) {
	line := bytes.TrimRight(p.text, "\r\n")
	from, to := charStart(line, at-margin), charStart(line, at+s.longest+margin)
	s.text = fmt.Appendf(s.text, "%s:%d: %s", showName(name), p.line, line[from:to])
	// A piece with no ending is cut from a long line, unless it is a file's short last one.
	goesOn := !endsLine(p.text) && len(p.text) > maxPiece-utf8.UTFMax
	if p.column+from > 1 || to < len(line) || goesOn {
		s.text = fmt.Appendf(s.text, " [part of a long line; read_file from column %d has more]", p.column+from)
	}
	s.text = append(s.text, '\n')
}

func (s *search) notes() (notes []string) {
	switch {
	case s.full():
		notes = append(notes, fmt.Sprintf("Stopped at %d matches. Narrow the search, or for any more call search_files again with offset %d.", maxMatches, s.matches))
	case s.files == 0 && s.Pattern == "":
		notes = append(notes, "No matches: there is no file with this path, glob and file_extension.")
	case s.files == 0:
		notes = append(notes, "No matches: there is no text file with this path, glob and file_extension.")
	case s.matches == 0:
		notes = append(notes, fmt.Sprintf("No matches. Text files searched: %d. The pattern is plain text, and case matters without ignore_case.", s.files))
	case len(s.text) == 0:
		notes = append(notes, fmt.Sprintf("No more matches: there are %d in all.", s.matches))
	}
	if s.matches == 0 && s.skipped > 0 {
		notes = append(notes, fmt.Sprintf("Hidden or ignored files and folders skipped: %d. To search one, give it as the path.", s.skipped))
	}
	if g := s.unreadable; g.count > 0 {
		notes = append(notes, fmt.Sprintf("Files or folders that could not be read: %d, such as %q.", g.count, g.first))
	}
	if g := s.notUTF8; g.count > 0 {
		notes = append(notes, fmt.Sprintf("Files that are not UTF-8, where this pattern may be missed: %d, such as %q. Try a part of it that is ASCII.", g.count, g.first))
	}
	return notes
}
