package apps_test

import (
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
)

// The interop module shows the same pages in Chromium.
func TestCodeThatAHostWouldNotLoadIsRefused(t *testing.T) {
	text, err := os.ReadFile("testdata/modules.txt")
	if err != nil {
		t.Fatal(err)
	}
	sites := strings.NewReplacer("DECLARED", "https://a.cdn.example", "API", "https://api.example", "OTHER", "https://other.example")
	for _, block := range strings.Split(sites.Replace(string(text)), "\n\n")[1:] {
		head, page, _ := strings.Cut(block, "\n")
		name, want, _ := strings.Cut(head, " | ")
		t.Run(name, func(t *testing.T) {
			view := site(doctype + page)
			view.CSP.Connect, view.CSP.BaseURIs = []string{"https://api.example"}, []string{"https://a.cdn.example", "https://api.example"}
			var log strings.Builder
			err := apps.Install(mcp.NewServer("test", "1", &mcp.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}), view)
			switch warning, warns := strings.CutPrefix(want, "warning: "); {
			case warns:
				wire.WantText(t, strings.ReplaceAll(log.String(), `\"`, `"`), "WARN", uri, "web/index.html:", warning)
			case want != "ok":
				wire.WantText(t, fmt.Sprint(err), "web/index.html:", want)
				return
			case log.Len() > 0:
				t.Errorf("logged %s", &log)
			}
			contents := served(t, view)
			if meta := string(contents.Meta["ui"]); contents.Text != doctype+page || strings.Contains(meta, `"data:"`) != strings.Contains(page, "data:") {
				t.Errorf("got %s with %s", contents.Text, meta)
			}
		})
	}
}

func TestImportsOfAnInlinedFileAreChecked(t *testing.T) {
	const page = `<script type=importmap>{"imports":{"a":"//a.cdn.example/a.js"}}</script>` +
		"\n<script type=module src=b.js></script>\n<p>"
	served(t, site(page, "b.js", `import "a"; import "HTTPS://B.cdn.example:443/x"`))
	for _, script := range []string{`import{b}from"https://other.example/b.js"`, `export*from"//other.example/b.js"`, `onclick=()=>import("https://other.example/b.js")`} {
		err := apps.Install(mcp.NewServer("test", "1", nil), site(page, "b.js", script))
		wire.WantText(t, fmt.Sprint(err), `web/index.html:2: "b.js": it imports`, `add "https://other.example" to CSP.Resources`)
	}
}

func TestBlobURLNeedsItsDeclaration(t *testing.T) {
	view := site(`<script>import("blob:https://a.example/1")</script>`)
	wire.WantText(t, fmt.Sprint(apps.Install(mcp.NewServer("test", "1", nil), view)), `add "blob:" to CSP.Resources`)
	view.CSP.Resources = []string{"blob:"}
	served(t, view)
}

func TestConstantsThatDoubleAreBounded(t *testing.T) {
	script := `const a0 = "https://other.example/";`
	for i := range 100 {
		script += fmt.Sprintf("const a%d = a%d + a%[2]d;", i+1, i)
	}
	err := apps.Install(mcp.NewServer("test", "1", nil), site("<script>"+script+"import(a100)</script>"))
	wire.WantText(t, fmt.Sprint(err), `add "https://other.example" to CSP.Resources`)
}
