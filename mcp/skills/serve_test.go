package skills_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

const allSkills = "billing/refunds/SKILL.md pdf-tools/SKILL.md pdf/SKILL.md pdf/forms/SKILL.md"

func TestServing(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		srv, _ := install(t, nil, library(), nil)
		c := join(t, srv, v, nil)
		wantURIs(t, c.Do("skills/list", ""), "skills", allSkills)
		wantURIs(t, get(c, "pdf"), "skill.resources", "pdf/SKILL.md pdf/forms/SKILL.md pdf/forms/w%209%25.txt pdf/logo.png pdf/scripts/__init__.py")
		wantURIs(t, get(c, "pdf/forms"), "skill.resources", "pdf/forms/SKILL.md pdf/forms/w%209%25.txt")
		wantDigestsMatch(t, c)

		c.Do("resources/list", "").OK("!README", "!.env", "!.git").Last.WantFields(
			"result.resources.0.name", "refunds", "result.resources.0.description", "About refunds.", "result.resources.0.mimeType", "text/markdown")
		c.Read("skill://pdf/logo.png").OK(`"mimeType":"image/png"`, `"blob"`)
		c.Read("skill://pdf/scripts/%5f_init__.py").OK(`"mimeType":"text/x-python"`, `"text":""`)
		c.Read("skill://pdf/forms/w 9%.txt").OK("\ufeffa form")
		for _, name := range []string{"README.md", "pdf/.env", "pdf/%2eenv", "pdf/../README.md", "pdf/scripts/../logo.png", "pdf", "pdf/skill.md"} {
			c.Read("skill://" + name).WantNotFound(v)
		}

		wantURIs(t, readDir(c, "pdf"), "resources", "pdf/SKILL.md pdf/empty pdf/forms pdf/logo.png pdf/scripts")
		wantURIs(t, readDir(c, "billing/"), "resources", "billing/refunds")
		readDir(c, "billing").OK(`"mimeType":"inode/directory"`)
		readDir(c, "pdf/empty").OK(`"resources":[]`)
		for _, r := range []*wire.Reply{
			readDir(c, "pdf/SKILL.md"), readDir(c, "none"), readDir(c, ".git"), readDir(c, ""), get(c, "billing"),
			c.Do("skills/get", `"uri":"skill://pdf/logo.png"`), c.Do("skills/get", `"uri":"pdf/SKILL.md"`), c.Do("skills/get", ""),
			c.Do("skills/list", `"cursor":"made up"`), c.Do("skills/list", `"cursor":5`),
		} {
			wantInvalidParams(t, r)
		}
	})
}

// wantDigestsMatch reads every listed file.
func wantDigestsMatch(t *testing.T, c *wire.Client) {
	t.Helper()
	for _, skill := range c.Do("skills/list", "").OK().Last.Items("result.skills") {
		for _, file := range skill.Items("resources") {
			read := c.Read(file.Get("uri")).OK()
			blob, err := base64.StdEncoding.DecodeString(read.Result("contents.0.blob"))
			if err != nil {
				t.Fatal(err)
			}
			data := append(blob, read.Result("contents.0.text")...)
			file.WantFields("digest", fmt.Sprintf("sha256:%x", sha256.Sum256(data)), "size", strconv.Itoa(len(data)))
		}
	}
}

func TestPagesResumeOnAnotherReplica(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		changed := library()
		delete(changed, "pdf-tools/SKILL.md") // The first page ends with it.
		first, _ := install(t, nil, library(), &skills.Options{PageSize: 2})
		second, _ := install(t, nil, changed, &skills.Options{PageSize: 2})
		a, b := join(t, first, v, nil), join(t, second, v, nil)

		page := a.Do("skills/list", "")
		wantURIs(t, page, "skills", "billing/refunds/SKILL.md pdf-tools/SKILL.md")
		page = b.Do("skills/list", `"cursor":%q`, page.Result("nextCursor")).OK("!nextCursor")
		wantURIs(t, page, "skills", "pdf/SKILL.md pdf/forms/SKILL.md")

		cursor := ""
		for _, want := range []string{"pdf/SKILL.md pdf/empty", "pdf/forms pdf/logo.png", "pdf/scripts"} {
			page = a.Do("resources/directory/read", `"uri":"skill://pdf","cursor":%q`, cursor)
			wantURIs(t, page, "resources", want)
			cursor = page.Result("nextCursor")
		}
		page.OK("!nextCursor")
	})
}

func TestAPageIsBoundedInBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := tree()
		for i := range 30 {
			text := fmt.Sprintf("---\nname: s%d\ndescription: d\nnotes: %s\n---\n", i, strings.Repeat("x", 60_000))
			fsys[fmt.Sprintf("s%d/SKILL.md", i)] = &fstest.MapFile{Data: []byte(text)}
		}
		srv, _ := install(t, nil, fsys, nil)
		page := join(t, srv, protocol.V20260728, nil).Do("skills/list", "").OK("nextCursor")
		if got := len(page.Last.Items("result.skills")); got != 18 {
			t.Errorf("the page has %d skills, want 18", got)
		}
	})
}

func TestCacheHints(t *testing.T) {
	cache := mcp.Cache{TTL: time.Minute, Public: true}
	everything := func(context.Context, mcp.Item) bool { return true }
	for name, tt := range map[string]struct {
		server mcp.Options
		opts   skills.Options
		want   string
	}{
		"default": {want: `"ttlMs":0,"cacheScope":"private"`},
		"public":  {opts: skills.Options{Cache: cache}, want: `"ttlMs":60000,"cacheScope":"public"`},
		"scopes":  {opts: skills.Options{Cache: cache, Scopes: []string{"read"}}, want: `"ttlMs":60000,"cacheScope":"private"`},
		"visible": {mcp.Options{Visible: everything}, skills.Options{Cache: cache}, `"ttlMs":60000,"cacheScope":"private"`},
	} {
		t.Run(name, func(t *testing.T) {
			inBothEras(t, func(t *testing.T, v protocol.Version) {
				srv, _ := install(t, &tt.server, library(), &tt.opts)
				c := join(t, srv, v, &mcp.Caller{Subject: "a", Scopes: []string{"read"}})
				want := tt.want
				if !c.Modern() {
					want = "!ttlMs"
				}
				for _, r := range []*wire.Reply{c.Do("skills/list", ""), get(c, "pdf"), readDir(c, "pdf"), c.Read("skill://pdf/logo.png")} {
					r.OK(want)
				}
			})
		})
	}
}

func TestScopes(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		srv, _ := install(t, nil, library(), &skills.Options{
			Scopes:       []string{"read"},
			FolderScopes: map[string][]string{"billing": {"money"}, "pdf/forms": {"tax"}},
			Cache:        mcp.Cache{Public: true},
		})
		with := func(scopes ...string) *wire.Client { return join(t, srv, v, &mcp.Caller{Subject: "a", Scopes: scopes}) }
		wantURIs(t, with("read", "money", "tax").Do("skills/list", ""), "skills", allSkills)
		with().Do("skills/list", "").OK(`"skills":[]`, "!public")
		readDir(with(), "pdf/empty").Want(403, mcp.CodeForbidden)

		c := with("read")
		wantURIs(t, c.Do("skills/list", "").OK("!forms"), "skills", "pdf-tools/SKILL.md pdf/SKILL.md")
		c.Do("resources/list", "").OK("logo.png", "!forms", "!billing")
		readDir(c, "pdf").OK("scripts", "!forms")
		for _, r := range []*wire.Reply{get(c, "billing/refunds"), readDir(c, "billing"), c.Read("skill://billing/refunds/%65mail.md")} {
			r.Want(403, mcp.CodeForbidden, `"scopes":["money","read"]`)
		}
	})
}

func TestVisible(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		hiding := func(name string) *wire.Client {
			visible := func(_ context.Context, item mcp.Item) bool { return item.Name != "skill://"+name }
			srv, _ := install(t, &mcp.Options{Visible: visible}, library(), nil)
			return join(t, srv, v, nil)
		}
		c := hiding("pdf/SKILL.md")
		wantURIs(t, c.Do("skills/list", ""), "skills", "billing/refunds/SKILL.md pdf-tools/SKILL.md")
		c.Do("resources/list", "").OK("pdf-tools", "!pdf/")
		for _, name := range []string{"pdf/SKILL.md", "pdf/%53KILL.md", "pdf%2FSKILL.md", "pdf/logo.png", "pdf/forms/w%209%25.txt"} {
			c.Read("skill://" + name).WantNotFound(v)
		}
		for _, r := range []*wire.Reply{get(c, "pdf"), get(c, "%70df"), get(c, "pdf/forms"), readDir(c, "pdf"), readDir(c, "pdf/empty")} {
			wantInvalidParams(t, r)
		}

		c = hiding("pdf/scripts/__init__.py")
		for _, r := range []*wire.Reply{c.Do("skills/list", ""), get(c, "pdf"), readDir(c, "pdf"), c.Do("resources/list", "")} {
			r.OK("logo.png", "!scripts")
		}
		wantInvalidParams(t, readDir(hiding("billing/refunds/SKILL.md"), "billing"))
	})
}

func TestReload(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		fsys := library()
		srv, folder := install(t, nil, fsys, nil)
		c := join(t, srv, v, nil)
		const email = "skill://billing/refunds/email.md"
		stream := c.Follow(email, "skill://pdf/logo.png")
		if err := folder.Reload(); err != nil || stream.ReadyText() != "" {
			t.Fatalf("a reload with no change failed, or told of one: %v", err)
		}

		fsys["billing/refunds/email.md"].Data = []byte("So sorry.")
		fsys["new/SKILL.md"] = &fstest.MapFile{Data: []byte("bad")}
		wire.WantText(t, folder.Reload(), "new/SKILL.md")
		c.Read(email).OK(`"Sorry."`)
		wantDigestsMatch(t, c)

		fsys["new/SKILL.md"].Data = []byte(skillText("new"))
		if err := folder.Reload(); err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, stream.ReadyText(), email, "resources/list_changed", "!logo.png")
		c.Read(email).OK("So sorry.")
		get(c, "new").OK()
		wantDigestsMatch(t, c)
	})
}

func TestAReloadDuringARequestLeavesItsEntryWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fsys := library()
		var folder *skills.Folder
		srv, folder := install(t, &mcp.Options{Visible: func(context.Context, mcp.Item) bool {
			delete(fsys, "billing/refunds/email.md")
			return folder.Reload() == nil
		}}, fsys, nil)
		c := join(t, srv, protocol.V20260728, nil)
		get(c, "billing/refunds").OK("email.md")
		get(c, "billing/refunds").OK("!email.md")
	})
}

func TestALinkNeedsTheScopesOfItsTarget(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		fsys := tree(
			"store/money/refunds/SKILL.md", skillText("refunds"), "store/money/refunds/rates/eu.md", "7%",
			"open/SKILL.md", skillText("open"), "copy/refunds/notes.md", "Ask.",
		)
		for name, target := range map[string]string{
			"billing": "store/money", "open/eu.md": "../billing/refunds/rates/eu.md", "open/rates": "../store/money/refunds/rates",
			"copy/refunds/SKILL.md": "../../billing/refunds/SKILL.md",
		} {
			fsys[name] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(target)}
		}
		for _, folder := range []string{"billing", "store/money"} {
			srv, _ := install(t, nil, fsys, &skills.Options{FolderScopes: map[string][]string{folder: {"money"}}})
			c, staff := join(t, srv, v, &mcp.Caller{Subject: "a"}), join(t, srv, v, &mcp.Caller{Subject: "b", Scopes: []string{"money"}})
			wantURIs(t, c.Do("skills/list", "").OK("!eu.md"), "skills", "open/SKILL.md")
			wantURIs(t, c.Do("resources/list", ""), "resources", "open/SKILL.md")
			for _, name := range []string{"open/eu.md", "open/rates/eu.md", "billing/refunds/SKILL.md", "store/money/refunds/SKILL.md", "copy/refunds/notes.md"} {
				c.Read("skill://"+name).Want(403, mcp.CodeForbidden)
				staff.Read("skill://" + name).OK()
			}
		}
	})
}

func TestASkillWhoseFileIsShadowedIsLeftOut(t *testing.T) {
	for _, uri := range []string{"skill://billing/refunds/email.md", "skill://billing/refunds/SKILL.md", "skill://billing/{+path}"} {
		inBothEras(t, func(t *testing.T, v protocol.Version) {
			var log bytes.Buffer
			srv, _ := install(t, &mcp.Options{Logger: logTo(&log)}, library(), nil)
			srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: uri},
				func(context.Context, string, map[string]string) (string, error) { return "other bytes", nil }))
			c := join(t, srv, v, nil)
			wantDigestsMatch(t, c)
			wantURIs(t, c.Do("skills/list", ""), "skills", "pdf-tools/SKILL.md pdf/SKILL.md pdf/forms/SKILL.md")
			wantInvalidParams(t, get(c, "billing/refunds"))
			if got := strings.Count(log.String(), "uri=skill://billing/refunds/"); got != 1 {
				t.Errorf("%s: want one warning, got %q", uri, log.String())
			}
		})
	}
}
