package config

import (
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
)

var candidate = regexp.MustCompile(`\$\{\{[^{}]*\}\}|\$\{[^{}]*\}|\{(?:env|file):[^{}]+\}|\$[A-Za-z_]\w*|%[A-Za-z_]\w*%`)

// A placeholder is text[start:end].
type placeholder struct {
	start, end   int
	source, name string // The source is "env", "file", "input", or empty.
	fallback     string
	optional     bool
	bare         bool // $NAME or %NAME%, which may be ordinary text.
}

// placeholders finds those of a text. $NAME counts only as a word of its own, unless inWords is set.
func placeholders(text string, inWords bool) (found []placeholder) {
	for _, span := range candidate.FindAllStringIndex(text, -1) {
		p, written := placeholder{start: span[0], end: span[1]}, text[span[0]:span[1]]
		switch {
		case strings.HasSuffix(written, "}"):
			p.name, p.fallback, p.optional = strings.Cut(written[strings.Index(written, "{")+1:len(written)-1], ":-")
			if source, name, ok := strings.Cut(p.name, ":"); ok {
				p.source, p.name = source, name
			}
		case written[0] == '%' && runtime.GOOS == "windows", written[0] == '$' && (inWords || isWord(text, p.start, p.end)):
			p.source, p.name, p.bare = "env", strings.Trim(written, "$%"), true
		default:
			continue
		}
		found = append(found, p)
	}
	return found
}

// isWord tells "Bearer $TOKEN" and "api-$STAGE.example.com" from a password such as "pa$HOME".
func isWord(text string, start, end int) bool {
	return (start == 0 || strings.IndexByte(" \t\"'=:;,/@.-_?&", text[start-1]) >= 0) &&
		(end == len(text) || strings.IndexByte(" \t\"':;,/\\@&?.-=#", text[end]) >= 0)
}

// namesIn returns the environment variables that the placeholders of a text may read.
func namesIn(text string, inWords bool) (names []string) {
	for _, p := range placeholders(text, inWords) {
		if p.source == "input" {
			p.name = inputVariable(p.name)
		}
		names = append(names, p.name)
	}
	return names
}

// withHome turns a leading "~" into a placeholder.
func withHome(text string) string {
	if text == "~" || strings.HasPrefix(text, "~/") || strings.HasPrefix(text, "~"+string(filepath.Separator)) {
		return "${userHome}" + text[1:]
	}
	return text
}

// upToHost matches the start of a URL. Its group is the host and the port.
var upToHost = regexp.MustCompile(`^\s*(?:\w+://)?(?:[^/]*@)?([^/?#]*)`)

// withBracedHost turns $NAME into ${NAME} in a URL's host, where it cannot be ordinary text.
func withBracedHost(url string) string {
	span := upToHost.FindStringSubmatchIndex(url)
	host := candidate.ReplaceAllStringFunc(url[span[2]:span[3]], func(written string) string {
		if written[0] == '$' && written[1] != '{' {
			return "${" + written[1:] + "}"
		}
		return written
	})
	return url[:span[2]] + host + url[span[3]:]
}

var notInVariable = regexp.MustCompile(`\W`)

// inputVariable has a prefix so that an input named "path" or "user" gets no value by chance.
func inputVariable(id string) string {
	return "INPUT_" + strings.ToUpper(notInVariable.ReplaceAllString(id, "_"))
}
