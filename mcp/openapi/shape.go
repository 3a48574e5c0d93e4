package openapi

import (
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A pathShape is a path template, for telling which paths a router would give to it.
type pathShape struct {
	prefix   string // The text before the first placeholder.
	literals int    // The length of all the text.
	varies   bool   // It has a placeholder.
	spans    bool   // It has one that takes several segments.
	resource string // The name of the last such placeholder, in lower case.
	pattern  func() *regexp.Regexp
}

// shapeOf reads a template, in which the spanning placeholders take several segments.
func shapeOf(template string, spanning []string) pathShape {
	if end := strings.IndexAny(template, "?#"); end >= 0 {
		template = template[:end]
	}
	var s pathShape
	template = lenientPath(placeholder.ReplaceAllStringFunc(template, func(written string) string {
		if !slices.Contains(spanning, written) {
			return "{-}"
		}
		s.spans, s.resource = true, strings.ToLower(placeholderKey(written))
		if _, segments, ok := strings.Cut(strings.Trim(written, "{}"), "="); ok { // As in {name=shelves/*}.
			return strings.NewReplacer("**", "{+}", "*", "{-}").Replace(segments)
		}
		return "{+}"
	}))
	texts := placeholder.Split(template, -1)
	s.prefix, s.literals, s.varies = texts[0], len(strings.Join(texts, "")), len(texts) > 1
	s.pattern = sync.OnceValue(func() *regexp.Regexp {
		wildcards := strings.NewReplacer(`\{\+\}`, ".*", `\{-\}`, "[^/]*")
		return regexp.MustCompile("(?s)^" + wildcards.Replace(regexp.QuoteMeta(template)) + "$")
	})
	return s
}

// lenientPath reads a path as the most lenient routers do: unescaped before it is split,
// with extra slashes dropped, and in either case. The result is valid UTF-8.
func lenientPath(escaped string) string {
	return path.Clean("/" + strings.ToLower(unescaped(escaped, url.PathUnescape)))
}

// fits reports whether a path from lenientPath has the shape.
func (s pathShape) fits(path string) bool {
	return strings.HasPrefix(path, s.prefix) && s.pattern().MatchString(path)
}

// outranks reports whether a router may prefer s for a path that fits both shapes.
func (s pathShape) outranks(other pathShape) bool {
	return s.literals > other.literals || other.spans && (!s.spans || len(s.prefix) > len(other.prefix))
}

// mayOwn reports whether a path that fits both shapes may be s's, where only the names of
// their placeholders differ, as in Google's /v1/{+topic} and /v1/{+subscription}. Google
// names a placeholder for the collection before the last segment, or calls it name or parent.
func (s pathShape) mayOwn(filled string, other pathShape) bool {
	if !s.spans || s.resource == other.resource || other.outranks(s) {
		return false
	}
	collection := path.Base(path.Dir(filled))
	isOf := func(resource string) bool { return strings.HasPrefix(collection, strings.TrimSuffix(resource, "y")) }
	return isOf(s.resource) || !isOf(other.resource) && slices.Contains(resourceNames, s.resource)
}
