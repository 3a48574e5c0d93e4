// Package header reads HTTP headers that a proxy has repeated, on several lines or
// joined with commas.
package header

import "strings"

// Single returns the value of a header whose values hold no commas, and whether all
// of its copies agree. If they do not, it returns the first line.
func Single(lines []string) (value string, agree bool) {
	if len(lines) == 0 {
		return "", true
	}
	value = FirstCopy(lines[0])
	for _, line := range lines {
		if !Repeats(line, value) {
			return lines[0], false
		}
	}
	return value, true
}

// FirstCopy returns a line up to its first comma.
func FirstCopy(line string) string {
	if value, _, joined := strings.Cut(line, ","); joined {
		return strings.TrimRight(value, " \t")
	}
	return line
}

// Repeats reports whether a line is one or more copies of value, joined with commas.
func Repeats(line, value string) bool {
	for {
		rest, ok := strings.CutPrefix(line, value)
		if !ok || rest == "" {
			return ok
		}
		if rest, ok = strings.CutPrefix(strings.TrimLeft(rest, " \t"), ","); !ok {
			return false
		}
		line = strings.TrimLeft(rest, " \t")
	}
}
