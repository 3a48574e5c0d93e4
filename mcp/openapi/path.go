package openapi

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// placeholder matches a variable of a server's URL or a parameter of a path.
var placeholder = regexp.MustCompile(`\{[^{}]+\}`)

// placeholderKey returns the name of a placeholder's parameter, without the braces and
// the marks of {+name}, {*name}, {name+} and {name=shelves/*}.
func placeholderKey(written string) string {
	key, _, _ := strings.Cut(written, "=")
	return strings.Trim(key, "{}+*")
}

var (
	spanningMark    = regexp.MustCompile(`^\{[+*]|\+\}$|=.*(/|\*\*)`)
	afterCollection = regexp.MustCompile(`s/$|\}/$`)
	// resourceNames are what Google calls the full name of a resource of any type.
	resourceNames = []string{"name", "parent", "resource"}
	afterVersion  = regexp.MustCompile(`/v\d[^/]*/$`)
)

// spanning returns the placeholders of an operation's path whose values keep their slashes.
// GitHub's x-multi-segment is no such mark: GitHub advises escaping those values.
func (d *document) spanning(e *endpoint) []string {
	// APIs.guru drops the + from Google's paths. It stands before the names of resources.
	fromGoogle := slices.ContainsFunc(d.root.get("info").get("x-origin").list(), func(origin node) bool {
		return origin.get("format").text() == "google"
	})
	var found []string
	for _, at := range placeholder.FindAllStringIndex(e.path, -1) {
		written := e.path[at[0]:at[1]]
		before := e.path[:at[0]] // The version may be in the server's URL. After a collection, a value is an id.
		isResource := fromGoogle && (afterVersion.MatchString(before) || slices.Contains(resourceNames, placeholderKey(written)) && !afterCollection.MatchString(before))
		if isResource || spanningMark.MatchString(written) || d.declaresSlashes(e, placeholderKey(written)) {
			found = append(found, written)
		}
	}
	return found
}

func (d *document) declaresSlashes(e *endpoint, key string) bool {
	for _, written := range slices.Concat(e.operation.get("parameters").list(), e.item.get("parameters").list()) {
		p, _ := d.resolve(written) // One that cannot be read declares nothing.
		if p.get("in").text() == "path" && p.get("name").text() == key {
			// OpenAPI 3.2 defines allowReserved for paths, and still has a slash escaped.
			return p.get("x-reservedExpansion").isTrue() || p.get("x-ms-skip-url-encoding").isTrue() ||
				p.get("allowReserved").isTrue() && !d.atLeast("3.2")
		}
	}
	return false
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
