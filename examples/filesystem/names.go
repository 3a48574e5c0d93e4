package main

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// showName quotes each part of a path that a model could not copy from a result as
// it is, such as one with a line break or that is not UTF-8.
func showName(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		if !utf8.ValidString(part) || part != strings.TrimSpace(part) ||
			strings.ContainsFunc(part, func(r rune) bool { return !unicode.IsPrint(r) }) {
			parts[i] = strconv.Quote(part)
		}
	}
	return strings.Join(parts, "/")
}

// respell returns a path as it is on disk, if its parts are quoted by showName or
// have their accents written the other way.
func (f *folder) respell(given string) (name string, ok bool) {
	for part := range strings.SplitSeq(given, "/") {
		tries := spellings(part)
		if unquoted, err := strconv.Unquote(part); err == nil {
			tries = append(tries, unquoted)
		}
		i := slices.IndexFunc(tries, func(try string) bool {
			_, err := f.root.Lstat(path.Join(name, try))
			return err == nil
		})
		if i < 0 {
			return "", false
		}
		name = path.Join(name, tries[i])
	}
	return name, true
}

// spellings returns text first, and then what looks the same: an accent can be
// saved as part of its letter or after it.
func spellings(text string) []string {
	list := []string{text}
	for _, form := range []norm.Form{norm.NFC, norm.NFD} {
		if other := form.String(text); !slices.Contains(list, other) {
			list = append(list, other)
		}
	}
	return list
}

// anyNames is like [os.Root.FS], but also takes names that are not UTF-8.
type anyNames struct{ *os.Root }

// Open does not wait for a writer if name has just become a FIFO.
func (a anyNames) Open(name string) (fs.File, error) {
	file, err := a.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}
