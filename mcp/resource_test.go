package mcp_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestResourceContents(t *testing.T) {
	info, typed := mcp.ResourceInfo{URI: "a://r"}, mcp.ResourceInfo{URI: "a://r", MIMEType: "x/y"}
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		several := &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{{Text: "1"}, {URI: "a://other", Text: "2"}}}
		for want, resource := range map[string]mcp.Resource{
			`[{"uri":"a://r","mimeType":"x/y","text":"hi"}]`:                               resourceOf(typed, "hi", nil),
			`[{"uri":"a://r","text":""}]`:                                                  resourceOf(info, "", nil),
			`[{"uri":"a://r","blob":"AP8="}]`:                                              resourceOf(info, []byte{0, 255}, nil),
			`[{"uri":"a://r","blob":""}]`:                                                  resourceOf[[]byte](info, nil, nil),
			`[{"uri":"a://r","mimeType":"application/json","text":"[]"}]`:                  resourceOf[[]int](info, nil, nil),
			`[{"uri":"a://r","mimeType":"x/y","text":"1"},{"uri":"a://other","text":"2"}]`: resourceOf(typed, several, nil),
		} {
			srv := quietServer(mcp.Options{})
			srv.AddResources(resource)
			visit(t, srv, v).Read("a://r").OK(`"contents":` + want)
		}
		wantSame(t, "the handler's own result", several.Contents[0].URI, "")

		for _, missing := range []mcp.Resource{
			namedResource("a://other"),
			resourceOf(info, "", fmt.Errorf("row 5: %w", mcp.ErrNotFound)),
			resourceOf(info, "", &fs.PathError{Path: "/srv/private", Err: fs.ErrNotExist}),
			resourceOf[*protocol.ReadResourceResult](info, nil, nil),
		} {
			srv := quietServer(mcp.Options{})
			srv.AddResources(missing)
			wire.WantText(t, visit(t, srv, v).Read("a://r").WantNotFound(v).Text, `"data":{"uri":"a://r"}`, "!private", "!row 5")
		}
	})
}

func TestTemplates(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		for _, uri := range []string{"t://{id}", "t://new", "t://{id}.json", "t://{id}/notes{?from,to}", "f:///{+path}"} {
			srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(_ context.Context, _ string, vars map[string]string) (string, error) {
				return fmt.Sprint(uri, " ", vars), nil
			}))
		}
		p := visit(t, srv, v)
		for uri, want := range map[string]string{
			"t://5":              "t://{id} map[id:5]",
			"t://new":            "t://new map[]",
			"t://5.json":         "t://{id}.json map[id:5]",
			"t://caf%C3%A9%2Fx":  "t://{id} map[id:café/x]",
			"t://%zz":            "t://{id} map[id:%zz]",
			"t://café":           "t://{id} map[id:café]",
			"t://5/notes":        "t://{id}/notes{?from,to} map[id:5]",
			"t://5/notes?to=a+b": "t://{id}/notes{?from,to} map[id:5 to:a+b]",
			"f:///a/b%20c":       "f:///{+path} map[path:a/b c]",
		} {
			p.Read(uri).OK(`"text":"`+want+`"`, `"uri":"`+uri+`"`)
		}
		for _, uri := range []string{"t://", "t://5/x", "t://{id}", "u://5"} {
			p.Read(uri).WantNotFound(v)
		}
		wantSame(t, "resources", p.Do("resources/list", "").Names(), "t://new")
	})
}

func TestFS(t *testing.T) {
	files := fstest.MapFS{
		"a b#%{é}.txt": {Data: []byte("odd name")},
		"a..b":         {Data: []byte("dots")},
		"big":          {Data: make([]byte, 17)},
		"binary":       {Data: []byte{'a', 0}},
		"dir/bom":      {Data: []byte("\ufeffé\r\n")},
		"dir/utf16":    {Data: []byte{0xff, 0xfe, 0xe9, 0, '\r', 0, '\n', 0}},
		"empty":        {},
		"fifo":         {Mode: fs.ModeNamedPipe},
		"latin1":       {Data: []byte{0xe9}},
		"page.html":    {Data: []byte("p")},
		".env":         {Data: []byte("hidden")},
		"dir/.git/key": {Data: []byte("hidden")},
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{PageSize: 4}})
		srv.AddResourceSource(mcp.NewFS(files, &mcp.FSOptions{MaxBytes: 16}))
		p := visit(t, srv, v)
		wantSame(t, "files", pageNames(p, "resources/list", ""), "a b#%{é}.txt a..b big binary|dir/bom dir/utf16 empty latin1|page.html")
		const odd = "a%20b%23%25%7B%C3%A9%7D.txt"
		p.Do("resources/list", "").OK(`"uri":"file:///` + odd)
		p.Do("resources/templates/list", "").OK(`"uriTemplate":"file:///{+path}"`)
		for name, want := range map[string]string{
			odd: `"text":"odd name"`, "a..b": `"text":"dots"`, "empty": `"text":""`, "page.html": `"mimeType":"text/html"`,
			"dir/bom": `"text":"é\r\n"`, "dir/utf16": `"text":"é\r\n"`, "binary": `"blob":"YQA="`, "latin1": `"blob":"6Q=="`,
		} {
			p.Read("file:///" + name).OK(want)
		}
		p.Read("file:///big").Want(200, -32603, "FSOptions.MaxBytes")
		for _, name := range []string{"", "dir", "fifo", "none", ".env", "%2Eenv", "dir/.git/key", "dir/../empty", "/empty", "%zz", "{+path}"} {
			p.Read("file:///" + name).WantNotFound(v)
		}

		srv.AddResourceSource(mcp.NewFS(files, &mcp.FSOptions{Prefix: "all:///", Hidden: true}))
		p.Read("all:///dir/.git/key").OK("hidden")
		p.Read("all:///dir/%2E%2E/empty").WantNotFound(v)
	})
}

func TestFSOfARootKeepsLinksInside(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"outside": {Data: []byte("out")}, "served/inside": {Data: []byte("in")}}); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"near": "inside", "far": "../outside"} {
		if err := os.Symlink(target, filepath.Join(dir, "served", link)); err != nil {
			t.Skip("cannot make a symbolic link:", err)
		}
	}
	root, err := os.OpenRoot(filepath.Join(dir, "served"))
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddResourceSource(mcp.NewFS(root.FS(), nil))
		p := visit(t, srv, v)
		p.Read("file:///near").OK(`"text":"in"`)
		p.Read("file:///far").WantNotFound(v)
	})
}

func TestAVariableCannotLeaveItsFolder(t *testing.T) {
	echo := func(info mcp.ResourceInfo) mcp.Resource {
		return offering{mcp.NewResource(info, func(_ context.Context, _ string, vars map[string]string) (string, error) {
			return "read " + vars["name"], nil
		}), []string{"offered"}}
	}
	resources := []mcp.Resource{
		echo(mcp.ResourceInfo{URI: "notes://{name}"}), echo(mcp.ResourceInfo{URI: "path:///{+name}"}), echo(mcp.ResourceInfo{URI: "find://x{?name}"}),
		echo(mcp.ResourceInfo{URI: "any://{name}", UncheckedVars: true}),
	}
	inEras(t, func(t *testing.T, v protocol.Version) {
		direct, sourced := quietServer(mcp.Options{}), quietServer(mcp.Options{})
		direct.AddResources(resources...)
		sourced.AddResourceSource(&templateSource{listSource[mcp.Resource]{items: resources}})
		for _, srv := range []*mcp.Server{direct, sourced} {
			p := visit(t, srv, v)
			for _, value := range []string{"..%2Fsecret", "..", "%2e%2E", "a%2F..%2F..%2Fb", "a%2F..", "..%5Csecret", "..%20%5Cx", "a%00.txt"} {
				for _, prefix := range []string{"notes://", "path:///", "find://x?name="} {
					p.Read(prefix+value).Want(200, -32602, `\"name\"`, "UncheckedVars", "!read ")
				}
				p.Read("any://" + value).OK("read ")
			}
			p.Read("path:///a/../../b").Want(200, -32602, "UncheckedVars")
			for _, value := range []string{"a..b", "v1..v2%2Fc", "...", "..a", ".", "%252e%252e"} {
				p.Read("notes://" + value).OK("read ")
			}
			completeURI(p, "notes://{name}", "name", "a/", "").OK("offered")
			completeURI(p, "notes://{name}", "name", "../", "").OK("!offered")
			completeURI(p, "notes://{name}", "name", "", `"folder":".."`).OK("!offered")
			completeURI(p, "any://{name}", "name", "../", "").OK("offered")
		}
	})
}

// A templateSource finds the template that has a URI's scheme.
type templateSource struct{ listSource[mcp.Resource] }

func (s *templateSource) Find(_ context.Context, uri string) (mcp.Resource, error) {
	scheme, _, _ := strings.Cut(uri, ":")
	for _, r := range s.items {
		if strings.HasPrefix(r.Info().URI, scheme+":") {
			return r, nil
		}
	}
	return nil, mcp.ErrNotFound
}
