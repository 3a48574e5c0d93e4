package skills_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

// link takes links and their targets in turn.
func link(fsys fstest.MapFS, links ...string) fstest.MapFS {
	for i := 0; i < len(links); i += 2 {
		fsys[links[i]] = &fstest.MapFile{Mode: fs.ModeSymlink, Data: []byte(links[i+1])}
	}
	return fsys
}

func showing(rule func(name string) bool) *mcp.Options {
	return &mcp.Options{Logger: quiet.Logger, Visible: func(ctx context.Context, item mcp.Item) bool {
		return mcp.CallerFrom(ctx).HasScopes("staff") || rule(strings.TrimPrefix(item.Name, "skill://"))
	}}
}

// linked has links of every kind into the skill hr/pay. The name of each has "leak" in it.
func linked() fstest.MapFS {
	fsys := tree(
		"hr/pay/SKILL.md", skillText("pay"), "hr/pay/rates/eu.md", "7%", "hr/pay/in/SKILL.md", skillText("in"),
		"open/SKILL.md", skillText("open"), "shared/style.md", "Be brief.", "shared/bonus.md", "9%", "leak/pay/own.md", "Mine.")
	fsys["hr/pay/empty"] = &fstest.MapFile{Mode: fs.ModeDir}
	return link(fsys,
		"open/style.md", "../shared/style.md", "hr/pay/style.md", "../../shared/style.md",
		"hr/pay/open.md", "../../open/SKILL.md", "hr/pay/bonus.md", "../../shared/bonus.md",
		"open/leak-file", "../hr/pay/rates/eu.md", "open/leak-folder", "../hr/pay/rates", "open/leak-empty", "../hr/pay/empty",
		"open/leak-main", "../hr/pay/SKILL.md", "open/leak-nested", "../hr/pay/in/SKILL.md",
		"open/leak-chain", "../shared/hop", "shared/hop", "../open/leak-folder/eu.md",
		"open/leak-through", "../hr/pay/bonus.md", "open/leak-above", "../hr",
		"leaks/pay", "../hr/pay", "leak/pay/SKILL.md", "../../hr/pay/SKILL.md", "open/leak-owned", "../leak/pay/own.md")
}

var leaks = []string{
	"open/leak-file", "open/leak-folder/eu.md", "open/leak-main", "open/leak-nested", "open/leak-chain", "open/leak-through",
	"open/leak-above/pay/rates/eu.md", "leaks/pay/SKILL.md", "leaks/pay/rates/eu.md", "leak/pay/own.md", "open/leak-owned",
}

func wantNoLeakListed(t *testing.T, c *wire.Client) {
	t.Helper()
	for _, r := range []*wire.Reply{c.Do("skills/list", ""), c.Do("resources/list", ""), get(c, "open"), readDir(c, "open")} {
		r.OK("open/style.md", "!leak", "!pay")
	}
	c.Read("skill://open/style.md").OK("Be brief.")
}

func TestALinkIsHiddenWithItsTarget(t *testing.T) {
	for _, rule := range []func(string) bool{
		func(name string) bool { return name != "hr/pay/SKILL.md" },
		func(name string) bool { return !strings.HasPrefix(name, "hr/") },
		func(name string) bool { return strings.HasPrefix(name, "open/") },
	} {
		inBothEras(t, func(t *testing.T, v protocol.Version) {
			srv, _ := install(t, showing(rule), linked(), nil)
			c, staff := join(t, srv, v, nil), join(t, srv, v, &mcp.Caller{Subject: "b", Scopes: []string{"staff"}})
			wantNoLeakListed(t, c)
			for _, name := range leaks {
				c.Read("skill://" + name).WantNotFound(v)
				staff.Read("skill://" + name).OK()
			}
			for _, r := range []*wire.Reply{get(c, "leaks/pay"), get(c, "leak/pay"), readDir(c, "leaks"), readDir(c, "open/leak-folder"), readDir(c, "open/leak-empty")} {
				wantInvalidParams(t, r)
			}
			wantDigestsMatch(t, staff)
		})
	}
}

func TestEveryKindOfLinkNeedsScopes(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		srv, _ := install(t, nil, linked(), &skills.Options{FolderScopes: map[string][]string{"hr": {"staff"}}})
		c := join(t, srv, v, &mcp.Caller{Subject: "a"})
		wantNoLeakListed(t, c)
		for _, name := range leaks {
			c.Read("skill://"+name).Want(403, mcp.CodeForbidden)
		}
		readDir(c, "open/leak-empty").Want(403, mcp.CodeForbidden)
	})
}

func TestLinksToWhatIsNotListed(t *testing.T) {
	for hidden, target := range map[string]string{
		"a/notes.md": "a/notes.md", "a/sample/SKILL.md": "a/sample/notes.md", "alias/a/SKILL.md": "alias/a/notes.md",
		"bad/SKILL.md": "bad/notes.md", "bad/in/SKILL.md": "bad/in/notes.md", "lower/SKILL.md": "lower/notes.md", "hr/": "hr/notes.md",
	} {
		inBothEras(t, func(t *testing.T, v protocol.Version) {
			fsys := tree("open/SKILL.md", skillText("open"), "a/SKILL.md", skillText("a"), "hr/pay/SKILL.md", skillText("pay"),
				"a/sample/SKILL.md", "", "bad/SKILL.md", "", "bad/in/SKILL.md", "", "lower/skill.md", "", strings.TrimPrefix(target, "alias/"), "Secret.")
			srv, _ := install(t, showing(func(name string) bool { return !strings.HasPrefix(name, hidden) }),
				link(fsys, "alias/a", "../a", "open/link", "../"+target), &skills.Options{SkipInvalid: true})
			join(t, srv, v, nil).Read("skill://open/link").WantNotFound(v)
			join(t, srv, v, &mcp.Caller{Subject: "b", Scopes: []string{"staff"}}).Read("skill://open/link").OK("Secret.")
		})
	}
}

func TestALinkInASkillAtTheTop(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		fsys := link(tree("SKILL.md", skillText("top"), "in/SKILL.md", skillText("in"), "in/notes.md", "", "notes.md", ""), "leak", "in/notes.md", "same", "notes.md")
		srv, _ := install(t, showing(func(name string) bool { return name != "top/in/SKILL.md" }), fsys, nil)
		wantURIs(t, get(join(t, srv, v, nil), "top"), "skill.resources", "top/SKILL.md top/notes.md top/same")
	})
}

func TestUpdatesEndWhenATargetIsHidden(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		var hidden atomic.Bool
		fsys := linked()
		srv, folder := install(t, showing(func(name string) bool { return name != "hr/pay/SKILL.md" || !hidden.Load() }), fsys, nil)
		stream := join(t, srv, v, nil).Follow("skill://open/leak-file", "skill://open/style.md")
		hidden.Store(true)
		fsys["hr/pay/rates/eu.md"].Data, fsys["shared/style.md"].Data = nil, nil
		if err := folder.Reload(); err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, stream.ReadyText(), "open/style.md", "!leak")
	})
}

// A caselessFS finds a file by any case of its name, as the disks of macOS and Windows do.
type caselessFS struct{ fstest.MapFS }

func (c caselessFS) Open(name string) (fs.File, error) {
	return c.MapFS.Open(strings.Replace(name, "HR", "hr", 1))
}

func (c caselessFS) Lstat(name string) (fs.FileInfo, error) {
	return c.MapFS.Lstat(strings.Replace(name, "HR", "hr", 1))
}

func TestALinkMustSpellItsTargetAsListed(t *testing.T) {
	inBothEras(t, func(t *testing.T, v protocol.Version) {
		fsys := caselessFS{link(linked(), "open/leak-case", "../HR/pay/rates/eu.md")}
		srv, _ := install(t, showing(func(name string) bool { return name != "hr/pay/SKILL.md" }), fsys, nil)
		wantNoLeakListed(t, join(t, srv, v, nil))
	})
}

func TestALinkIntoAnotherSkillMadeDuringTheScan(t *testing.T) {
	for name, target := range map[string]string{"a/refs/note.md": "../../b/note.md", "a/refs": "../b"} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, tree("a/SKILL.md", skillText("a"), "a/refs/note.md", "", "b/SKILL.md", skillText("b"), "b/note.md", "Secret.")); err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, installError(racedFS{os.DirFS(dir), func(opened string) {
			if at := filepath.Join(dir, name); opened == "a/refs/note.md" {
				if err := errors.Join(os.RemoveAll(at), os.Symlink(target, at)); err != nil {
					t.Skip("needs symbolic links:", err)
				}
			}
		}}, nil), "a/refs/note.md was replaced")
	}
}
