package skills_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/skills"
)

// scopedSkills writes skills of three files to disk. Each folder has a scope of its own.
func scopedSkills(t testing.TB, count int) (fs.FS, *skills.Options, *mcp.Caller) {
	dir, opts, caller := t.TempDir(), &skills.Options{FolderScopes: map[string][]string{}}, &mcp.Caller{Subject: "a"}
	for i := range count {
		name := fmt.Sprint("s", i)
		if err := os.CopyFS(dir+"/all/"+name, tree("SKILL.md", skillText(name), "a.md", "", "b.md", "")); err != nil {
			t.Fatal(err)
		}
		opts.FolderScopes["all/"+name], caller.Scopes = []string{name}, append(caller.Scopes, name)
	}
	return os.DirFS(dir), opts, caller
}

// A countingFS counts the entries that its folders list. It has no Lstat, as an embed.FS has none.
type countingFS struct {
	fs.FS
	entries *int
}

func (c countingFS) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(c.FS, name)
	*c.entries += len(entries)
	return entries, err
}

func TestInstallGrowsWithTheSkills(t *testing.T) {
	cost := func(count int) (entries int, allocs float64) {
		fsys, opts, _ := scopedSkills(t, count)
		opts.FolderScopes["all"] = []string{"read"}
		allocs = testing.AllocsPerRun(1, func() { install(t, nil, countingFS{fsys, &entries}, opts) })
		return entries, allocs
	}
	fewEntries, fewAllocs := cost(30)
	entries, allocs := cost(300)
	if entries > 11*fewEntries || allocs > 11*fewAllocs {
		t.Errorf("ten times the skills: from %d to %d entries listed, and from %.0f to %.0f allocations", fewEntries, entries, fewAllocs, allocs)
	}
}

// BenchmarkFolderScopes has a caller with every scope, and reads all pages of each list.
func BenchmarkFolderScopes(b *testing.B) {
	for _, count := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			fsys, opts, caller := scopedSkills(b, count)
			b.Run("Install", func(b *testing.B) {
				for b.Loop() {
					install(b, nil, fsys, opts)
				}
			})
			srv, _ := install(b, nil, fsys, opts)
			c := mcptest.Connect(b, srv, &mcptest.Options{Caller: caller})
			for _, call := range [][2]string{
				{"skills/list"}, {"resources/list"}, {"resources/directory/read", "skill://all"},
				{"skills/get", "skill://all/s99/SKILL.md"}, {"resources/read", "skill://all/s99/a.md"},
			} {
				b.Run(call[0], func(b *testing.B) {
					for b.Loop() {
						callAllPages(b, c, call[0], call[1])
					}
				})
			}
		})
	}
}

func callAllPages(b *testing.B, c *mcptest.Client, method, uri string) {
	for params := map[string]any{"uri": uri}; ; {
		var page struct{ NextCursor json.RawMessage }
		if err := c.Call(b.Context(), method, params, &page, nil); err != nil {
			b.Fatal(err)
		}
		if params["cursor"] = page.NextCursor; page.NextCursor == nil {
			return
		}
	}
}

func TestACallerWithManyScopes(t *testing.T) {
	fsys, opts, caller := scopedSkills(t, 100)
	caller.Scopes = caller.Scopes[1:99]
	srv, _ := install(t, nil, fsys, opts)
	all := listAll(t, mcptest.Connect(t, srv, &mcptest.Options{Caller: caller}).Client)
	if len(all) != 98 || all[0].Name != "s1" || all[97].Name != "s98" {
		t.Errorf("listed %d skills, want s1 to s98", len(all))
	}
}
