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
	return strings.Contains(s.action, "_mcp_resource") && glob(name, server, true)
}

// A ruleList holds the statements that bear on one server's tools, in their order.
type ruleList struct {
	prefix string
	rules  []rule
	firm   bool // Only a narrower pattern lifts a denial.
}

type rule struct {
	pattern string
	denies  bool
}

func newRuleList(r *reader, server string, statements []statement, firm bool) ruleList {
	list := ruleList{prefix: server + "_", firm: firm}
	for _, s := range statements {
		switch {
		case !s.mayFit(server):
		case s.effect == unclear:
			r.fail(s.at, wantEffect)
		case glob(s.resource, "*", false), s.effect == deny && s.names(server): // A ban on some uses bans the tool.
			list.rules = append(list.rules, rule{s.action, s.effect == deny})
		}
	}
	return list
}

// denials returns the indexes of the rules that deny a tool, and that no later rule lifts. A denial
// may also have another case, or the characters that OpenCode replaces.
func (l ruleList) denials(tool string) (found []int) {
	name := l.prefix + tool
	identifier := asIdentifier(name)
	var later []rule
	for i, r := range slices.Backward(l.rules) {
		switch fits := glob(r.pattern, identifier, r.denies) || r.denies && glob(r.pattern, name, true); {
		case !fits:
		case !r.denies:
			later = append(later, r)
		case !l.lifts(later, r):
			found = append(found, i)
		}
	}
	return found
}

// lifts reports whether one of the later rules is an exception to a denial.
func (l ruleList) lifts(later []rule, denial rule) bool {
	return slices.ContainsFunc(later, func(r rule) bool {
		return !r.denies && (!l.firm || glob(denial.pattern, r.pattern, true) && !glob(r.pattern, denial.pattern, true))
	})
}

func (l ruleList) denies(tool string) bool { return len(l.denials(tool)) > 0 }

// bans is denies, except for a denial of every tool that exceptions follow. That is how OpenCode
// writes a list of the only tools to allow.
func (l ruleList) bans(tool string) bool {
	return slices.ContainsFunc(l.denials(tool), func(i int) bool {
		denial := l.rules[i]
		deniesAll := strings.HasSuffix(denial.pattern, "*") && glob(denial.pattern, asIdentifier(l.prefix), true)
		return !deniesAll || !l.lifts(l.rules[i:], denial)
	})
}
