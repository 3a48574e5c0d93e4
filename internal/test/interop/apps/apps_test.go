// Package apps_test shows views in Chromium, with the Inspector and the official SDK as hosts.
package apps_test

import (
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

var screenshots = flag.String("screenshots", "", "write light.png and dark.png of the example to this `folder`")

var eras = map[string]protocol.Version{"legacy": protocol.V20251125, "modern": protocol.V20260728}

func TestExampleInInspector(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	for era := range eras {
		t.Run(era, func(t *testing.T) {
			folder, messages := filepath.Join(t.TempDir(), "home"), filepath.Join(t.TempDir(), "messages")
			for name, kB := range map[string]int64{
				"videos/talk.mp4": 33_000, "videos/demo.mp4": 8000, "backup.tar": 12_600, "music/song.ogg": 7400, "notes.txt": 4,
				"photos/2025/a.jpg": 14_000, "photos/2025/b.jpg": 9500, "photos/" + markup + "/c.jpg": 3000, "photos/cover.png": 1000,
				"papers/a.pdf": 2900, "papers/b.pdf": 1000,
			} {
				name = filepath.Join(folder, name)
				must(t, os.MkdirAll(filepath.Dir(name), 0o755))
				must(t, os.WriteFile(name, nil, 0o644))
				must(t, os.Truncate(name, kB*1000))
			}
			server := harness.Serve(t, "examples/app", []string{"TENON_MESSAGE_LOG=" + messages}, folder)
			browse(t, "example.mjs", map[string]string{
				"inspector": startInspector(t, server.URL(), era), "folder": folder, "markup": markup, "screenshots": *screenshots,
			})

			must(t, server.Stop())
			log, err := os.ReadFile(messages)
			must(t, err)
			if !strings.Contains(string(log), `"name":"open_folder","arguments":{"path":"./photos"}`) {
				t.Errorf("the click did not reach the server:\n%.5000s", log)
			}
			if handshake := strings.Contains(string(log), `"method":"initialize"`); handshake != (era == "legacy") {
				t.Errorf("the Inspector did not speak the %s era", era)
			}
		})
	}
}

func TestBundleOfTheOfficialSDK(t *testing.T) {
	dist := t.TempDir()
	harness.RunNode(t, harness.NodeBin("vite"), "build", "testdata/sdkview", "--outDir", dist, "--assetsInlineLimit", "0")
	if assets, _ := filepath.Glob(filepath.Join(dist, "assets", "*")); len(assets) != 3 {
		t.Fatalf("Vite made %q, want a script, a style sheet and an image", assets)
	}
	for era, version := range eras {
		t.Run(era, func(t *testing.T) {
			var called sync.Map
			primes := func(info mcp.ToolInfo, list ...int) []mcp.Tool {
				return []mcp.Tool{mcp.NewTool(info, func(ctx context.Context, _ struct{}) ([]int, error) {
					called.Store(info.Name, true)
					if got := mcp.RequestFrom(ctx).Version; got != version || !apps.Supported(ctx) {
						t.Errorf("the revision is %s, want %s; Supported is %t", got, version, apps.Supported(ctx))
					}
					return list, nil
				})}
			}
			srv := mcp.NewServer("numbers", "1.0.0", nil)
			must(t, apps.Install(srv, apps.View{
				URI: "ui://numbers/primes", FS: os.DirFS(dist),
				Tools:         primes(mcp.ToolInfo{Name: "primes", Title: "Primes"}, 2, 3),
				ViewOnlyTools: primes(mcp.ToolInfo{Name: "more_primes"}, 5, 7),
			}))
			server := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
			t.Cleanup(server.Close) // After the Inspector has stopped, and its streams have ended.
			browse(t, "sdk.mjs", map[string]string{"inspector": startInspector(t, server.URL, era)})
			if _, ok := called.Load("more_primes"); !ok {
				t.Error("the click did not reach the server")
			}
		})
	}
}

// The SDK's own examples are built as one HTML file, which needs no change.
func TestPublishedBundleIsServedAsItIs(t *testing.T) {
	harness.Node(t) // It checks that the packages are installed.
	dist := os.DirFS(filepath.Join(harness.Dir(), "node_modules/@modelcontextprotocol/server-budget-allocator/dist"))
	want, err := fs.ReadFile(dist, "mcp-app.html")
	must(t, err)
	srv := mcp.NewServer("budget", "1.0.0", nil)
	must(t, apps.Install(srv, apps.View{URI: "ui://budget/view", FS: dist, Page: "mcp-app.html"}))
	if got := mcptest.Connect(t, srv, nil).Resource("ui://budget/view").OK().Text; got != string(want) {
		t.Errorf("the page has changed, from %d bytes to %d", len(want), len(got))
	}
}

func TestBridgeWithTheOfficialHost(t *testing.T) {
	srv := mcp.NewServer("bridge", "1.0.0", nil)
	must(t, apps.Install(srv, apps.View{
		URI: "ui://bridge/view", Bridge: true, Fullscreen: true,
		HTML: `<p id="box" style="height: 300px; margin: 0"></p><script>const early = tenon.callTool("echo", { n: 1 });</script>`,
	}))
	page := filepath.Join(t.TempDir(), "view.html")
	must(t, os.WriteFile(page, []byte(mcptest.Connect(t, srv, nil).Resource("ui://bridge/view").OK().Text), 0o644))
	browse(t, "bridge.mjs", map[string]string{"page": page})
}

// startInspector returns the URL of an Inspector that knows one server.
func startInspector(t *testing.T, serverURL, era string) string {
	t.Helper()
	port := testenv.FreePort(t)
	addr := "127.0.0.1:" + port
	harness.Start(t, harness.Command{
		Path: harness.Node(t), Addr: addr,
		Args: []string{harness.NodeBin("mcp-inspector"), "--web", "--transport", "http", "--server-url", serverURL, "--protocol-era", era},
		Env: []string{
			"HOME=" + t.TempDir(), "HOST=127.0.0.1", "CLIENT_PORT=" + port,
			"MCP_SANDBOX_PORT=" + testenv.FreePort(t), "MCP_APP_ORIGIN_PORT=" + testenv.FreePort(t),
			"MCP_AUTO_OPEN_ENABLED=false", "MCP_INSPECTOR_SECRET_STORE=memory",
		},
	})
	return "http://" + addr
}

// browse runs a script that drives Chromium, and fails the test if one of its checks fails.
func browse(t *testing.T, script string, job map[string]string) {
	t.Helper()
	job["chromium"] = testenv.Program(t, "chromium")
	encoded, err := json.Marshal(job)
	must(t, err)
	harness.RunNode(t, script, string(encoded))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
