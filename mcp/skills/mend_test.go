package skills_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/pb33f/go-yaml"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

// lenientFields has the lines after a name, and the members that they are listed as.
var lenientFields = map[string]string{
	"description: Use when: the user asks":               `"description":"Use when: the user asks"`,
	"description: Use when:":                             `"description":"Use when:"`,
	"description:\tUse when:\tasked ":                    `"description":"Use when:\tasked"`,
	`description: Use when: "a\b" isn't <é> #1`:          `"description":"Use when: \"a\\b\" isn't <é> #1"`,
	"description: Fix issue #12":                         `"description":"Fix issue"`,
	"description: Reads PDFs.\n  Use when: asked\nx: 1":  `"description":"Reads PDFs. Use when: asked","x":1`,
	"description: Use when: asked\n\n\tto\n# No.\nx: 1":  `"description":"Use when: asked to","x":1`,
	"description:\n  Use when: asked":                    `"description":"Use when: asked"`,
	"description: Reads\nPDFs":                           `"description":"Reads PDFs"`,
	"description: >\n\tReads\n\tPDFs":                    `"description":"Reads PDFs"`,
	"description: [Beta] Reads":                          `"description":"[Beta] Reads"`,
	"description: [TODO: fill in]":                       `"description":"[TODO: fill in]"`,
	"description: *Reads* PDFs":                          `"description":"*Reads* PDFs"`,
	"description: @bot reads":                            `"description":"@bot reads"`,
	"description: `pdf` reads":                           "\"description\":\"`pdf` reads\"",
	"description: !important Reads":                      `"description":"!important Reads"`,
	`description: "PDF" or "form"`:                       `"description":"\"PDF\" or \"form\""`,
	"description: 'Tis good\nx: 'y'":                     `"description":"'Tis good","x":"y"`,
	"description: 1.10":                                  `"description":"1.10"`,
	"description: \"Reads\n  PDFs\"":                     `"description":"Reads PDFs"`,
	"description:Use it":                                 `"description":"Use it"`,
	"description:Use when: asked":                        `"description":"Use when: asked"`,
	"description: a\n  b\nx: 1\ndescription: c: d\nx: 2": `"description":"c: d","x":2`,

	"description: Examples:\n\n<example>\nuser: \"a\"\n# b\n</example>\n<example>\nuser: c\n</example>\nx: 1": `"description":"Examples: <example> user: \"a\" # b </example> <example> user: c </example>","x":1`,
	"description: Like <example>\nContext: a\n</example>\nx: <example>\nz: 1":                                 `"description":"Like <example> Context: a </example>","x":"<example>","z":1`,

	"description: d\nargument-hint: [a] [b]\ntags: [a, b]":    `"description":"d","argument-hint":"[a] [b]","tags":["a","b"]`,
	"description: d\nx: {{y}}\ncommit: 123e4567":              `"description":"d","x":"{{y}}","commit":"123e4567"`,
	"description: a: b\nx: |\n  c: d: e\nz: true":             `"description":"a: b","x":"c: d: e\n","z":true`,
	"description: a: b\nx: &x 1\nz: *x":                       `"description":"a: b","x":1,"z":1`,
	"description: d\npaths:\n- *.go\n- b":                     `"description":"d","paths":["*.go","b"]`,
	"description: d\nx:\n  - a: b: c\n    d: 1\n  - e":        `"description":"d","x":[{"a":"b: c","d":1},"e"]`,
	"description: d\nmetadata:\n\tnote: See: this\n\tby: me":  `"description":"d","metadata":{"note":"See: this","by":"me"}`,
	"description: d\nmetadata:\n  v: 1.10\n  tags: [a]\n  e:": `"description":"d","metadata":{"v":"1.10","tags":"[\"a\"]","e":""}`,
	"description: d\n? x\n: 1\n...":                           `"description":"d","x":1`,
	"description: d\nmetadata:\ncompatibility:":               `"description":"d"`,
	"description: d\ncompatibility: [a, b]":                   `"description":"d","compatibility":"[\"a\",\"b\"]"`,
}

func TestFrontmatterAsHostsReadIt(t *testing.T) {
	const body = "---\nBody: as: written\n"
	for lines, members := range lenientFields {
		for _, save := range []*strings.Replacer{strings.NewReplacer(), strings.NewReplacer("\n", "\r\n", "---\nname", "\ufeff--- \r\nname")} {
			skill, text := loadOnly(t, save.Replace("---\nname: a\n"+lines+"\n"+body))
			front, whole := strings.CutSuffix(text, save.Replace(body))
			var strict map[string]any
			if err := yaml.Load([]byte(front), &strict); err != nil || !whole {
				t.Errorf("%q is served as %q: %v", lines, text, err)
			}
			want := asJSON(t, json.RawMessage(`{"name":"a",`+members+"}"))
			for _, got := range []any{skill.Frontmatter, strict} {
				if diff := cmp.Diff(want, asJSON(t, got)); diff != "" {
					t.Errorf("%q:\n%s", lines, diff)
				}
			}
		}
	}
}

func asJSON(t *testing.T, v any) (decoded any) {
	t.Helper()
	encoded, err := json.Marshal(v)
	if err == nil {
		err = json.Unmarshal(encoded, &decoded)
	}
	if err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestOnlyTheFaultIsRewritten(t *testing.T) {
	const before, after = "---\n# Ours.\nname: 'a' # Short.\n", "tags:\n  - x # One.\nmetadata:\n  v: \"1\"\n---\nBody\n"
	if _, text := loadOnly(t, before+"description: Use when: asked\n"+after); text != before+"description: \"Use when: asked\"\n"+after {
		t.Errorf("served %q", text)
	}
}

func TestASkillHasItsFoldersName(t *testing.T) {
	for _, line := range []string{"name: other\n", "name: My Skill\n", "name: a: b\n", "name: 12\n", "name:\n", ""} {
		if skill, _ := loadOnly(t, "---\n"+line+"description: d\n---\n"); skill.Name != "a" {
			t.Errorf("%q gave the name %q", line, skill.Name)
		}
	}
	wire.WantText(t, installError(tree("é/SKILL.md", skillText("é")), nil), "lowercase")
	wire.WantText(t, installError(tree("SKILL.md", "---\ndescription: d\n---\n"), nil), `has no "name"`)
}

func TestAFolderIsServedUnderAValidName(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := link(tree("PDF/SKILL.md", skillText("pdf"), "PDF/x.md", "", "Ours/my_skill/SKILL.md", skillText("my_skill"),
			"é/SKILL.md", skillText("e"), "open/SKILL.md", skillText("open")), "open/x.md", "../PDF/x.md")
		const others = "Ours/my-skill/SKILL.md e/SKILL.md open/SKILL.md"
		srv, _ := install(t, quiet, fsys, nil)
		c := join(t, srv, protocol.V20260728, nil)
		wantURIs(t, c.Do("resources/list", ""), "resources", others+" open/x.md pdf/SKILL.md pdf/x.md")
		wantDigestsMatch(t, c)

		srv, _ = install(t, showing(func(name string) bool { return !strings.HasSuffix(name, "pdf/SKILL.md") }), fsys, nil)
		wantURIs(t, join(t, srv, protocol.V20260728, nil).Do("resources/list", ""), "resources", others)
		srv, _ = install(t, quiet, fsys, &skills.Options{FolderScopes: map[string][]string{"pdf": {"admin"}}})
		wantURIs(t, join(t, srv, protocol.V20260728, &mcp.Caller{Subject: "ada"}).Do("resources/list", ""), "resources", others)

		for _, other := range []string{"pdf", "Pdf"} {
			wire.WantText(t, installError(tree("PDF/SKILL.md", skillText("pdf"), other+"/SKILL.md", skillText("pdf")), nil), `served as "pdf", which another has`)
		}
	})
}

func TestNoTextIsLostToAMend(t *testing.T) {
	long, limit := strings.Repeat("é", 1025), strings.Repeat("é", 500)
	skill, text := loadOnly(t, "---\nname: a\ndescription: Old.\ndescription: "+long+"\ncompatibility: "+limit+"\n---\n")
	want := map[string]any{"name": "a", "description": strings.Repeat("é", 1023) + "…", "full-description": long, "compatibility": limit}
	if diff := cmp.Diff(want, asJSON(t, skill.Frontmatter)); diff != "" {
		t.Error(diff)
	}
	wire.WantText(t, text, "# description: Old.")
}

func TestFaultsAreLogged(t *testing.T) {
	var log bytes.Buffer
	const template = "---\nname: {{name}}\ndescription: d\n---\n"
	srv, _ := install(t, &mcp.Options{Logger: logTo(&log)}, tree(
		"good/SKILL.md", skillText("good"), "good/template/SKILL.md", template,
		"renamed/SKILL.md", skillText("old"), "cut/SKILL.md", "---\nname: cut\ndescription: Fix #12\n---\n"), nil)
	wire.WantText(t, &log, "!path=good/SKILL.md", "path=good/template/SKILL.md", `\"old\" is served as \"renamed\"`, `ends before \"#12\"`)
	all := listAll(t, mcptest.Connect(t, srv, nil).Client)
	if data, err := all[1].ReadFile(t.Context(), "template/SKILL.md"); len(all) != 3 || string(data) != template {
		t.Errorf("%d skills, and the template is %q: %v", len(all), data, err)
	}
}

func TestAnotherServersUnquotedColonLoads(t *testing.T) {
	const text = "---\nname: a\ndescription: Use when: asked\n---\n"
	for description, matches := range map[string]bool{"Use when: asked": true, "Use when": false} {
		c := claiming(t, entry(`{"name":"a","description":"`+description+`"}`, fileEntry(uriOfA, text)), text)
		if _, err := listAll(t, c)[0].Load(t.Context()); (err == nil) != matches {
			t.Errorf("listed as %q: %v", description, err)
		}
	}
}
