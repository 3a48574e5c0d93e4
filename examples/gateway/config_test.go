package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenon/tenon/mcp/client"
)

func load(t *testing.T, content string) (*config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "mcp.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadConfig(path)
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	t.Setenv("TOKEN", "t0ken\r")
	t.Setenv("DROPPED", "x")
	const clean = `{
  "inputs": [],
  "mcpServers": {
    "My Files": {"command": "npx", "args": ["-y", "café", 8], "env": {"PORT": 80, "DROPPED": null, "A": "${UNSET:-b}"}, "cwd": "/srv"},
    "off": {"disabled": true},
    "off too": {"command": "x", "enabled": false},
    "web": {"type": "sse", "url": "https://example.com/mcp", "headers": {"authorization": "Bearer ${env:TOKEN}"}}
  }
}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":           clean,
		"BOM and CRLF":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"VS Code":         strings.Replace(clean, "mcpServers", "servers", 1),
		"comments":        "/* mine */" + strings.ReplaceAll(clean, "\n", " // note\n") + " // end",
		"trailing commas": strings.ReplaceAll(clean, "}}\n  }", "},},\n  },"),
	} {
		c, err := load(t, content)
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		files, web := c.upstreams[0].Endpoint.(client.Command), c.upstreams[1].Endpoint.(client.HTTP)
		got := fmt.Sprint(len(c.upstreams), len(c.warnings), []any{c.upstreams[0].Name, files.Path, files.Args, files.Dir, files.Env[len(files.Env)-2:], web})
		const want = "2 2 [My-Files npx [-y café 8] /srv [A=b PORT=80] {https://example.com/mcp map[Authorization:[Bearer t0ken]] <nil> true}]"
		if got != want || slices.Contains(files.Env, "DROPPED=x") || slices.Contains(files.Env, "TOKEN=t0ken\r") {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestMistakesHaveTheirPlace(t *testing.T) {
	const servers, key = `"servers": {"a": {"command": "x"}}`, `"key": "0123456789abcdef"`
	for body, want := range map[string]string{
		`"servers": {"a": {"command": "x"} "b": {}}`:                 "line 2, column 35: invalid character",
		`"servers": {"a": {"command": "x", "args": "-y"}}`:           ":2:43: /servers/a/args: want a list",
		`"servers": {"a": {"command": ["x"]}}`:                       ":2:30: /servers/a/command: want a string",
		`"servers": {"a": {"command": "x"}, "a": {}}`:                ":2:36: /servers/a: duplicate",
		`"servers": {"a": {"comand": "x"}}`:                          `:2:18: /servers/a: a server needs either "command" or "url"`,
		`"servers": {"a": {"url": "localhost:1"}}`:                   ":2:26: /servers/a/url: want a URL",
		`"servers": {"a": {"command": "${input:key}"}}`:              ":2:30: /servers/a/command: ${input:key} has no value",
		`"servers": {"a": {"command": "x", "protocolVersion": "1"}}`: "/servers/a/protocolVersion: want one of",
		"\"servers\": {\"a\": {\"command\": \"caf\xe9\"}}":           "/servers/a/command: invalid UTF-8",
		`"mcpServers": {"a": {"command": "y"}}, ` + servers:          `/servers/a: another server is named "a"`,
		`"server": {}`: "no enabled server",
		servers + `, "allowedHosts": ["https://a"]`:                            "/allowedHosts/0: want a host",
		servers + `, "allowedHosts": ["a,b"]`:                                  "/allowedHosts/0: want a host",
		`"servers": {"a": {"url": "http://a", "headers": {"X-Key:": "1"}}}`:    "/servers/a/headers/X-Key:: want a name",
		`"servers": {"a": {"url": "http://a", "headers": {"X-Key": "1\n2"}}}`:  "/servers/a/headers/X-Key: want a name",
		servers + `, "api_keys": {}`:                                           `/api_keys: did you mean "apiKeys"`,
		servers + `, "apiKeys": {}`:                                            "/apiKeys: there is no key",
		servers + `, "apiKeys": {"k": {"key": "short", "allow": []}}`:          "/apiKeys/k: \"key\" must be 16 or more",
		servers + `, "apiKeys": {"k": {` + key + `, "tools": ["a__x"]}}`:       `/apiKeys/k: a key needs "allow"`,
		servers + `, "apiKeys": {"k": {` + key + `, "allow": [], "deny": []}}`: `/apiKeys/k/deny: a key has only "key" and "allow"`,
		`"servers": {"a": {"command": "x", "apiKeys": {}}}`:                    `/servers/a/apiKeys: did you mean "apiKeys" at the top level?`,
	} {
		if _, err := load(t, "{\n"+body+"\n}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", body, err, want)
		}
	}
}

func TestPatternThatAllowsNothingIsPointedOut(t *testing.T) {
	c, err := load(t, `{"servers": {"files": {"command": "x"}},
		"apiKeys": {"k": {"key": "0123456789abcdef", "allow": ["*", "fi*", "files__read", "read_*"]}}}`)
	if err != nil || len(c.warnings) != 1 || !strings.Contains(c.warnings[0], `/apiKeys/k/allow/3: "read_*" fits no server`) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestSample(t *testing.T) {
	if c, err := loadConfig("servers.jsonc"); err != nil || len(c.upstreams) != 1 || len(c.warnings) != 0 {
		t.Errorf("got %+v, %v", c, err)
	}
}
