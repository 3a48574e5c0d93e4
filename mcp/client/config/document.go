package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 32 << 20
	// maxBrackets bounds the parser's recursion, which has no limit of its own.
	maxBrackets = 250_000
)

// A document is JSON as editors save it, which can say where each value stands.
type document struct {
	path string
	data []byte
	tree hujson.Value
	// added counts the bytes that were put before data to parse it.
	added int
}

// readText returns a file as UTF-8, with no byte order mark.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(f, maxFileBytes+1), unicode.BOMOverride(transform.Nop)))
	if offset, _ := f.Seek(0, io.SeekCurrent); offset > maxFileBytes || len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: the file is larger than %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

// fragment matches members without their braces, as install guides print them.
var fragment = regexp.MustCompile(`^(\s|//.*\n)*"`)

// toml matches a text that starts with a table or an assignment, as Codex's config.toml does.
var toml = regexp.MustCompile(`^(\s|#.*\n)*(\[+[ \t]*[A-Za-z_]|[\w."-]+[ \t]*=)`)

// readDocument reads an object that may have comments and trailing commas.
func readDocument(path string) (*document, error) {
	data, err := readText(path)
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(data)) == 0:
		return nil, fmt.Errorf("%s: the file is empty", path)
	case bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxBrackets:
		return nil, fmt.Errorf("%s: the file has more than %d objects and lists", path, maxBrackets)
	}
	d := &document{path: path, data: data}
	text := append(bytes.Clone(data), '\n') // A comment on the last line needs its end.
	if fragment.Match(data) {
		text, d.added = fmt.Appendf(nil, "{%s}", text), 1
	}
	if d.tree, err = hujson.Parse(text); err != nil && toml.Match(data) {
		return nil, fmt.Errorf(`%s: this looks like TOML, which is not read; list the servers as JSON, under "mcpServers"`, path)
	} else if err != nil {
		return nil, syntaxError(path, err)
	}
	d.tree.Standardize()                                   // Keeps the offsets.
	err = json.Unmarshal(d.tree.Pack(), &jsontext.Value{}) // Finds duplicate keys and invalid UTF-8.
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, d.errorAt(int(e.ByteOffset), e.JSONPointer, e.Err.Error())
	}
	if d.tree.Value.Kind() != '{' {
		return nil, d.errorAt(d.tree.StartOffset, "", `want an object, such as {"mcpServers": {}}`)
	}
	return d, err
}

// syntaxError leaves out the literal that the parser quotes, which may be a secret.
func syntaxError(path string, err error) error {
	message, literal, quoted := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), "invalid literal: ")
	switch {
	case quoted && strings.HasPrefix(literal, `"`):
		message += `invalid string; keep it on one line, and write a backslash as \\`
	case quoted:
		message += "invalid value; put text in straight double quotes"
	}
	return fmt.Errorf("%s: %s", path, message)
}

func (d *document) errorAt(offset int, place jsontext.Pointer, message string) error {
	before := d.data[:min(max(offset-d.added, 0), len(d.data))]
	line, column := 1+bytes.Count(before, []byte("\n")), len(before)-bytes.LastIndexByte(before, '\n')
	if place != "" {
		message = fmt.Sprintf("%s: %s", place, message)
	}
	return fmt.Errorf("%s:%d:%d: %s", d.path, line, column, message)
}
