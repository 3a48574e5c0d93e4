package skills_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

func listAll(t testing.TB, c *client.Client) (all []*skills.Skill) {
	t.Helper()
	for skill, err := range skills.List(t.Context(), c) {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, skill)
	}
	return all
}

func TestFilesAreFetchedOnlyWhenNeeded(t *testing.T) {
	var reads atomic.Int32
	count := func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == protocol.MethodReadResource {
				reads.Add(1)
			}
			return next(ctx, req)
		}
	}
	fsys := library()
	mcptest.Run(t, func() *mcp.Server {
		srv, _ := install(t, nil, fsys, &skills.Options{PageSize: 1})
		srv.Use(count)
		return srv
	}, func(t *testing.T, c *mcptest.Client) {
		reads.Store(0)
		all := listAll(t, c.Client)
		pdf, err := skills.Get(t.Context(), c.Client, "skill://pdf/SKILL.md")
		if err != nil || len(all) != 4 || reads.Load() != 0 {
			t.Fatalf("%d skills after %d reads: %v", len(all), reads.Load(), err)
		}
		if text, err := pdf.Load(t.Context()); text != skillText("pdf") || reads.Load() != 1 {
			t.Errorf("loaded %q with %d reads: %v", text, reads.Load(), err)
		}
		for _, name := range []string{"none.md", "../pdf-tools/SKILL.md", "/SKILL.md", "scripts"} {
			if _, err := pdf.ReadFile(t.Context(), name); !errors.Is(err, skills.ErrMismatch) || reads.Load() != 1 {
				t.Errorf("%s: %v after %d reads", name, err, reads.Load())
			}
		}
		for _, file := range pdf.Files {
			if data, err := pdf.ReadFile(t.Context(), "./"+file.Path); err != nil || string(data) != string(fsys["pdf/"+file.Path].Data) {
				t.Errorf("%s is %q: %v", file.Path, data, err)
			}
		}
	})
}

func TestAChangedSkillMustBeGotAgain(t *testing.T) {
	fsys := library()
	srv, folder := install(t, nil, fsys, nil)
	c := mcptest.Connect(t, srv, nil).Client
	stale := listAll(t, c)[0]
	fsys["billing/refunds/email.md"].Data = []byte("Sorry!")
	if err := folder.Reload(); err != nil {
		t.Fatal(err)
	}
	if data, err := stale.ReadFile(t.Context(), "email.md"); data != nil || !errors.Is(err, skills.ErrMismatch) {
		t.Errorf("the stale skill read %q: %v", data, err)
	}
	fresh, err := skills.Get(t.Context(), c, stale.URI)
	if err != nil {
		t.Fatal(err)
	}
	if data, err := fresh.ReadFile(t.Context(), "email.md"); string(data) != "Sorry!" {
		t.Errorf("the fresh skill read %q: %v", data, err)
	}
}

func TestAServerWithoutSkills(t *testing.T) {
	c := mcptest.Connect(t, mcp.NewServer("test", "1", nil), nil).Client
	_, getErr := skills.Get(t.Context(), c, uriOfA)
	var listErr error
	for _, err := range skills.List(t.Context(), c) {
		listErr = err
	}
	if !errors.Is(getErr, skills.ErrNotSupported) || !errors.Is(listErr, skills.ErrNotSupported) {
		t.Errorf("Get: %v; List: %v", getErr, listErr)
	}
}

const (
	uriOfA   = "github://owner/a/SKILL.md"
	frontOfA = `{"name":"a","description":"About a."}`
)

func fileEntry(uri, text string) string {
	return fmt.Sprintf(`{"uri":%q,"digest":"sha256:%x","size":%d}`, uri, sha256.Sum256([]byte(text)), len(text))
}

func entry(front string, files ...string) string {
	return fmt.Sprintf(`{"uri":%q,"frontmatter":%s,"resources":[%s]}`, uriOfA, front, strings.Join(files, ","))
}

// claiming connects to a server that lists an entry as given, and serves text as its SKILL.md.
func claiming(t *testing.T, entry, text string) *client.Client {
	srv := mcp.NewServer("test", "1", nil)
	srv.AddExtension("io.modelcontextprotocol/skills", nil)
	result := &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: protocol.Fields{"skill": []byte(entry), "skills": []byte("[" + entry + "]")}}}
	for _, method := range []string{"skills/get", "skills/list"} {
		srv.AddMethod(mcp.MethodInfo{Name: method}, func(context.Context, *mcp.Request) (protocol.Result, error) { return result, nil })
	}
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: uriOfA}, func(context.Context, string, map[string]string) (string, error) { return text, nil }))
	c, err := client.Connect(t.Context(), client.InMemory(t.Context(), srv), &client.Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestVerification(t *testing.T) {
	text := skillText("a")
	own := fileEntry(uriOfA, text)
	var many []string
	for i := range 512 {
		many = append(many, fileEntry(fmt.Sprintf("github://owner/a/%d", i), ""))
	}
	huge := strings.Replace(many[0], `"size":0`, `"size":9223372036854775807`, 1)
	const block = "\ufeff---\r\nname: a\r\nn: 1.0\r\ndescription: >\r\n  About a.\r\n---\r\n"
	for _, tt := range []struct {
		entry, text, cause string
		mismatch           bool
	}{
		{entry(frontOfA, own), text, "", false},
		{entry(`{"description":"About a.\n","name":"a","n":1}`, fileEntry(uriOfA, block)), block, "", false},
		{entry(`{"description":"About a.","name":"a","n":1}`, fileEntry(uriOfA, block)), block, "", false},
		{entry(frontOfA, fileEntry(uriOfA, block)), block, "front matter differs", true},
		{entry(frontOfA, own), text + "x", "its size is", true},
		{entry(frontOfA, own), strings.Replace(text, "Do", "No", 1), "its digest is", true},
		{entry(`{"name":"a","description":"Other."}`, own), text, `"description"`, true},
		{entry(`{"name":"a","description":"About a.","x":null}`, own), text, `"x"`, true},
		{entry(frontOfA, fileEntry(uriOfA, "Do it.")), "Do it.", "the first line", true},
		{strings.Replace(entry(frontOfA), "[]", `"dynamic"`, 1), text, "is dynamic", false},
		{entry(frontOfA, append(many, own)...), text, "more than 512 files", false},
		{entry(frontOfA, own, huge), text, "more than 16 MiB", false},
	} {
		loaded, err := listAll(t, claiming(t, tt.entry, tt.text))[0].Load(t.Context())
		if (err == nil) != (tt.cause == "") || (err == nil) != (loaded != "") || errors.Is(err, skills.ErrMismatch) != tt.mismatch {
			t.Errorf("%.200s loaded %q: %v", tt.entry, loaded, err)
		} else if err != nil {
			wire.WantText(t, err, uriOfA, tt.cause)
		}
	}
}

func invalidEntries() map[string]string {
	own := fileEntry(uriOfA, "")
	return map[string]string{
		`[]`:                      `must be an object`,
		entry("[]", own):          `"frontmatter" must be an object`,
		entry(`{"name":"a"}`):     `has no "description"`,
		entry(frontOfA):           "do not include SKILL.md",
		entry(frontOfA, own, own): "twice",

		strings.Replace(entry(frontOfA), "[]", "null", 1):                    `"resources" must be`,
		strings.Replace(entry(frontOfA), "[]", `"static"`, 1):                `"resources" must be`,
		entry(`{"name":"b","description":"d"}`, own):                         `a folder named "b"`,
		entry(frontOfA, strings.Replace(own, "sha256", "md5", 1)):            "SHA-256",
		entry(frontOfA, strings.Replace(own, `"size":0`, `"size":-1`, 1)):    "a size",
		entry(frontOfA, own, fileEntry("file:///other", "")):                 "outside its folder",
		entry(frontOfA, own, fileEntry("github://owner/ab/x", "")):           "outside its folder",
		entry(frontOfA, own, fileEntry("github://owner/a/%2e%2e%2fb/x", "")): "outside its folder",
	}
}

func TestInvalidEntries(t *testing.T) {
	for entry, cause := range invalidEntries() {
		c := claiming(t, entry, "")
		_, err := skills.Get(t.Context(), c, uriOfA)
		if listed := listAll(t, c); err == nil || len(listed) > 0 {
			t.Fatalf("%s was accepted", entry)
		}
		wire.WantText(t, err, cause)
	}
	_, err := skills.Get(t.Context(), claiming(t, entry(frontOfA, fileEntry(uriOfA, "")), ""), "skill://b/SKILL.md")
	wire.WantText(t, err, "asked for the skill")
}

func FuzzEntry(f *testing.F) {
	for entry := range invalidEntries() {
		f.Add(entry)
	}
	f.Add(entry(frontOfA, fileEntry(uriOfA, skillText("a"))))
	f.Fuzz(func(t *testing.T, entry string) {
		if !json.Valid([]byte(entry)) {
			return
		}
		skill, err := skills.Get(t.Context(), claiming(t, entry, skillText("a")), uriOfA)
		if err != nil {
			return
		}
		for _, file := range skill.Files {
			if strings.Contains("/"+file.Path+"/", "/../") || strings.HasPrefix(file.Path, "/") {
				t.Errorf("the path %q leaves the skill", file.Path)
			}
		}
		if _, err := skill.Load(t.Context()); err == nil && (skill.Description != "About a." || len(skill.Frontmatter) != 2) {
			t.Errorf("loaded with the front matter %s", skill.Frontmatter)
		}
	})
}
