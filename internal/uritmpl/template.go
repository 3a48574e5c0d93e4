// Package uritmpl matches URIs against RFC 6570 templates, in time linear in the
// length of the URI.
package uritmpl

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/yosida95/uritemplate/v3"
)

var expression = regexp.MustCompile(`\{([+#./;?&]?)([^}]*)\}`)

// A Template is safe for concurrent use.
type Template struct {
	// Literals counts the characters outside expressions; more is more specific.
	Literals int

	prefix string
	rest   *regexp.Regexp
	groups []group
}

// A group is one capture: a variable, or a query that holds several.
type group struct {
	name  string
	query []string
}

// Parse compiles a template.
func Parse(template string) (*Template, error) {
	if _, err := uritemplate.New(template); err != nil {
		return nil, err
	}
	t := new(Template)
	t.prefix, _, _ = strings.Cut(template, "{")
	template = template[len(t.prefix):]
	literals := expression.Split(template, -1)
	t.Literals = len(t.prefix) + len(strings.Join(literals, ""))

	var pattern strings.Builder
	for i, match := range expression.FindAllStringSubmatch(template, -1) {
		pattern.WriteString(regexp.QuoteMeta(literals[i]))
		pattern.WriteString(t.add(match[1], strings.Split(match[2], ","), literals[i] == ""))
	}
	if len(literals) > 0 {
		pattern.WriteString(regexp.QuoteMeta(literals[len(literals)-1]))
	}
	var err error
	t.rest, err = regexp.Compile("^" + pattern.String() + "$")
	return t, err
}

// add returns the pattern of one expression, and notes its captures.
func (t *Template) add(operator string, specs []string, adjoins bool) string {
	names := make([]string, len(specs))
	for i, spec := range specs {
		names[i], _, _ = strings.Cut(strings.TrimSuffix(spec, "*"), ":")
	}
	if operator == "?" || operator == "&" {
		if last := len(t.groups) - 1; adjoins && last >= 0 && t.groups[last].query != nil {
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
		value := `([^/?#]+?)`
		if operator == "+" || operator == "#" {
			value = `(.+?)`
		}
		switch {
		case operator == "/" && strings.HasSuffix(specs[i], "*"):
			pattern += `(?:/([^?#]+?))?`
		case operator == "." && !strings.HasSuffix(specs[i], "*"):
			pattern += `(?:\.([^/?#.]+))?`
		case operator == "/" || operator == "." || operator == "#" && i == 0:
			pattern += `(?:` + regexp.QuoteMeta(operator) + value + `)?`
		case operator == ";":
			pattern += `(?:;` + regexp.QuoteMeta(name) + `(?:=([^;/?#]*))?)?`
		case i > 0:
			pattern += `(?:,` + value + `)?`
		default:
			pattern += value
		}
	}
	return pattern
}

// Match returns the percent-decoded variables of a URI that fits the template.
// Variables that the URI leaves out are absent.
func (t *Template) Match(uri string) (map[string]string, bool) {
	rest, ok := strings.CutPrefix(uri, t.prefix)
	if !ok {
		return nil, false
	}
	captures := t.rest.FindStringSubmatch(rest)
	if captures == nil {
		return nil, false
	}
	vars := make(map[string]string, len(t.groups))
	for i, g := range t.groups {
		if captures[i+1] != "" && g.decode(captures[i+1], vars) != nil {
			return nil, false
		}
	}
	return vars, true
}

func (g group) decode(text string, vars map[string]string) (err error) {
	if g.query == nil {
		vars[g.name], err = url.PathUnescape(text)
		return err
	}
	values, err := url.ParseQuery(text)
	for _, name := range g.query {
		if values.Has(name) {
			vars[name] = strings.Join(values[name], ",")
		}
	}
	return err
}
