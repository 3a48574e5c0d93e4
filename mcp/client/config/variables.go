package config

import (
	"regexp"
	"slices"
	"strings"
)

const maxVariables = 500

// readVariables returns the variables of an entry's envFile and then those of its env,
// and lets placeholders use them.
func readVariables(r *expander, entry Value) []variable {
	set := readEnvFile(r, r.one(entry, "envFile"))
	for _, variable := range set {
		r.own[envKey(variable.name)] = variable.value
	}
	pending := r.object(r.one(entry, "env", "environment"))
	if len(pending) > maxVariables {
		r.fail(entry, "a server may set %d variables", maxVariables)
		return nil
	}
	slices.SortFunc(pending, func(a, b Value) int { return strings.Compare(a.key(), b.key()) })
	// A value that names another of these, and none from outside, waits for it.
	waits := func(v Value) bool {
		return slices.ContainsFunc(namesIn(r.text(v), r.inWords), func(name string) bool {
			_, known := r.lookUpVariable(name)
			return !known && name != v.key() && slices.ContainsFunc(pending, func(other Value) bool { return envKey(other.key()) == envKey(name) })
		})
	}
	for len(pending) > 0 {
		i := max(0, slices.IndexFunc(pending, func(v Value) bool { return !waits(v) })) // In a cycle, the first one fails.
		v := pending[i]
		pending = slices.Delete(pending, i, i+1)
		if v.key() == "" || strings.Contains(v.key(), "=") {
			r.fail(v, `want the name of a variable, with no "="`)
		}
		value := r.path(v)
		set = append(set, variable{v.key(), value, !v.isSet()})
		if _, known := r.lookUpVariable(v.key()); !known && v.isSet() {
			r.own[envKey(v.key())] = value
		}
	}
	for _, variable := range set {
		if !variable.unset {
			r.own[envKey(variable.name)] = variable.value
		}
	}
	return set
}

// assignment matches one line of an envFile, or several if a value is in quotes. The
// dotenv libraries for Go are not used because they drop "$WORD" from a password, and
// quote the file's secrets in their errors.
var assignment = regexp.MustCompile(`^[ \t]*(?:(?:export[ \t]+)?([\w.-]+)[ \t]*=` +
	`(?:[ \t]*(?:'([^']*)'|"((?:\\.|[^"\\])*)"|([^\s'"].*?)))??)?(?:[ \t]+#.*|[ \t]*)(?:\n|$)|^[ \t]*#.*(?:\n|$)`)

var unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)

// readEnvFile reads NAME=value lines. Values have no placeholders.
func readEnvFile(r *expander, v Value) (set []variable) {
	if !isGiven(v) {
		return nil
	}
	path := r.workspace.inProject(r.path(v))
	data, err := readText(path)
	if err != nil {
		r.fail(v, "%v", err)
	}
	text := strings.ReplaceAll(string(data), "\r\n", "\n")
	for line := 1; text != ""; {
		match := assignment.FindStringSubmatch(text)
		if match == nil {
			r.fail(v, "%s:%d: want NAME=value, with any quotes closed", path, line)
			return nil
		}
		if match[1] != "" {
			set = append(set, variable{name: match[1], value: match[2] + unescape.Replace(match[3]) + match[4]})
		}
		text, line = text[len(match[0]):], line+strings.Count(match[0], "\n")
	}
	return set
}
