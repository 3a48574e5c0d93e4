package release_test

import (
	"go/token"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fencedCode = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan   = regexp.MustCompile("`([^`]+)`")
	// leadingName finds mcp.Logger in "mcp.Logger", "*mcp.Logger" and "mcp.Logger(ctx)".
	leadingName = regexp.MustCompile(`^\*?([\w./-]+)(?:$|[(\[{])`)
	// receiverMarks turns apidiff's "(*Result[T]).Text" into "Result.Text".
	receiverMarks = regexp.MustCompile(`[(*)]|\[[^]]*]`)
)

// namedIn returns the names that the first section of a changelog has in backquotes.
func namedIn(changelog string) []string {
	_, first, _ := strings.Cut("\n"+fencedCode.ReplaceAllString(changelog, ""), "\n## ")
	first, _, _ = strings.Cut(first, "\n## ")
	var names []string
	for _, span := range codeSpan.FindAllStringSubmatch(first, -1) {
		if name := leadingName.FindStringSubmatch(span[1]); name != nil {
			names = append(names, name[1])
		}
	}
	return names
}

// spellings returns the ways in which a changelog may name what an apidiff message about
// the package pkg is about. The first is the best. shared reports whether the type of
// another package has a member of that name too.
func spellings(pkg, message string, shared func(pkg, typ, member string) bool) []string {
	subject, _, _ := strings.Cut(message, ": ")
	if path, ok := strings.CutPrefix(subject, "package "); ok {
		return []string{strings.TrimPrefix(path, tenon+"/"), path}
	}
	subject, part, _ := strings.Cut(receiverMarks.ReplaceAllString(subject, ""), ", ")
	words := strings.Split(subject[strings.LastIndex(subject, "/")+1:], ".") // Package, name, member.
	if len(words) == 3 && !token.IsExported(words[2]) {
		words = words[:2] // An interface has gained an unexported method.
	}
	var names []string
	add := func(words ...string) {
		names = append(names, strings.Join(words, "."))
		if len(words) == 3 && !shared(words[0], words[1], words[2]) {
			names = append(names, words[1]+"."+words[2])
		}
	}
	if outer, promoted := strings.CutPrefix(part, "method set of "); promoted {
		add(pkg, outer, words[len(words)-1])
	}
	add(words...)
	return names
}

// unnamed returns the incompatible changes that a changelog does not name.
func unnamed(changes []change, changelog string) []change {
	named := namedIn(changelog)
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool {
		return c.Compatible || slices.ContainsFunc(c.names, func(name string) bool { return slices.Contains(named, name) })
	})
}

func TestChangelogNames(t *testing.T) {
	const changelog = "# Changelog\n\n`mcp.Intro`\n\n## Unreleased\n\n" +
		"- mcp.Plain, `mcp.Call(ctx,\n  more)` and `*mcp.Pointer`; `go get mcp.Command`\n\n" +
		"```go\n## `mcp.Fenced`\n```\n\n### Breaks\n\n`mcp/old`, `Result[T]`\n\n## 40d73a0\n\n`mcp.Earlier`\n"
	want := []string{"mcp.Call", "mcp.Pointer", "mcp/old", "Result"}
	for _, text := range []string{changelog, strings.ReplaceAll(changelog, "\n", "\r\n")} {
		if got := namedIn(text); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// Each case is a real comparison, so that a change in apidiff's wording shows here.
func TestBreaksMustBeNamed(t *testing.T) {
	const root = tenon + "/mcp"
	const other = "package client\ntype Options struct{ Logger int }"
	for _, c := range []struct{ name, before, after, named, notNamed string }{
		{"function removed", "func Logger()", "func ClientLogger()", "mcp.Logger mcp.Logger(ctx)",
			"Logger mcp.ClientLogger Options.Logger mcp.Options.Logger mcp.LoggerFrom otelmcp.Logger mcp.Logger.Info mcp"},
		{"function changed", "func F(int)", "func F(string)", "mcp.F", "F client.F"},
		{"constant changed", `const C = "a: b"`, `const C = "c"`, "mcp.C", "C"},
		{"type removed", "type T struct{ A int }", "", "mcp.T *mcp.T", "T mcp.T.A"},
		{"type no longer comparable", "type T struct{}", "type T struct{ _ func() }", "mcp.T", "T"},
		{"field removed", "type T struct{ A int }", "type T struct{}", "mcp.T.A T.A", "A mcp.T mcp.A client.T.A U.A"},
		{"field that two packages have", "type Options struct{ Logger int }", "type Options struct{}",
			"mcp.Options.Logger", "Options.Logger client.Options.Logger mcp.Logger"},
		{"method removed", "type T struct{}\nfunc (*T) M()", "type T struct{}", "mcp.T.M T.M T.M(x)", "M mcp.T mcp.M T.MM"},
		{"method changed", "type T int\nfunc (T) M()", "type T int\nfunc (T) M(int)", "mcp.T.M T.M", "M mcp.T"},
		{"generic method removed", "type T[K, V any] struct{}\nfunc (*T[K, V]) M()", "type T[K, V any] struct{}", "mcp.T.M T.M", "mcp.T"},
		{"promoted method removed", "type t int\nfunc (t) M()\ntype T struct{ t }", "type T struct{}", "mcp.T.M T.M", "mcp.T M"},
		{"interface method added", "type I interface{ A() }", "type I interface{ A(); B() }", "mcp.I.B I.B", "mcp.I I.A B"},
		{"interface sealed", "type I interface{ A() }", "type I interface{ A(); b() }", "mcp.I", "I.A"},
		{"package removed", "func F()", "-", root + " mcp", "mcp.F mcp/client " + tenon},
		{"dependency dropped", "import \"example.com/gone/v2\"\nfunc F(*gone.T)", "func F(int)", "mcp.F", "example.com/gone/v2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := api{root: "package mcp\n" + c.before, root + "/client": other}
			after := api{root: "package mcp\n" + c.after, root + "/client": other}
			if c.after == "-" {
				delete(after, root)
			}
			changes := code{public: after.read(t, nil)}.changesSince(t, before)
			for name := range strings.FieldsSeq(c.named) {
				if left := unnamed(changes, "## Unreleased\n`"+name+"`"); len(left) > 0 {
					t.Errorf("%s does not name %v", name, left)
				}
			}
			for name := range strings.FieldsSeq(c.notNamed) {
				if len(unnamed(changes, "## Unreleased\n`"+name+"`")) == 0 {
					t.Errorf("%s names all of %v", name, changes)
				}
			}
		})
	}
}
