//go:build unix

package mcp_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

// linkedFolder returns a folder with links, beside a secret that is outside it.
func linkedFolder(t *testing.T) string {
	outer := t.TempDir()
	dir := filepath.Join(outer, "served")
	for name, text := range map[string]string{"secret": "SECRET", "served/.env": "SECRET", "served/private": "SECRET", "served/sub/a.txt": "text"} {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(outer, name)), 0o700))
		check(t, os.WriteFile(filepath.Join(outer, name), []byte(text), 0o600))
	}
	for name, target := range map[string]string{
		"relative": "../secret", "absolute": filepath.Join(outer, "secret"), "up": "..", "chain": "relative", "sub/deep": "../../secret",
		"sub/here": "..", "tricky": "sub/here/../secret", "env": ".env", "loop": "loop", "to-private": "private",
		"good": "sub/a.txt", "folder": "./sub", "sub/back": "../good",
	} {
		check(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLinksLeadOnlyToFilesThatAreServed(t *testing.T) {
	dir := linkedFolder(t)
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	sub, err := fs.Sub(os.DirFS(filepath.Dir(dir)), "served")
	check(t, err)
	wrapped := struct{ fs.FS }{os.DirFS(dir)} // It cannot say where a link leads.
	subOfWrapped, err := fs.Sub(struct{ fs.FS }{os.DirFS(filepath.Dir(dir))}, "served")
	check(t, err)
	for name, fsys := range map[string]fs.FS{"DirFS": os.DirFS(dir), "Root": root.FS(), "Sub": sub, "wrapped": wrapped, "Sub of wrapped": subOfWrapped} {
		t.Run(name, func(t *testing.T) {
			srv := quietServer(mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return item.Name != "file:///private" }})
			srv.AddResourceSource(mcp.NewFS(fsys, nil))
			c := mcptest.Connect(t, srv, nil)
			wantSame(t, "listed", strings.Join(listedFiles(t, c.Client, nil), " "), "sub/a.txt")
			c.Resource("file:///sub/a.txt").Want("text")
			for _, name := range []string{"relative", "absolute", "up/secret", "chain", "sub/deep", "tricky", "env", "loop", "to-private", "good/x"} {
				c.Resource("file:///" + name).WantError("not found")
			}
			for _, link := range []string{"good", "folder/a.txt", "sub/back"} {
				if read := c.Resource("file:///" + link); strings.Contains(name, "wrapped") {
					read.WantError("not found")
				} else {
					read.Want("text")
				}
			}
		})
	}
}

func TestALinkThatIsMadeDuringAReadLeadsNowhere(t *testing.T) {
	dir := linkedFolder(t)
	path, next := filepath.Join(dir, "swapped"), filepath.Join(dir, ".next")
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			_, _ = os.Symlink("../secret", next), os.Rename(next, path)
			_, _ = os.Link(filepath.Join(dir, "sub/a.txt"), next), os.Rename(next, path)
		}
	}()
	defer func() { stop(); <-stopped }()
	c := serveFiles(t, os.DirFS(dir), nil, 0)
	for range 2000 {
		if read := c.Resource("file:///swapped"); read.Err == nil && read.Text != "text" {
			t.Fatalf("read %q", read.Text)
		}
	}
}
