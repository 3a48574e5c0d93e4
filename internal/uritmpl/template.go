// Package uritmpl matches URIs against RFC 6570 templates, however they are
// percent-encoded, in time linear in the length of the URI. It also gives a URI the
// declared case of its scheme and host.
package uritmpl

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

var expression = regexp.MustCompile(`\{([+#./;?&]?)([^}]*)\}`)

// hyphenInName finds what RFC 6570 forbids but servers write, as in {user-id}.
var hyphenInName = regexp.MustCompile(`(\w)-`)

// nameOf returns the name of a variable, without its modifier.
func nameOf(spec string) string {
	name, _, _ := strings.Cut(strings.TrimSuffix(spec, "*"), ":")
	return name
}

// A Template is safe for concurrent use.
type Template struct {
	// Literals counts the decoded bytes outside expressions; more is more specific.
	Literals int

	text     string
	head     Head
	prefix   string // The literal before the first expression, as written.
	groups   []group
	matchers [Flat + 1]matcher
}

// A group is one capture after the prefix: a variable, a query that holds several,
// or a literal as written.
type group struct {
	name    string
	query   []string
	literal string
}

// A matcher is the template with its literals in one Form.
type matcher struct {
	prefix string
	rest   *regexp.Regexp
}

// Parse compiles a template. Its literals may hold any character but a brace.
func Parse(template string) (*Template, error) {
	literals := expression.Split(template, -1)
	if slices.ContainsFunc(literals, func(literal string) bool { return strings.ContainsAny(literal, "{}") }) {
		return nil, fmt.Errorf("%q has an unmatched brace", template)
	}
	t := &Template{head: HeadOf(template), text: template, prefix: literals[0]}
	var patterns []string // One for each expression.
	for i, match := range expression.FindAllStringSubmatch(template, -1) {
		if _, err := uritemplate.New(hyphenInName.ReplaceAllString(match[0], "${1}_")); err != nil {
			return nil, err
		}
		patterns = append(patterns, t.add(match[1], strings.Split(match[2], ","), i > 0 && literals[i] == ""))
		if literal := literals[i+1]; literal != "" {
			t.groups = append(t.groups, group{literal: literal})
		}
	}
	for _, literal := range literals {
		t.Literals += len(Decode(literal))
	}
	for form := Strict; form <= Flat; form++ {
		if err := t.compile(form, patterns, literals[1:]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// compile makes a form's matcher from each expression's pattern and the literal after it.
func (t *Template) compile(form Form, patterns, literals []string) (err error) {
	source := "^"
	for i, pattern := range patterns {
		source += pattern
		if literals[i] != "" {
			source += "(" + regexp.QuoteMeta(form.Of(literals[i]).text) + ")"
		}
	}
	source += "$"
	m := &t.matchers[form]
	m.prefix = form.Of(t.prefix).text
	if form > Strict && t.matchers[form-1].rest.String() == source {
		m.rest = t.matchers[form-1].rest
		return nil
	}
	m.rest, err = regexp.Compile(source)
	return err
}

// add returns the pattern of one expression, and notes its captures. adjoins says
// that it comes right after another expression.
func (t *Template) add(operator string, specs []string, adjoins bool) string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i] = nameOf(spec)
	}
	if operator == "?" || operator == "&" {
		if last := len(t.groups) - 1; adjoins && t.groups[last].query != nil {
			t.groups[last].query = append(t.groups[last].query, names...)
			return ""
		}
		t.groups = append(t.groups, group{query: names})
		if operator == "?" { // An & before it belongs to the path.
			return `(?:\?([^#]*))?`
		}
		return `(?:[?&]([^#]*))?`
	}
	var pattern string
	for i, name := range names {
		t.groups = append(t.groups, group{name: name})
		value := valueWithout("/?#")
		switch explodes := strings.HasSuffix(specs[i], "*"); {
		case operator == "+" || operator == "#":
			value = valueWithout("")
		case explodes && operator != ".":
			value = valueWithout("?#")
		case !explodes && operator == "." && (adjoins || i < len(names)-1): // The other variable takes the dots.
			value = valueWithout("/?#.")
		}
		switch {
		case operator == "/" || operator == "." || operator == "#" && i == 0:
			pattern += `(?:` + regexp.QuoteMeta(operator) + value + `)?`
		case operator == ";":
			pattern += `(?:;` + regexp.QuoteMeta(Strict.Of(name).text) + `(?:=([^;/?#]*))?)?`
		case i > 0:
			pattern += `(?:,` + value + `)?`
		default:
			pattern += value
		}
	}
	return pattern
}

// valueWithout captures as little as it can, and never a part of an escape.
func valueWithout(chars string) string { return `((?:[^%` + chars + `]|%..)+?)` }

// Match is [Template.MatchURI] in the Strict form, and failing that in the Loose one.
func (t *Template) Match(uri string) (map[string]string, bool) {
	if vars, ok := t.MatchURI(Strict.Of(uri)); ok {
		return vars, true
	}
	return t.MatchURI(Loose.Of(uri))
}

// MatchURI returns the percent-decoded variables of a URI that fits the template.
// Variables that the URI leaves out are absent.
func (t *Template) MatchURI(uri URI) (map[string]string, bool) {
	rest, spans := t.find(uri)
	if spans == nil {
		return nil, false
	}
	vars := make(map[string]string, len(t.groups))
	for i, g := range t.groups {
		switch start, end := spans[2*i+2], spans[2*i+3]; {
		case start == end || g.literal != "":
		case g.query != nil:
			readQuery(rest[start:end], g.query, vars)
		default:
			vars[g.name] = Decode(rest[start:end])
		}
	}
	return vars, true
}

// Respell returns a URI with the template's literals as they were written, and all
// else decoded. A URI that does not fit is only decoded.
func (t *Template) Respell(uri string) string {
	rest, spans := t.find(Strict.Of(uri))
	if spans == nil {
		if rest, spans = t.find(Loose.Of(uri)); spans == nil {
			return Decode(uri)
		}
	}
	text, done := t.prefix, 0
	for i, g := range t.groups {
		if g.literal != "" {
			text, done = text+Decode(rest[done:spans[2*i+2]])+g.literal, spans[2*i+3]
		}
	}
	return text + Decode(rest[done:])
}

// find returns what follows the prefix, and where each capture is in that.
func (t *Template) find(uri URI) (rest string, spans []int) {
	m := &t.matchers[uri.form]
	rest, ok := strings.CutPrefix(uri.text, m.prefix)
	if !ok {
		return "", nil
	}
	return rest, m.rest.FindStringSubmatchIndex(rest)
}

// readQuery joins the values of a repeated name with commas. Unlike in an HTML form,
// + is not a space and ; is not a separator.
func readQuery(query string, names []string, vars map[string]string) {
	values := map[string][]string{}
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = Decode(name)
		values[name] = append(values[name], Decode(value))
	}
	for _, name := range names {
		if list, ok := values[Decode(name)]; ok {
			vars[name] = strings.Join(list, ",")
		}
	}
}

// Within reports whether uri is parent, or names a part of it: a path below it, a
// query or a fragment.
func Within(uri, parent string) bool {
	rest, ok := strings.CutPrefix(uri, parent)
	return ok && (rest == "" || strings.HasSuffix(parent, "/") || strings.Contains("/?#", rest[:1]))
}
