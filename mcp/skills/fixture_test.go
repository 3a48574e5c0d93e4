package skills_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func skillText(name string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: About %[1]s.\n---\nDo it.\n", name)
}

// tree takes paths and their contents in turn.
func tree(files ...string) fstest.MapFS {
	fsys := fstest.MapFS{}
	for i := 0; i < len(files); i += 2 {
		fsys[files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return fsys
}

func library() fstest.MapFS {
	fsys := tree(
		"README.md", "outside every skill",
		".git/x/SKILL.md", skillText("x"),
		"billing/refunds/SKILL.md", skillText("refunds"),
		"billing/refunds/email.md", "Sorry.",
		"pdf/SKILL.md", skillText("pdf"),
		"pdf/.env", "secret",
		"pdf/forms/SKILL.md", skillText("forms"),
		"pdf/forms/w 9%.txt", "\ufeffa form\r\n",
		"pdf/logo.png", "\x89PNG\x00\xff",
		"pdf/scripts/__init__.py", "",
		"pdf-tools/SKILL.md", skillText("pdf-tools"),
	)
	fsys["pdf/empty"] = &fstest.MapFile{Mode: fs.ModeDir}
	return fsys
}

func install(t testing.TB, srvOpts *mcp.Options, fsys fs.FS, opts *skills.Options) (*mcp.Server, *skills.Folder) {
	t.Helper()
	srv := mcp.NewServer("test", "1", srvOpts)
	folder, err := skills.Install(srv, fsys, opts)
	if err != nil {
		t.Fatal(err)
	}
	return srv, folder
}

func join(t *testing.T, srv *mcp.Server, v protocol.Version, caller *mcp.Caller) *wire.Client {
	return wire.Serve(t, srv, transport.HTTPOptions{}).Join(v, caller)
}

func inBothEras(t *testing.T, test func(t *testing.T, v protocol.Version)) {
	for _, v := range []protocol.Version{protocol.V20250326, protocol.V20260728} {
		t.Run(string(v), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, v) }) })
	}
}

var quiet = &mcp.Options{Logger: slog.New(slog.DiscardHandler)}

func logTo(buf *bytes.Buffer) *slog.Logger { return slog.New(slog.NewTextHandler(buf, nil)) }

// wantURIs checks the URIs of a result's array, without their scheme.
func wantURIs(t *testing.T, r *wire.Reply, path, want string) {
	t.Helper()
	var uris []string
	for _, item := range r.OK().Last.Items("result." + path) {
		uris = append(uris, strings.TrimPrefix(item.Get("uri"), "skill://"))
	}
	if got := strings.Join(uris, " "); got != want {
		t.Errorf("%s has\n%s\nwant\n%s", path, got, want)
	}
}

func get(c *wire.Client, dir string) *wire.Reply {
	return c.Do("skills/get", `"uri":"skill://%s/SKILL.md"`, dir)
}

func readDir(c *wire.Client, dir string) *wire.Reply {
	return c.Do("resources/directory/read", `"uri":"skill://%s"`, dir)
}

func wantInvalidParams(t *testing.T, r *wire.Reply) {
	t.Helper()
	if r.Code() != -32602 {
		t.Errorf("want -32602, got %s", r.Text)
	}
}
