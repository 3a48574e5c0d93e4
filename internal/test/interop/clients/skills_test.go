package clients_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/transport"
)

// Both hosts parse each SKILL.md for themselves, and compare it with the listed front matter.
func TestHostsVerifySkills(t *testing.T) {
	fsys := fstest.MapFS{}
	for name, text := range map[string]string{
		"windows/SKILL.md":      "\ufeff---\r\nname: windows\r\ndescription: >\r\n  Saved with a mark\r\n  and CRLF.\r\n---\r\nBody\r\n",
		"windows/a b/é%+@#.csv": "\ufeffa;b\r\n",
		"windows/logo.png":      "\x89PNG\x00\xff",
		"windows/empty.py":      "",
		"windows/in/SKILL.md":   "---\nname: in\ndescription: |\n  Nested.\n\n---",
		"lenient/SKILL.md": "--- \nname: Lenient Skill\ndescription: Use when: the user asks\n  about <PDFs> #1\nargument-hint: [a] [b]\n" +
			"metadata:\n\tversion: 1.10\n\tneeds: {bins: [jq]}\nlicense: \"MIT,\n  mostly\"\nx: [&x a, *x]\nhint: [file: path]\n---\nBody\n",
		"Long_Text/SKILL.md": "---\nname:long\nx: 1\nx: 2\ndescription: Examples:\n<example>\nuser: " + strings.Repeat("é", 1100) + "\n</example>\n---\n",
		"our team/types/SKILL.md": `---
name: types
description: 'Use when: "quoted" <b> & é' # A comment.
allowed-tools: Bash(git:*) Read
text: [2026-07-28, yes, off, 1_000, 1.2.3, 0b11, "5"]
numbers: [1.10, 010, 0o10, 0x1F, +1, .5, 1e3]
metadata:
  version: "1.0"
other:
  on: True
  none: ~
  blank:
---
`,
	} {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	srv := mcp.NewServer("skills", "1.0.0", nil)
	if _, err := skills.Install(srv, fsys, &skills.Options{PageSize: 2}); err != nil {
		t.Fatal(err)
	}
	site := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	defer site.Close()
	url := site.URL + "/mcp"

	for _, mode := range []string{"legacy", "auto"} {
		t.Run("typescript "+mode, func(t *testing.T) {
			const want = "5 skills, 9 files verified, 9 children\n"
			if got := string(harness.RunNode(t, "skills.mjs", mode, url)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	t.Run("inspector", func(t *testing.T) {
		t.Setenv("HOME", t.TempDir()) // It keeps files there.
		out := harness.RunNode(t, harness.NodeBin("mcp-inspector"), "--cli", url, "--protocol-era", "modern", "--method", "skills/list", "--verify")
		if got := strings.Count(string(out), `"outcome":"verified"`); got != 5 {
			t.Errorf("it verified %d skills, want 5:\n%s", got, out)
		}
	})
}
