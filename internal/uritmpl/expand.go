package uritmpl

import (
	"slices"
	"strings"
)

// expand returns the URI that a client makes of some variables, and reports whether it
// fits the template. It does not while a variable that the template needs is empty.
func (t *Template) expand(vars map[string]string) (uri string, complete bool) {
	uri = expression.ReplaceAllStringFunc(t.text, func(text string) string {
		match := expression.FindStringSubmatch(text)
		return expandOne(match[1], strings.Split(match[2], ","), vars)
	})
	_, complete = t.Match(uri)
	return uri, complete
}

// expandOne follows RFC 6570 for strings. An exploded value keeps its slashes, as Match
// gives it with them.
func expandOne(operator string, specs []string, vars map[string]string) string {
	first, separator, kept := operator, operator, "-._~"
	switch operator {
	case "":
		separator = ","
	case "+", "#":
		first, separator, kept = strings.TrimPrefix(operator, "+"), ",", kept+":/?#[]@!$&'()*+,;="
	case "?":
		separator = "&"
	}
	var parts []string
	for _, spec := range specs {
		name := nameOf(spec)
		switch value := vars[name]; {
		case value == "":
		case operator == "?" || operator == "&" || operator == ";":
			parts = append(parts, name+"="+escape(value, kept))
		case strings.HasSuffix(spec, "*"):
			parts = append(parts, escape(value, kept+"/"))
		default:
			parts = append(parts, escape(value, kept))
		}
	}
	if parts == nil {
		return ""
	}
	return first + strings.Join(parts, separator)
}

// escape keeps ASCII letters and digits, and the characters of kept.
func escape(value, kept string) string {
	var text []byte
	for _, c := range []byte(value) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte(kept, c) >= 0 {
			text = append(text, c)
		} else {
			text = appendEscape(text, c)
		}
	}
	return string(text)
}

// has reports whether the template has a variable of that name.
func (t *Template) has(name string) bool {
	return name != "" && slices.ContainsFunc(t.groups, func(g group) bool { return g.name == name || slices.Contains(g.query, name) })
}
