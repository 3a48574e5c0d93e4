package main

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/mcptest"
)

func TestGlobsAsTheyAreMeant(t *testing.T) {
	f := newFolder(t, withText(files{".gitignore": "*.LOG\n"}, "photo.JPG a.go b.md x.log src/c.go src/Deep/d.go src/src/e.go cafe\u0301.txt 1,2.csv [id].ts"))
	link := filepath.Join(t.TempDir(), "my [link], 1")
	if err := os.Symlink(f.abs, link); err != nil {
		t.Skip(err)
	}
	linked, err := openFolder(link)
	must(t, err)
	defer linked.root.Close()
	c, real := mcptest.Connect(t, newServer(linked), nil), filepath.ToSlash(linked.resolved)
	const source = "src/Deep/d.go src/c.go src/src/e.go"
	for glob, want := range map[string]string{
		"*.jpg": "photo.JPG", "SRC/deep/*.GO": "src/Deep/d.go", "CAF\u00c9.*": "cafe\u0301.txt", "*.log": "x.log",
		"?.{md, log}": "b.md x.log", " ./*.{ go , md } ": "a.go b.md", "*.md, *.jpg": "b.md photo.JPG", "1,2.csv": "1,2.csv",
		`src\deep\*.go`: "src/Deep/d.go", `\[id\].ts`: "[id].ts", "src/": source, "./src//./*.go": "src/c.go", "/src/*.go": "src/c.go",
		real + "/*.go": "a.go", real + "/src/": source, link + "/src/**/*.go": source, real + "/*.md, " + real + "/*.go": "a.go b.md",
		strings.ReplaceAll(real, "/", `\`) + `\src\*.go`:                             "src/c.go",
		"file://" + (&url.URL{Path: filepath.ToSlash(link)}).EscapedPath() + "/*.md": "b.md",
	} {
		t.Logf("glob %q", glob)
		wantFiles(c, args{"glob": glob}, want)
	}
	wantFiles(c, args{"glob": real + "/src/*.go", "path": "src"}, "src/c.go")
	for _, extension := range []string{"md, jpg", "*.{md, jpg}"} {
		wantFiles(c, args{"glob": "*", "file_extension": extension}, "b.md photo.JPG")
	}
	for glob, want := range map[string]string{
		real + "-other/*.go": "outside", real + "/../*": "outside", "../*": "outside", "~/src/*": "outside", `Z:\src\*.go`: "outside",
		" ": "names nothing", "{, }": "names nothing", "!*.go": "starts with !", "*.{go": "malformed", strings.Repeat("*a", maxGlobBytes): "bytes",
	} {
		c.Tool("search_files", args{"glob": glob}).WantError(want)
	}
}
