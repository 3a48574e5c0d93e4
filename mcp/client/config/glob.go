package config

import "strings"

// glob reports whether name fits a pattern in which "*" stands for any text, and "?" for
// one character.
func glob(pattern, name string, ignoreCase bool) bool {
	if ignoreCase {
		pattern, name = strings.ToLower(pattern), strings.ToLower(name)
	}
	want, got := []rune(pattern), []rune(name)
	w, g, star, resume := 0, 0, -1, 0
	for g < len(got) {
		switch {
		case w < len(want) && want[w] == '*':
			star, resume = w, g
			w++
		case w < len(want) && (want[w] == '?' || want[w] == got[g]):
			w, g = w+1, g+1
		case star >= 0: // The last star takes one more character.
			resume++
			w, g = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(string(want[w:]), "*") == ""
}
