package config

import (
	"slices"
	"strings"
)

// An effect is what one of OpenCode's statements does. "ask" counts as allow.
type effect int

const (
	unclear effect = iota
	allow
	deny
)

const wantEffect = `want "allow", "ask" or "deny"`

// A statement is one of OpenCode's rules. For a server's tool, OpenCode matches the action
// against "server_tool", and the resource against "*".
type statement struct {
	at               Value
	action, resource string
	effect           effect
}

// names reports whether the action spells out a server's name.
func (s statement) names(server string) bool {
	return strings.HasPrefix(strings.ToLower(asIdentifier(s.action)), strings.ToLower(asIdentifier(server))+"_")
}

// mayFit reports whether the action can match a tool of a server.
func (s statement) mayFit(server string) bool {
	i := strings.IndexAny(s.action, "*?")
	return s.names(server) || i >= 0 && strings.HasPrefix(strings.ToLower(asIdentifier(server))+"_", strings.ToLower(asIdentifier(s.action[:i])))
}

// isAboutResourcesOf reports whether s names OpenCode's tools that list and read a server's resources.
func (s statement) isAboutResourcesOf(server string) bool {
	name, _, _ := strings.Cut(s.resource, ":")
	return strings.Contains(s.action, "_mcp_resource") && wildcardFits(name, server, true)
}

// A ruleList holds the statements that bear on one server's tools, in their order.
type ruleList struct {
	prefix string
	rules  []rule
}

type rule struct {
	pattern string
	denies  bool
}

func newRuleList(r *reader, server string, statements []statement) ruleList {
	list := ruleList{prefix: server + "_"}
	for _, s := range statements {
		switch {
		case !s.mayFit(server):
		case s.effect == unclear:
			r.fail(s.at, wantEffect)
		case wildcardFits(s.resource, "*", false), s.effect == deny && s.names(server): // A ban on some uses bans the tool.
			list.rules = append(list.rules, rule{s.action, s.effect == deny})
		}
	}
	return list
}

// last returns the index of the rule that decides for a tool, or -1. A denial may also have
// another case, or the characters that OpenCode replaces.
func (l ruleList) last(tool string) int {
	name := l.prefix + tool
	identifier := asIdentifier(name)
	for i, r := range slices.Backward(l.rules) {
		if wildcardFits(r.pattern, identifier, r.denies) || r.denies && wildcardFits(r.pattern, name, true) {
			return i
		}
	}
	return -1
}

func (l ruleList) denies(tool string) bool {
	i := l.last(tool)
	return i >= 0 && l.rules[i].denies
}

// bans is denies, except for a denial of every tool that exceptions follow. That is how OpenCode
// writes a list of the only tools to allow.
func (l ruleList) bans(tool string) bool {
	i := l.last(tool)
	if i < 0 || !l.rules[i].denies {
		return false
	}
	pattern := l.rules[i].pattern
	deniesAll := strings.HasSuffix(pattern, "*") && wildcardFits(pattern, asIdentifier(l.prefix), true)
	return !deniesAll || !slices.ContainsFunc(l.rules[i:], func(r rule) bool { return !r.denies })
}

// wildcardFits reports whether name fits a pattern in which "*" stands for any text, and "?" for
// one character.
func wildcardFits(pattern, name string, ignoreCase bool) bool {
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
