package apps_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/mcp/mcptest"
)

// startSite serves the files that the pages of modules.txt name.
func startSite(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mediaType, body := "text/javascript", "export default 1"
		switch path.Base(r.URL.Path) {
		case "a.json":
			mediaType, body = "application/json", "1"
		case "a.css":
			mediaType, body = "text/css", "a{}"
		case "uses-dep.js":
			body = `import "dep"`
		case "worker.js":
			body = "postMessage(1)"
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Access-Control-Allow-Origin", "*")
		fmt.Fprint(w, body)
	}))
	t.Cleanup(site.Close)
	return site.URL
}

func TestInstallAcceptsThePagesThatChromiumRuns(t *testing.T) {
	type pageCase struct {
		Name     string   `json:"name"`
		Page     string   `json:"page"`
		CSP      apps.CSP `json:"csp"`
		Accepted bool     `json:"accepted"`
		Warned   bool     `json:"warned"`
	}
	text, err := os.ReadFile(filepath.Join(harness.Root(), "mcp/apps/testdata/modules.txt"))
	must(t, err)
	declared, api := startSite(t), startSite(t)
	sites := strings.NewReplacer("DECLARED", declared, "API", api, "OTHER", startSite(t))
	var cases []pageCase
	for _, block := range strings.Split(sites.Replace(string(text)), "\n\n")[1:] {
		name, page, _ := strings.Cut(block, "\n")
		c := pageCase{Name: name, Page: page, Warned: strings.Contains(name, "| warning: "), CSP: apps.CSP{
			Resources: []string{declared, "blob:"}, Connect: []string{api}, BaseURIs: []string{declared, api},
		}}
		srv := mcp.NewServer("modules", "1.0.0", nil)
		if c.Accepted = apps.Install(srv, apps.View{URI: "ui://modules/view", HTML: page, CSP: c.CSP}) == nil; c.Accepted {
			contents := mcptest.Connect(t, srv, nil).Resource("ui://modules/view").OK().Content[0].Resource
			c.Page = contents.Text
			must(t, json.Unmarshal(contents.Meta["ui"], &struct{ CSP *apps.CSP }{&c.CSP}))
		}
		cases = append(cases, c)
	}
	encoded, err := json.Marshal(cases)
	must(t, err)
	browse(t, "modules.mjs", map[string]string{"cases": string(encoded)})
}

// Vite leaves a URL as an import, and gives a worker a file of its own.
func TestBundlesThatLoadMoreCode(t *testing.T) {
	for script, want := range map[string]string{
		`import a from "https://cdn.example/a.js"; document.title = a`:           `add "https://cdn.example" to CSP.Resources`,
		`onclick = () => import("https://cdn.example/a.js")`:                     `add "https://cdn.example" to CSP.Resources`,
		`onclick = () => import("./more.js")`:                                    "imports cannot be inlined",
		`onclick = () => new Worker(new URL("./more.js", import.meta.url))`:      "a warning",
		`import More from "./more.js?worker"; onclick = () => new More()`:        "a warning",
		`import More from "./more.js?worker"; new More()`:                        "starts a worker",
		`import More from "./more.js?worker&inline"; onclick = () => new More()`: "<nil>",
	} {
		root := t.TempDir()
		for name, text := range map[string]string{"index.html": `<script type="module" src="./main.js"></script>`, "main.js": script, "more.js": "postMessage(1)"} {
			must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
		}
		harness.RunNode(t, harness.NodeBin("vite"), "build", root)
		var log strings.Builder
		srv := mcp.NewServer("vite", "1.0.0", &mcp.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
		err := apps.Install(srv, apps.View{URI: "ui://vite/view", FS: os.DirFS(filepath.Join(root, "dist"))})
		got := fmt.Sprint(err)
		if err == nil && strings.Contains(log.String(), "starts a worker") {
			got = "a warning"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", script, got, want)
		}
	}
}
