package main

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/mcptest"
)

// withText adds files that hold "text", by their names with spaces between.
func withText(contents files, names string) files {
	for name := range strings.FieldsSeq(names) {
		contents[name] = "text"
	}
	return contents
}

func wantFiles(c *mcptest.Client, in args, names string) {
	c.Tool("search_files", in).Want(strings.Join(strings.Fields(names), "\n") + "\n")
}

func TestSearchSkipsHiddenFiles(t *testing.T) {
	c := connect(t, files{".env": "KEY=1", "d/.npmrc": "KEY=2", "a": "KEY=3"})
	c.Tool("search_files", args{"pattern": "KEY"}).Want("a:1: KEY=3\n")
	c.Tool("search_files", args{"pattern": "KEY", "path": ".env"}).Want(".env:1: KEY=1\n")
	wantIn(t, c.Tool("search_files", args{"pattern": "KEY", "glob": ".env"}), "No matches", "skipped: 2")
}

func TestGitignore(t *testing.T) {
	const (
		lines   = "node_modules/\n# kept\n\n*.log  \n!keep.log\n/top\ndist/**\n!dist/keep\ndoc/*.md\n**/gen/x\n\\#hash\n{a,b}\n[\nn[0-9]\n"
		kept    = "a d/doc/a.md d/keep.log d/mine.log d/node_modules d/top dist/keep doc/e/a.md keep.log local nx"
		ignored = "#hash a.log d/a.log d/e/local d/gen/x dist/a doc/a.md n1 node_modules/keep.log node_modules/p/i.js top {a,b}"
	)
	for _, saved := range []string{lines, "\uFEFF" + strings.ReplaceAll(lines, "\n", "\r\n")} {
		c := connect(t, withText(files{".gitignore": saved, "d/.gitignore": "!mine.log\nlocal"}, kept+" "+ignored))
		wantFiles(c, args{"glob": "*"}, kept)
		wantFiles(c, args{"glob": "*.log", "path": "d"}, "d/keep.log d/mine.log")
		c.Tool("search_files", args{"pattern": "text", "path": "node_modules/p"}).Want("node_modules/p/i.js:1: text\n")
		c.Tool("search_files", args{"pattern": "text", "path": "a.log"}).Want("a.log:1: text\n")
	}
}

func TestSearchByName(t *testing.T) {
	c := connect(t, withText(files{"b.png": "\x00"}, "a.go a_test.go cmd/x/main.go contest.go go.mod old.ts t.d.ts README.md"))
	for glob, want := range map[string]string{
		"*.go": "a.go a_test.go cmd/x/main.go contest.go", "cmd/**/*.go": "cmd/x/main.go", "./a.*": "a.go", "*.{png,mod}": "b.png go.mod",
	} {
		wantFiles(c, args{"glob": glob}, want)
	}
	for extension, want := range map[string]string{"_test.go": "a_test.go", "*_test.go": "a_test.go", "d.ts": "t.d.ts", "go.mod": "go.mod"} {
		c.Tool("search_files", args{"pattern": "text", "file_extension": extension}).Want(want + ":1: text\n")
	}
	wantFiles(c, args{"glob": "x/*", "path": "cmd"}, "cmd/x/main.go")
	wantFiles(c, args{"glob": "readme*"}, "README.md")
	wantFiles(c, args{"glob": "*.go", "offset": 3}, "contest.go")
	wantIn(t, c.Tool("search_files", args{"glob": "license*"}), "no file")
	c.Tool("search_files", args{"glob": "[a"}).WantError("malformed")
	c.Tool("search_files", args{"glob": strings.Repeat("{a,b}", 40)}).WantError("braces")
	c.Tool("search_files", nil).WantError("pattern", "glob")
}

func TestSearchIgnoringCase(t *testing.T) {
	c := connect(t, files{"f": "CAF\u00c9.\nCafe\u0301.\ncaf\u00e9s\n"})
	c.Tool("search_files", args{"pattern": "caf\u00e9.", "ignore_case": true}).Want("f:1: CAF\u00c9.\nf:2: Cafe\u0301.\n")
}
