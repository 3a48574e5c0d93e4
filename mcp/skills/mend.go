package skills

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pb33f/go-yaml"
)

// mend returns a SKILL.md in a form that hosts of the extension accept, with a note for each
// change. They parse the served bytes more strictly than files on disk are parsed, and compare
// them with the skill's entry. name, if set, replaces any other name.
func mend(text []byte, name string) (mended []byte, notes []string, err error) {
	written, err := cutFrontmatter(text)
	if err != nil {
		return nil, nil, err
	}
	spaced := spaceAfterColon(string(written))
	d, err := parseLeniently(spaced)
	if err != nil {
		var single string
		if single, notes = withoutRepeats(spaced); len(notes) > 0 {
			d, err = parseLeniently(single)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	source, root := d.source, d.root
	if source != string(written) && len(notes) == 0 {
		notes = append(notes, "it is not valid YAML: quote values as needed, and indent with spaces")
	}
	m := &mender{lines: slices.Collect(strings.Lines(source)), end: lineEnd(source), notes: notes}
	m.byLine = root.Style == 0 && root.Column == 1 && root.Anchor == "" && !oddLines.MatchString(source)
	m.addFields(root, name)
	return append([]byte(m.out.String()), text[len(written):]...), m.notes, nil
}

// oddLines matches what else the library takes for a line break, an explicit key, and the end of a document.
var oddLines = regexp.MustCompile(`\r[^\n]|[\x{85}\x{2028}\x{2029}]|\n(\?|\.\.\.)\s`)

// A mender copies the fields of valid YAML, and writes those that it changes on one line each.
type mender struct {
	lines  []string
	end    string
	byLine bool // Each field has lines of its own.

	out   strings.Builder
	notes []string
}

func (m *mender) note(format string, args ...any) {
	m.notes = append(m.notes, fmt.Sprintf(format, args...))
}

func (m *mender) addFields(root *yaml.Node, name string) {
	if fence := m.lines[0]; fence == "---\n" || fence == "---\r\n" {
		m.out.WriteString(fence)
	} else {
		m.out.WriteString("---" + m.end)
		m.note(`line 1 has white space after "---"`)
	}
	if m.byLine {
		m.out.WriteString(strings.Join(m.lines[1:root.Line-1], ""))
	} else {
		m.note("its fields are not plain lines")
	}
	named := false
	for i := 0; i < len(root.Content); i += 2 {
		key, written := root.Content[i], ""
		if m.byLine {
			last := len(m.lines)
			if i+2 < len(root.Content) {
				last = root.Content[i+2].Line - 1
			}
			written = strings.Join(m.lines[key.Line-1:last], "")
		}
		m.addField(key, root.Content[i+1], written, name)
		named = named || key.Value == "name"
	}
	if !named && name != "" {
		m.note("it has no name, so it has its folder's")
		m.write("name", quoted(name))
	}
}

func (m *mender) addField(key, value *yaml.Node, written, name string) {
	was := jsonOf(value)
	now := was
	switch {
	case key.Value == "name" && name != "":
		now = quoted(name)
	case key.Value == "metadata" && was == "null", key.Value == "compatibility" && (was == "null" || was == `""`):
		m.note("the %s is empty", key.Value)
		return
	case key.Value == "metadata" && dealias(value).Kind == yaml.MappingNode:
		now = textMap(dealias(value))
	case key.Value == "description" && dealias(value).Kind != yaml.ScalarNode && value.Alias == nil && m.byLine:
		now = quoted(textAsWritten(strings.TrimPrefix(written, entryStart.FindString(written))))
	case key.Value == "name" || key.Value == "description" || key.Value == "compatibility":
		now = asText(value)
	}
	if comment := value.LineComment; key.Value == "description" && value.Style == 0 && comment != "" && !strings.HasPrefix(comment, "# ") {
		m.note("the description ends before %.40q, which is a comment unless the value is in quotes", comment)
	}
	if start, isLong := shortened(key.Value, now); isLong {
		m.note("the %s is too long, so it is cut, and is whole in full-%[1]s", key.Value)
		m.write(key.Value, start)
		m.write("full-"+key.Value, now)
		return
	}
	switch {
	case now != was && key.Value == "name":
		m.note("the name %.100s is served as %s", was, now)
	case now != was:
		m.note("the %s is served as text", key.Value)
	case !m.byLine:
	case !isPlainKey(key) || !m.isSimple(value, false):
		m.note("%.60q uses YAML that some hosts lack", key.Value)
	default:
		m.out.WriteString(written)
		return
	}
	m.write(key.Value, now)
}

var maxLengths = map[string]int{"description": maxDescriptionLength, "compatibility": maxCompatibilityLength}

// shortened cuts a field's JSON string to the length that hosts accept, and marks the cut.
func shortened(key, value string) (_ string, isLong bool) {
	var text string
	limit := maxLengths[key]
	if limit == 0 || json.Unmarshal([]byte(value), &text) != nil || utf8.RuneCountInString(text) <= limit {
		return value, false
	}
	return quoted(string([]rune(text)[:limit-1]) + "…"), true
}

var bareKey = regexp.MustCompile(`^[a-z][a-z_-]*$`)

// write adds a field whose value is JSON, which is also YAML.
func (m *mender) write(key, value string) {
	if !bareKey.MatchString(key) || yamlNull.MatchString(key) || yamlBool.MatchString(key) {
		key = quoted(key)
	}
	m.out.WriteString(key + ": " + value + m.end)
}

// jsonOf is for part of a document that has been rendered whole.
func jsonOf(n *yaml.Node) string {
	encoded, _ := appendNode(nil, n, 0)
	return string(encoded)
}

func dealias(n *yaml.Node) *yaml.Node {
	if n.Alias != nil {
		return n.Alias
	}
	return n
}

// asText returns a JSON string with a scalar as it is written, or with the JSON of a list or a mapping.
func asText(n *yaml.Node) string {
	switch encoded := jsonOf(n); {
	case encoded == "null":
		return `""`
	case dealias(n).Kind != yaml.ScalarNode:
		return quoted(encoded)
	}
	return quoted(dealias(n).Value)
}

func textMap(n *yaml.Node) string {
	var members []string
	for pair := range slices.Chunk(n.Content, 2) {
		members = append(members, quoted(pair[0].Value)+":"+asText(pair[1]))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func isPlainKey(key *yaml.Node) bool {
	return key.Anchor == "" && key.Style&yaml.TaggedStyle == 0 && jsonOf(key)[0] == '"'
}

var indentIndicator = regexp.MustCompile(`^[|>][-+]?[0-9]`)

// isSimple reports whether the TypeScript SDK's parser reads a value. It has no anchors or tags,
// no quotes or brackets that span lines, and no pair without braces inside brackets.
func (m *mender) isSimple(n *yaml.Node, inBrackets bool) bool {
	const enclosed = yaml.FlowStyle | yaml.SingleQuotedStyle | yaml.DoubleQuotedStyle
	switch {
	case n.Alias != nil || n.Anchor != "" || n.Style&yaml.TaggedStyle != 0:
		return false
	case inBrackets:
		if n.Kind == yaml.MappingNode && len(n.Content) > 0 && n.Content[0].Column == n.Column || n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == "" {
			return false
		}
	case n.Style != 0:
		rest := string([]rune(m.lines[n.Line-1])[n.Column-1:])
		if indentIndicator.MatchString(rest) || n.Style&enclosed != 0 && isBroken(rest) {
			return false
		}
	}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 {
			if !isPlainKey(child) {
				return false
			}
		} else if !m.isSimple(child, inBrackets || n.Style&yaml.FlowStyle != 0) {
			return false
		}
	}
	return true
}
