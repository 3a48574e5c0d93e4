package mcptest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/protocol"
)

// WantTools fails the test unless the tool list, as this client gets it, is the
// JSON in the file at path. Spacing and line endings do not count; order does. With
// MCPTEST_UPDATE=1 in the environment it writes the file instead.
//
// Revisions list tools differently, so use it with [Connect], or name the file for
// the revision.
func (c *Client) WantTools(path string) {
	c.t.Helper()
	var list bytes.Buffer
	encoder := json.NewEncoder(&list)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(c.tools()); err != nil {
		c.t.Fatalf("encoding the tool list: %v", err)
	}
	if os.Getenv("MCPTEST_UPDATE") == "1" {
		if err := write(path, list.Bytes()); err != nil {
			c.t.Fatalf("mcptest: %v", err)
		}
		return
	}

	const hint = "to write the file anew, run the test with MCPTEST_UPDATE=1"
	want, err := readJSON(path)
	if err != nil {
		c.t.Fatalf("reading %s: %v; %s", path, err, hint)
	}
	if diff := cmp.Diff(lines(want), lines(list.String())); diff != "" {
		c.t.Errorf("the tools differ from %s (-file +server); %s\n%s", path, hint, diff)
	}
}

func (c *Client) tools() []*protocol.Tool {
	c.t.Helper()
	tools := []*protocol.Tool{}
	for tool, err := range c.Tools(c.t.Context()) {
		if err != nil {
			c.t.Fatalf("listing tools: %v", err)
		}
		tools = append(tools, tool)
	}
	return tools
}

func write(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o666)
}

// readJSON returns a file's JSON, spaced as WantTools writes it.
func readJSON(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, data, "", "  ")
	return indented.String(), err
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }
