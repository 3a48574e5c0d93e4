package apps

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// An importMap holds the rules of all of a page's import maps, by scope and then by
// specifier. The rules of "imports" have the scope "". An address of "" blocks its specifier.
type importMap map[string]map[string]string

// add merges the JSON of an import map. An earlier rule for a specifier stays.
func (m importMap) add(text string, base *url.URL) error {
	var members map[string]json.RawMessage // A struct would match its keys in any case.
	var imports map[string]any
	var scopes map[string]map[string]any
	err := json.Unmarshal([]byte(text), &members)
	if err == nil && members["imports"] != nil {
		err = json.Unmarshal(members["imports"], &imports)
	}
	if err == nil && members["scopes"] != nil {
		err = json.Unmarshal(members["scopes"], &scopes)
	}
	if err != nil {
		return fmt.Errorf("browsers would ignore the import map: %w", err)
	}
	m.addRules("", imports, base)
	for _, scope := range slices.Sorted(maps.Keys(scopes)) {
		m.addRules(absolute(scope, base), scopes[scope], base)
	}
	return nil
}

func (m importMap) addRules(scope string, rules map[string]any, base *url.URL) {
	if m[scope] == nil {
		m[scope] = map[string]string{}
	}
	for _, specifier := range slices.Sorted(maps.Keys(rules)) {
		key, _ := normalize(specifier, base)
		written, _ := rules[specifier].(string)
		address, isURL := normalize(written, base)
		if !isURL || strings.HasSuffix(key, "/") && !strings.HasSuffix(address, "/") {
			address = ""
		}
		if _, earlier := m[scope][key]; !earlier {
			m[scope][key] = address
		}
	}
}

var errUnmapped = errors.New("no import map before it has that name; map it to a URL, or bundle it")

// resolve returns the URL that a specifier in one of the page's own scripts stands for.
func (m importMap) resolve(specifier string, base *url.URL) (string, error) {
	specifier, isURL := normalize(specifier, base)
	for _, scope := range append(keysCovering(m, base.String()), "") {
		keys := keysCovering(m[scope], specifier)
		if len(keys) == 0 {
			continue
		}
		address := m[scope][keys[0]]
		if address == "" {
			return "", fmt.Errorf("the import map has no valid address for %q; give it a URL, which ends in a slash if the name does", keys[0])
		}
		return address + specifier[len(keys[0]):], nil
	}
	if !isURL {
		return "", errUnmapped
	}
	return specifier, nil
}

// keysCovering returns the keys that equal name, or end in a slash and start it, longest first.
func keysCovering[V any](m map[string]V, name string) (keys []string) {
	for end := len(name); end > 0; end = strings.LastIndex(name[:end-1], "/") + 1 {
		if _, ok := m[name[:end]]; ok {
			keys = append(keys, name[:end])
		}
	}
	return keys
}

var urlStart = regexp.MustCompile(`^(\.{0,2}/|\s*[A-Za-z][A-Za-z\d+.-]*:)`)

// normalize makes a specifier absolute, unless it is a bare name.
func normalize(specifier string, base *url.URL) (_ string, isURL bool) {
	if !urlStart.MatchString(specifier) {
		return specifier, false
	}
	return absolute(specifier, base), true
}

// absolute resolves a reference. It returns one that does not parse as it is.
func absolute(ref string, base *url.URL) string {
	u, err := base.Parse(strings.TrimSpace(ref))
	if err != nil {
		return ref
	}
	if u.Host != "" {
		u.Scheme, u.Host, u.Path = cmp.Or(u.Scheme, "https"), strings.ToLower(u.Host), cmp.Or(u.Path, "/")
	}
	return u.String()
}
