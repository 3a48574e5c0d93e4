package openapi

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

// placeholder matches a variable of a server's URL or a parameter of a path.
var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// A pathShape is a path template: for each segment, the texts around its placeholders.
type pathShape struct {
	segments [][]string
	literals int // The length of all the texts and slashes.
}

func shapeOf(template string) (s pathShape) {
	if end := strings.IndexAny(template, "?#"); end >= 0 {
		template = template[:end]
	}
	for _, segment := range segmentsOf(template) {
		texts := placeholder.Split(segment, -1)
		s.segments, s.literals = append(s.segments, texts), s.literals+1+len(strings.Join(texts, ""))
	}
	return s
}

// segmentsOf reads a path as the most lenient routers do: unescaped before it is split,
// with extra slashes dropped, and in either case.
func segmentsOf(escaped string) []string {
	plain, err := url.PathUnescape(escaped)
	if err != nil {
		plain = escaped
	}
	return strings.Split(path.Clean("/"+strings.ToLower(plain)), "/")[1:]
}

func (s pathShape) fits(segments []string) bool {
	return slices.EqualFunc(s.segments, segments, func(texts []string, segment string) bool {
		if len(texts) < 2 {
			return segment == strings.Join(texts, "")
		}
		rest, ok := strings.CutPrefix(segment, texts[0])
		for i := 1; ok && i < len(texts)-1; i++ {
			_, rest, ok = strings.Cut(rest, texts[i])
		}
		return ok && strings.HasSuffix(rest, texts[len(texts)-1])
	})
}

// checkPathValue refuses a value that would lead to another path, even on a server
// that unescapes a path before it cleans it.
func checkPathValue(v value) error {
	for _, m := range membersOf(v) {
		if m.value.Kind() == '[' { // Swagger writes its items as plain text too.
			if err := checkPathValue(m.value); err != nil {
				return err
			}
		}
	}
	texts := []string{textOf(v)}
	if members := membersOf(v); len(members) > 0 {
		texts = nil
		for _, m := range members {
			if texts = append(texts, textOf(m.value)); v.Kind() == '{' {
				texts = append(texts, m.key)
			}
		}
	} else if isComposite(v) {
		texts = []string{""}
	}
	for _, text := range texts {
		segments := strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' })
		if len(segments) == 0 || slices.Contains(segments, ".") || slices.Contains(segments, "..") {
			return fmt.Errorf(`it is part of the path, so it cannot be empty or have "." or ".." as a segment; got %.100s`, v)
		}
	}
	return nil
}
