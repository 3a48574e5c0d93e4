package skills_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

func installError(fsys fs.FS, opts *skills.Options) error {
	_, err := skills.Install(mcp.NewServer("test", "1", quiet), fsys, opts)
	return err
}

// loadOnly gets and loads the skill "a" of a server that has only this SKILL.md.
func loadOnly(t *testing.T, text string) (*skills.Skill, string) {
	t.Helper()
	srv, _ := install(t, quiet, tree("a/SKILL.md", text), nil)
	skill, err := skills.Get(t.Context(), mcptest.Connect(t, srv, nil).Client, "skill://a/SKILL.md")
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := skill.Load(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return skill, loaded
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nname: a\ndescription: |\n  Café\n  menus\n---\nBody\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	spaces, bare := strings.Replace(clean, "\n---", "\n--- \t", 1), strings.TrimSuffix(clean, "\nBody\n")
	for saved, loaded := range map[string]string{
		clean: clean, "\ufeff" + clean: clean, crlf: crlf, "\ufeff" + crlf: crlf, utf16: crlf, spaces: spaces, bare: bare,
	} {
		skill, text := loadOnly(t, saved)
		if skill.Description != "Café\nmenus\n" || text != loaded {
			t.Errorf("%q gave the description %q and the text %q", saved, skill.Description, text)
		}
		if saved != utf16 && skill.Files[0].Digest != fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(saved))) {
			t.Errorf("%q is not served byte for byte", saved)
		}
	}
}

var yamlValues = map[string]string{
	"2026-07-28": `"2026-07-28"`, "yes": `"yes"`, "1_000": `"1_000"`, "1.2.3": `"1.2.3"`, "12:30": `"12:30"`, "0b11": `"0b11"`,
	"1.10": "1.10", `"1.10"`: `"1.10"`, "!!str 5": `"5"`, `!!int "5"`: "5", "9007199254740993": "9007199254740993",
	"010": "10", "0o10": "8", "0x1F": "31", "+1": "1", ".5": "0.5", "True": "true", "~": "null", "": "null", "'null'": `"null"`,
	"[a, {z: 1, b: []}]": `["a",{"z":1,"b":[]}]`, "[&x a, *x]": `["a","a"]`, "{1: a}": `{"1":"a"}`,
	">-\n  a\n  ---\n  b": `"a --- b"`, "text # comment": `"text"`,
}

func TestFrontmatterIsYAML12(t *testing.T) {
	for value, want := range yamlValues {
		skill, _ := loadOnly(t, "---\nname: a\ndescription: d\nx: "+value+"\n---\n")
		if got := string(skill.Frontmatter["x"]); got != want {
			t.Errorf("%s is listed as %s, want %s", value, got, want)
		}
	}
}

func badInstructions() map[string]string {
	front := func(lines string) string { return "---\n" + lines + "\n---\n" }
	more := func(lines string) string { return front("name: a\ndescription: d\n" + lines) }
	multiplying := "k0: &k0 [x, x, x, x]"
	for i := 1; i < 20; i++ {
		multiplying += fmt.Sprintf("\nk%d: &k%[1]d [*k%d, *k%[2]d, *k%[2]d, *k%[2]d]", i, i-1)
	}
	return map[string]string{
		"":                      "the first line must be",
		"\n" + skillText("a"):   "the first line must be",
		"---\nname: a\n":        `no line "---" closes`,
		"---\n---\n":            "must be lines such as",
		front("- a"):            "must be lines such as",
		"---\rname: a\r---\r":   "bare CR",
		skillText("a") + "\x00": "line 6 has a NUL byte",

		front("name: a\nDescription: d"):                                `has no "description"`,
		front("name: a\ndescription:"):                                  "the description is empty",
		front("name: a\ndescription: caf\xe9"):                          "line 3 is not UTF-8",
		more("metadata: text"):                                          "the metadata must be indented lines",
		more("x: a: b\n  c\ny: {k: 1, k: 2}"):                           `line 6: the key "k" appears twice`,
		more("__proto__: x"):                                            "line 4: a key may not be __proto__",
		more("allowed-tools: Read\nBash"):                               "not YAML",
		more("x: &x [*x]"):                                              "nests more than 64 deep",
		more("...\nx: 1"):                                               "not YAML",
		more(multiplying):                                               "expands to more than",
		more("x: " + strings.Repeat("x", 64<<10)):                       "limit of 64 KiB",
		more("x: " + strings.Repeat("[", 99) + strings.Repeat("]", 99)): "nests more than 64 deep",
	}
}

func TestBadInstructions(t *testing.T) {
	for text, cause := range badInstructions() {
		if err := installError(tree("team/a/SKILL.md", text), nil); err == nil {
			t.Errorf("%.80q was accepted", text)
		} else {
			wire.WantText(t, err, "team/a/SKILL.md: ", cause)
		}
	}
}

// FuzzInstructions checks that the client loads whatever the server accepts.
func FuzzInstructions(f *testing.F) {
	for text := range badInstructions() {
		if len(text) < 1000 {
			f.Add(text)
		}
	}
	for lines := range lenientFields {
		f.Add("---\nname: a\n" + lines + "\n---\n")
	}
	for value := range yamlValues {
		f.Add("---\nname: a\ndescription: d\nx: " + value + "\n---\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if installError(tree("a/SKILL.md", text), nil) == nil {
			loadOnly(t, text)
		}
	})
}

func TestLimits(t *testing.T) {
	testenv.Large(t)
	fsys := tree("a/SKILL.md", skillText("a"), "a/b/SKILL.md", skillText("b"))
	for i := range 510 {
		fsys[fmt.Sprintf("a/b/%d", i)] = &fstest.MapFile{}
	}
	large := fsys["a/b/0"]
	large.Data = make([]byte, 16<<20-2*len(skillText("a")))
	srv, _ := install(t, nil, fsys, nil)
	skill, err := skills.Get(t.Context(), mcptest.Connect(t, srv, nil).Client, "skill://a/SKILL.md")
	if err != nil {
		t.Fatal(err)
	}
	if data, err := skill.ReadFile(t.Context(), "b/0"); err != nil || !bytes.Equal(data, large.Data) {
		t.Errorf("a skill at both limits gave %d bytes and %v", len(data), err)
	}
	wire.WantText(t, installError(fsys, &skills.Options{MaxBytes: 16<<20 - 1, SkipInvalid: true}), "Options.MaxBytes")
	large.Data = append(large.Data, 0)
	wire.WantText(t, installError(fsys, nil), "a/SKILL.md", "more than 16 MiB")
	fsys["a/more"] = &fstest.MapFile{}
	wire.WantText(t, installError(fsys, nil), "a/SKILL.md", "more than 512 files")
}

func TestSkipInvalid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := tree("a/SKILL.md", skillText("a"), "a/sample/SKILL.md", "A sample.", "b/SKILL.md", "bad", "b/notes.md", "", "c/skill.md", skillText("c"))
		causes := []string{"b/SKILL.md: ", "c/skill.md: the file must be named SKILL.md"}
		var log bytes.Buffer
		srv := mcp.NewServer("test", "1", &mcp.Options{Logger: logTo(&log)})
		_, err := skills.Install(srv, fsys, nil)
		wire.WantText(t, err, append(causes, "set Options.SkipInvalid")...)
		c := join(t, srv, protocol.V20260728, nil)
		c.Do("server/discover", "").OK("!skills", "!resources")

		if _, err := skills.Install(srv, fsys, &skills.Options{SkipInvalid: true}); err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, &log, append(causes, "path=a/sample/SKILL.md")...)
		c.Do("server/discover", "").OK(`"io.modelcontextprotocol/skills":{"directoryRead":true}`, `"resources"`)
		wantURIs(t, c.Do("skills/list", ""), "skills", "a/SKILL.md")
		wantURIs(t, c.Do("resources/list", ""), "resources", "a/SKILL.md a/sample/SKILL.md")
	})
}

func TestMistakes(t *testing.T) {
	wire.WantText(t, installError(nil, nil), "nil")
	wire.WantText(t, installError(tree("README.md", ""), nil), "no folder has a SKILL.md")
	wire.WantText(t, installError(os.DirFS(filepath.Join(t.TempDir(), "none")), &skills.Options{SkipInvalid: true}), "reading the folder of skills: it does not exist")
	wire.WantText(t, installError(library(), &skills.Options{PageSize: -1}), "PageSize")
	wire.WantText(t, installError(library(), &skills.Options{Scopes: []string{"a b"}}), `scope "a b"`)
	wire.WantText(t, installError(library(), &skills.Options{FolderScopes: map[string][]string{"biling": {"a"}}}), `"biling"`)
	srv, _ := install(t, nil, library(), nil)
	_, err := skills.Install(srv, library(), nil)
	wire.WantText(t, err, "already serves skills")
}

func TestPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		list := func(files ...string) *wire.Reply {
			srv, _ := install(t, nil, tree(files...), nil)
			c := join(t, srv, protocol.V20260728, nil)
			wantDigestsMatch(t, c)
			return c.Do("skills/list", "")
		}
		wantURIs(t, list("SKILL.md", skillText("solo"), "A.md", "", "in/SKILL.md", skillText("in")), "skills.0.resources", "solo/A.md solo/SKILL.md solo/in/SKILL.md")
		wantURIs(t, list("a@b c/x/SKILL.md", skillText("x"), "a@b c/x/{é}#?+@.md", ""), "skills.0.resources", "a%40b%20c/x/SKILL.md a%40b%20c/x/%7B%C3%A9%7D%23%3F+@.md")
	})
}

func TestLinks(t *testing.T) {
	base := t.TempDir()
	dir := filepath.Join(base, "skills")
	if err := os.CopyFS(base, tree("secret", "", "outer/SKILL.md", skillText("outer"), "skills/.env", "",
		"skills/a/SKILL.md", skillText("a"), "skills/shared/style.md", "Be brief.")); err != nil {
		t.Fatal(err)
	}
	refused := map[string]string{
		"a/up": "../../secret", "a/absolute": filepath.Join(base, "secret"), "outer": "../outer", "a/hidden": "../.env",
		"a/chain": "up", "a/through": "../outer/SKILL.md", "a/loop": "loop", "a/parent": "..", "a/dangling": "none",
		"a/climb": "refs/../../secret", // By its text alone, it stays inside.
	}
	for _, links := range []map[string]string{refused, {"a/refs": "../shared", "a/style.md": "./refs/style.md"}} {
		for name, target := range links {
			if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
				t.Skip("needs symbolic links:", err)
			}
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for _, fsys := range []fs.FS{os.DirFS(dir), root.FS()} {
		synctest.Test(t, func(t *testing.T) {
			var log bytes.Buffer
			srv, _ := install(t, &mcp.Options{Logger: logTo(&log)}, fsys, nil)
			c := join(t, srv, protocol.V20260728, nil)
			wantURIs(t, c.Do("resources/list", ""), "resources", "a/SKILL.md a/refs/style.md a/style.md")
			c.Read("skill://a/style.md").OK("Be brief.", "text/markdown")
			for name := range refused {
				wire.WantText(t, &log, "path="+name+" ")
			}
		})
	}
}

// A racedFS calls before just ahead of opening a file, as another writer could.
type racedFS struct {
	fs.FS
	before func(name string)
}

func (r racedFS) Open(name string) (fs.File, error) {
	r.before(name)
	return r.FS.Open(name)
}

func TestLinkMadeDuringTheScan(t *testing.T) {
	for link, target := range map[string]string{"a/refs/note.md": "outside/note.md", "a/refs": "outside"} {
		for _, sub := range []bool{false, true} {
			base := t.TempDir()
			err := os.CopyFS(base, tree("outside/note.md", "secret", "skills/a/SKILL.md", skillText("a"), "skills/a/refs/note.md", "note"))
			if err != nil {
				t.Fatal(err)
			}
			fsys := os.DirFS(filepath.Join(base, "skills"))
			if sub {
				fsys, _ = fs.Sub(os.DirFS(base), "skills")
			}
			install(t, nil, fsys, nil)
			_, err = skills.Install(mcp.NewServer("test", "1", nil), racedFS{fsys, func(name string) {
				if at := filepath.Join(base, "skills", link); name == "a/refs/note.md" {
					if err := errors.Join(os.RemoveAll(at), os.Symlink(filepath.Join(base, target), at)); err != nil {
						t.Skip("needs symbolic links:", err)
					}
				}
			}}, nil)
			if err == nil || !strings.Contains(err.Error(), "escapes") {
				t.Errorf("with %s replaced: got %v", link, err)
			}
		}
	}
}
