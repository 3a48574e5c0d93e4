package skills

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
)

const (
	extension       = "io.modelcontextprotocol/skills"
	methodList      = "skills/list"
	methodGet       = "skills/get"
	methodDirectory = "resources/directory/read"

	scheme       = "skill://"
	instructions = "SKILL.md"

	// The extension sets these two limits for each skill.
	maxSkillFiles = 512
	maxSkillBytes = 16 << 20
)

var (
	errTooManyFiles = fmt.Errorf("the skill has more than %d files, the extension's limit", maxSkillFiles)
	errTooManyBytes = fmt.Errorf("the skill's files have more than %d MiB, the extension's limit", maxSkillBytes>>20)
)

// A wireSkill is an entry of skills/list.
type wireSkill struct {
	URI         string          `json:"uri"`
	Frontmatter json.RawMessage `json:"frontmatter"`
	Resources   []wireFile      `json:"resources"`
}

type wireFile struct {
	URI    string `json:"uri"`
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func escapePath(name string) string { return (&url.URL{Path: name}).EscapedPath() }

// uriOf returns the URI of a served path. The first segment is the URI's authority, in
// which a colon or an @ would have a meaning.
func uriOf(name string) string {
	authority, rest, nested := strings.Cut(name, "/")
	uri := scheme + strings.ReplaceAll(url.QueryEscape(authority), "+", "%20")
	if nested {
		uri += "/" + escapePath(rest)
	}
	return uri
}

// pathOf undoes uriOf, however the URI is percent-encoded. It returns "" for a URI of
// another scheme.
func pathOf(uri string) string {
	escaped, ok := strings.CutPrefix(uri, scheme)
	if !ok {
		return ""
	}
	return unescape(escaped)
}

// unescape takes text that is not percent-encoded, such as "100%.md", as it is.
func unescape(escaped string) string {
	if name, err := url.PathUnescape(escaped); err == nil {
		return name
	}
	return escaped
}
