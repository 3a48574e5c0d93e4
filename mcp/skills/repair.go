package skills

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// Each repair parses the text before it, so these bound the work.
	maxRepairs     = 64
	maxRepairDepth = 4
)

// entryStart matches a line up to its value: a key, an item of a list, or both.
var entryStart = regexp.MustCompile(`^[ \t]*(?:(?:- +)?(?:[\pL\pN_$][^\s:#]*(?: [^\s:#]+)*|"[^"]*"|'[^']*') *:|-)(?:[ \t]+|\r?\n|$)`)

var example = regexp.MustCompile(`(?s)<example>.*?</example>`)

var blockHeader = regexp.MustCompile(`^[|>][-+0-9]*[ \t]*\r?\n`)

// parseLeniently puts quotes around each value that is not YAML, such as "Use when: asked",
// since hosts then take the text as it is written. Valid YAML is parsed as it is.
func parseLeniently(source string) (document, error) {
	if d, err := parseYAML(source); !isSyntaxError(err) {
		return d, err
	}
	fence, rest, _ := strings.Cut(source, "\n")
	var r repairer
	r.out.WriteString(fence + "\n")
	r.addEntries(rest, 0)
	return parseYAML(r.out.String())
}

// spaceAfterColon makes a field of "description:Use it", unless that field is there already.
func spaceAfterColon(source string) string {
	for _, start := range []string{"\nname:", "\ndescription:"} {
		before, value, _ := strings.Cut(source, start)
		if strings.Count(source, start) == 1 && strings.TrimLeft(value, " \t\r\n") == value {
			source = before + start + " " + value
		}
	}
	return source
}

// withoutRepeats keeps the last of the fields that have one key, and makes comments of the others.
func withoutRepeats(source string) (_ string, notes []string) {
	fence, rest, _ := strings.Cut(source, "\n")
	entries, seen := splitEntries(rest), map[string]bool{}
	for i, entry := range slices.Backward(entries) {
		key := strings.TrimRight(entryStart.FindString(entry), ": \t\r\n")
		if seen[key] && key != "" && key[0] != '-' {
			notes = append(notes, fmt.Sprintf("the key %.60q is repeated, and only its last value counts", key))
			entries[i] = "# " + strings.ReplaceAll(strings.TrimSuffix(entry, "\n"), "\n", "\n# ") + "\n"
		}
		seen[key] = true
	}
	return fence + "\n" + strings.Join(entries, ""), notes
}

type repairer struct {
	out     strings.Builder
	repairs int
}

func (r *repairer) addEntries(text string, depth int) {
	for _, entry := range splitEntries(text) {
		start := entryStart.FindString(entry)
		if start == "" || r.repairs == maxRepairs || !isBroken(entry) {
			r.out.WriteString(entry)
			continue
		}
		r.repairs++
		isDescription := depth == 0 && strings.HasPrefix(start, "description:")
		first, below, _ := strings.Cut(entry, "\n")
		value := strings.TrimSpace(strings.TrimPrefix(first, strings.TrimSuffix(start, "\n")))
		switch {
		case !isBroken(r.out.String() + entry): // It uses an earlier anchor.
			r.out.WriteString(entry)
		case isDescription:
			r.addQuoted(entry, start)
		case (value == "" || value[0] == '#') && depth < maxRepairDepth:
			r.out.WriteString(first + "\n")
			r.addEntries(untab(below), depth+1)
		case hasStrayLine(below, indentOf(first)): // Only prose may go on without an indent.
			r.out.WriteString(entry)
		default:
			r.addQuoted(entry, start)
		}
	}
}

// addQuoted keeps the number of lines, so that later errors name those of the file.
func (r *repairer) addQuoted(entry, start string) {
	r.out.WriteString(strings.TrimRight(start, " \t\r\n") + " " + quoted(textAsWritten(entry[len(start):])))
	r.out.WriteString(strings.Repeat(lineEnd(entry), strings.Count(entry, "\n")))
}

func isBroken(text string) bool {
	root, err := loadYAML(text)
	if err == nil {
		_, err = appendNode(nil, root, 0)
	}
	return isSyntaxError(err)
}

// splitEntries cuts text before each key or item that is indented no further than the first,
// and before each further key of an item. It does not cut within an <example>, whose lines
// are often like "user: Hello".
func splitEntries(text string) (entries []string) {
	column, keyColumn, inList, from, at := -1, -1, false, 0, 0
	examples := example.FindAllStringIndex(text, -1)
	for line := range strings.Lines(text) {
		for len(examples) > 0 && examples[0][1] <= at {
			examples = examples[1:]
		}
		if start := entryStart.FindString(line); start != "" && (len(examples) == 0 || at <= examples[0][0]) {
			indent := indentOf(line)
			isItem := line[indent] == '-'
			if column < 0 {
				column, inList = indent, isItem
			}
			if indent <= column && inList || !isItem && indent <= max(column, keyColumn) {
				entries, from, keyColumn = append(entries, text[from:at]), at, -1
				if inList && strings.Contains(start, ":") {
					keyColumn = len(start) - len(strings.TrimLeft(start, " -"))
				}
			}
		}
		at += len(line)
	}
	return append(entries, text[from:])
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

func isBlankOrComment(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

func hasStrayLine(text string, indent int) bool {
	for line := range strings.Lines(text) {
		if !isBlankOrComment(line) && indentOf(line) <= indent {
			return true
		}
	}
	return false
}

// untab indents with spaces, as YAML requires.
func untab(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		indent := indentOf(line)
		out.WriteString(strings.ReplaceAll(line[:indent], "\t", "    ") + line[indent:])
	}
	return out.String()
}

// textAsWritten joins the lines of a value with spaces, and leaves out those that are comments.
// A value with an <example> has no comments.
func textAsWritten(value string) string {
	var parts []string
	hasExample := example.MatchString(value)
	for line := range strings.Lines(strings.TrimPrefix(value, blockHeader.FindString(value))) {
		if !isBlankOrComment(line) || hasExample && strings.TrimSpace(line) != "" {
			parts = append(parts, strings.TrimSpace(line))
		}
	}
	return strings.Join(parts, " ")
}

// lineEnd returns the line break that a text uses.
func lineEnd(text string) string {
	if strings.Contains(text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
