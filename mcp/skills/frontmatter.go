package skills

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/protocol"
)

const (
	maxFrontmatterBytes    = 64 << 10
	maxNameLength          = 64
	maxDescriptionLength   = 1024
	maxCompatibilityLength = 500
)

// decodeText returns the text of a SKILL.md as UTF-8 with no byte order mark.
func decodeText(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return nil, fmt.Errorf("line %d is not UTF-8; save the file as UTF-8", number)
		}
		if !isText(line) {
			return nil, fmt.Errorf("line %d has a NUL byte; save the file as UTF-8 text", number)
		}
	}
	return text, nil
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }

// cutFrontmatter returns the text before the closing "---". The opening one stays, so
// that the lines in YAML's errors are those of the file.
func cutFrontmatter(text []byte) ([]byte, error) {
	if bytes.HasPrefix(text, []byte("---\r")) && !bytes.HasPrefix(text, []byte("---\r\n")) {
		return nil, errors.New("line 1 ends in a bare CR; save the file with LF or CRLF line ends")
	}
	end := 0
	for line := range bytes.Lines(text) {
		isFence := string(bytes.TrimRight(line, " \t\r\n")) == "---"
		if end == 0 && !isFence {
			break
		}
		if end > 0 && isFence {
			return text[:end], nil
		}
		if end += len(line); end > maxFrontmatterBytes {
			return nil, fmt.Errorf(`no line "---" closes the front matter within the limit of %d KiB`, maxFrontmatterBytes>>10)
		}
	}
	if end == 0 {
		first, _, _ := bytes.Cut(text, []byte("\n"))
		return nil, fmt.Errorf(`the first line must be "---", which opens the front matter, but it is %.40q`, first)
	}
	return nil, errors.New(`no line "---" closes the front matter`)
}

// A frontmatter is that of a valid SKILL.md.
type frontmatter struct {
	json              json.RawMessage
	name, description string
}

var skillName = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*$`)

func checkName(name string) error {
	if len(name) > maxNameLength || !skillName.MatchString(name) {
		return fmt.Errorf("the name %q must be lowercase letters a-z and digits, with single hyphens between them", name)
	}
	return nil
}

// readFrontmatter applies the rules of the Agent Skills specification. Other fields
// pass through.
func readFrontmatter(text []byte) (f frontmatter, err error) {
	source, err := cutFrontmatter(text)
	if err != nil {
		return f, err
	}
	d, err := parseYAML(string(source))
	if err != nil {
		return f, err
	}
	f.json = d.json
	var fields protocol.Fields
	if err := json.Unmarshal(f.json, &fields); err != nil {
		return f, err
	}
	if f.name, err = textField(fields, "name", maxNameLength); err != nil {
		return f, err
	}
	if err := checkName(f.name); err != nil {
		return f, err
	}
	if f.description, err = textField(fields, "description", maxDescriptionLength); err != nil {
		return f, err
	}
	return f, checkOptionalFields(fields)
}

// checkOptionalFields refuses what the TypeScript SDK would, and mend could not put right.
func checkOptionalFields(fields protocol.Fields) error {
	if fields["compatibility"] != nil {
		if _, err := textField(fields, "compatibility", maxCompatibilityLength); err != nil {
			return err
		}
	}
	var metadata protocol.Fields
	if raw := fields["metadata"]; raw != nil && (json.Unmarshal(raw, &metadata) != nil || metadata == nil) {
		return errors.New(`the metadata must be indented lines such as "author: Support"`)
	}
	return nil
}

func textField(fields protocol.Fields, key string, maxLength int) (text string, err error) {
	switch {
	case fields[key] == nil:
		return "", fmt.Errorf("the front matter has no %q", key)
	case json.Unmarshal(fields[key], &text) != nil:
		return "", fmt.Errorf("the %s must be text, but YAML reads it as %.60s; put it in quotes", key, fields[key])
	case strings.TrimSpace(text) == "":
		return "", fmt.Errorf("the %s is empty", key)
	case utf8.RuneCountInString(text) > maxLength:
		return "", fmt.Errorf("the %s has %d characters, and the limit is %d", key, utf8.RuneCountInString(text), maxLength)
	}
	return text, nil
}
