package main

import (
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
		strings.ReplaceAll(real, "/", `\`) + `\src\*.go`: "src/c.go",
		"{" + real + "/*.go," + link + "/*.md}":          "a.go b.md",

		real + "/src": source, "deep": "src/Deep/d.go", "src/**.go": source, "src/*": "src/c.go", `src\{deep,src}\*.go`: "src/Deep/d.go src/src/e.go",
		"{*.md,src/deep/*.go}": "b.md src/Deep/d.go", "*.{.md,.jpg}": "b.md photo.JPG", "*.md *.jpg": "b.md photo.JPG", "*.{md,{jpg, csv}}": "1,2.csv b.md photo.JPG",
		"*.[A-Z]pg": "photo.JPG", "*.[!a-z]*": "photo.JPG", "SRC/[A-Z]*/*": "src/Deep/d.go", "1[,]2.*": "1,2.csv",
	} {
		t.Logf("glob %q", glob)
		wantFiles(c, args{"glob": glob}, want)
	}
	wantFiles(c, args{"glob": real + "/src/*.go", "path": "src"}, "src/c.go")
	c.Tool("search_files", args{"glob": "*", "file_extension": "md, jpg"}).WantError("one extension")
	for _, glob := range []string{real + "-other/*.go", real + "/../*", "../*", "{*.go,../*}", "~/src/*", `Z:\src\*.go`, "file://" + real} {
		c.Tool("search_files", args{"glob": glob}).WantError("not a path in the served folder")
	}
	for glob, want := range map[string]string{
		" ": "names nothing", "{, }": "names nothing", "!*.go": "starts with !", "*.{go": "malformed", strings.Repeat("*a", maxGlobBytes): "bytes",
	} {
		c.Tool("search_files", args{"glob": glob}).WantError(want)
	}
}
