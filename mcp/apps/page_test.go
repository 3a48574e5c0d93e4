package apps_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/net/html"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

const (
	doctype = "<!doctype html>"
	gif     = "GIF89a"
)

var gifURL = "data:image/gif;base64," + base64.StdEncoding.EncodeToString([]byte(gif))

// site returns a view of the page web/index.html, with more files as names and texts in turn.
func site(page string, more ...string) apps.View {
	fsys := fstest.MapFS{}
	files := append([]string{"index.html", page, "a.gif", gif, "my pic.gif", gif, "a.svg", "<svg/>", "a.js", "run()", "css/a.css", "a{}"}, more...)
	for i := 0; i < len(files); i += 2 {
		fsys["web/"+files[i]] = &fstest.MapFile{Data: []byte(files[i+1])}
	}
	return apps.View{URI: uri, FS: fsys, Page: "web/index.html", CSP: apps.CSP{
		Resources: []string{"https://*.cdn.example"}, Frames: []string{"https://maps.example"}, BaseURIs: []string{"https://a.cdn.example"},
	}}
}

func served(t *testing.T, view apps.View) *protocol.ResourceContents {
	t.Helper()
	srv := mcp.NewServer("test", "1", nil)
	if err := apps.Install(srv, view); err != nil {
		t.Fatal(err)
	}
	return mcptest.Connect(t, srv, nil).Resource(uri).OK().Content[0].Resource
}

func TestFilesAreInlined(t *testing.T) {
	const sheet = `<link rel=stylesheet href=css/b.css>`
	for name, tt := range map[string]struct {
		page, want string // In want, GIF stands for gifURL. An empty one is the page.
		files      []string
	}{
		"script":        {`<SCRIPT id=s SRC="./a.js?v=2" integrity=x></SCRIPT>`, `<script id="s">run()</script>`, nil},
		"bundler's":     {`<link rel=icon href=/gone.svg><link rel=modulepreload href=/a.js><script type=module crossorigin src=/a.js></script>`, `<script type="module">run()</script>`, nil},
		"defer":         {`<script defer src=a.js></script><body><p></body>`, `<body><p><script>run()</script></body>`, nil},
		"defer, no end": {`<script defer src=a.js></script><p>`, `<p><script>run()</script>`, nil},
		"script's tags": {`<script src=b.js></script>`, `<script>f("<!\u002D-<script></\u0053cript>")</script>`, []string{"b.js", `f("<!--<script></Script>")`}},
		"sheet":         {`<link rel="StyleSheet" media=print href=css/a.css />`, `<style media="print">a{}</style>`, nil},
		"sheet's tags":  {sheet, `<style>a{content:"<\/Style>"}</style>`, []string{"css/b.css", `a{content:"</Style>"}`}},
		"sheet's URLs": {sheet, `<style>a{b:url("GIF") url("GIF") url("GIF") image-set(url("GIF") type("image/gif"))}</style>`,
			[]string{"css/b.css", `a{b:url(../a.gif) URL( '/a.gif' ) url(../my\ pic.gif) image-set("../a.gif" type("image/gif"))}`}},
		"imports": {sheet, `<style>@import url(https://x.cdn.example/f?w=1;2);a{} @media print{@supports (a:b){@layer x{a{}}}} b{}</style>`,
			[]string{"css/b.css", `@import "a.css"; @import url(a.css) layer(x) supports(a:b) print; @import url(https://x.cdn.example/f?w=1;2);b{}`}},
		"style":        {`<style>a>b{c:url(a.gif)}</style><p style="c:url(a.gif)">`, `<style>a>b{c:url("GIF")}</style><p style="c:url(&#34;GIF&#34;)">`, nil},
		"images":       {`<img src="my%20pic.gif" alt="a &amp; b"><video poster=a.gif>`, `<img src="GIF" alt="a &amp; b"><video poster="GIF">`, nil},
		"srcset":       {`<img srcset="a.gif, a.gif 2x,data:,a 3x">`, `<img srcset="GIF, GIF 2x,data:,a 3x">`, nil},
		"svg":          {`<svg viewBox="0 0 1 1"><image href="a.svg#x"/></svg>`, `<svg viewBox="0 0 1 1"><image href="data:image/svg+xml;base64,PHN2Zy8+#x"/></svg>`, nil},
		"BOM and CRLF": {`<script src=b.js></script>` + sheet, "<script>é\r\n</script><style>é{}</style>", []string{"b.js", "\uFEFFé\r\n", "css/b.css", "\xff\xfe\xe9\x00{\x00}\x00"}},

		"declared sites": {page: `<script src="https://a.cdn.example/x.js"></script><img src=//b.cdn.example:443/x><iframe src="https://maps.example/x"></iframe>`},
		"base":           {page: `<base href="https://a.cdn.example/"><img src=x.png><script type=module>import "./x.js"</script>`},
		"not references": {page: `<!-- <img src=x> --><a href=x>&copy;</a><textarea><img src=x></textarea><use href="#i"/><img src="">` +
			`<script>"<img src=x>"; /* import "./x.js" */ () => import("lib")</script><script type=text/plain src=x></script>` +
			`<style>@namespace url(http://www.w3.org/1999/xhtml);/* url(x) */a{content:"url(x)";fill:url(#g)}</style>`},
	} {
		t.Run(name, func(t *testing.T) {
			want := strings.ReplaceAll(tt.want, "GIF", gifURL)
			if want == "" {
				want = tt.page
			}
			contents := served(t, site("\uFEFF"+doctype+tt.page, tt.files...))
			if contents.Text != doctype+want {
				t.Errorf("got  %s\nwant %s", contents.Text, doctype+want)
			}
			if meta := string(contents.Meta["ui"]); strings.Contains(meta, `"data:"`) != strings.Contains(want, "data:") {
				t.Errorf("data: must be declared exactly when it is used: %s", meta)
			}
		})
	}
}

func TestBridgeComesBeforeThePagesScripts(t *testing.T) {
	for page, before := range map[string]string{
		`<!doctype html><head><meta charset=utf-8><title>t</title><script>mine</script>`: `<!doctype html><head><meta charset=utf-8><title>t</title>`,
		`<!-- c --> <!DOCTYPE html><head></head><script>mine</script>`:                   `<!-- c --> <!DOCTYPE html><head>`,
		`<p><script>mine</script>`: doctype + "\n",
	} {
		text := served(t, apps.View{URI: uri, HTML: page, Bridge: true, PictureInPicture: true}).Text
		if !strings.HasPrefix(text, before+`<script data-name="test/view" data-modes="inline pip">`) || strings.Count(text, "ui/initialize") != 1 {
			t.Errorf("%s became %.200s", page, text)
		}
	}
}

func TestPageMistakesNameTheirPlace(t *testing.T) {
	const script, sheet = `<script type=module src=b.js></script>`, `<link rel=stylesheet href=b.css>`
	unnamed := site("x")
	unnamed.Page = ""
	var doubling []string
	for i := range 40 {
		doubling = append(doubling, fmt.Sprintf("%d.css", i), fmt.Sprintf(`@import "%d.css";@import "%[1]d.css";`, i+1))
	}
	for _, tt := range []struct {
		view apps.View
		want string
	}{
		{unnamed, `such as "web/index.html"`},
		{apps.View{URI: uri, HTML: "<img src=a.gif>"}, `HTML:1: "a.gif": the view has no FS`},
		{site("<p>\r\n<script>\n</script><img src=b.gif>"), `web/index.html:3: "b.gif": open web/b.gif: file does not exist`},
		{site("<img src=../../a.gif>"), "outside FS"},
		{site("<img src=100%.gif>"), "invalid URL escape"},
		{site("<img src=file:///a.gif>"), "cannot load a file: URL"},
		{site("<img src=https://cdn.example/a>"), `add "https://cdn.example" to CSP.Resources`},
		{site("<img src=https://a.cdn.example:8443/a>"), `add "https://a.cdn.example:8443" to CSP.Resources`},
		{site("<iframe src=https://a.cdn.example/></iframe>"), "CSP.Frames"},
		{site("<base href=https://maps.example/>"), "CSP.BaseURIs"},
		{site("<iframe src=a.svg></iframe>"), "<iframe> cannot be inlined"},
		{site("<svg><use href=a.svg#x /></svg>"), "<use> cannot be inlined"},
		{site("<script src=a.js />"), "no </script>"},
		{site("caf\xe9"), "web/index.html is not UTF-8"},
		{site(script, "b.js", "'caf\xe9'"), "web/b.js is not UTF-8"},
		{site(script, "b.js", `import {a} from "./a.js"`), `"b.js": it imports "./a.js"`},
		{site(script, "b.js", `export * from '../a.js'`), `it imports '../a.js'`},
		{site("<script>f(() => import(`./a.js`))</script>"), "it imports `./a.js`"},
		{site(sheet, "b.css", `a{b:url(gone.png)}`), `"b.css": "gone.png": open web/gone.png`},
		{site(sheet, "b.css", `@import "c.css";`, "c.css", `@import "b.css";`), "imports itself"},
		{site(`<link rel=stylesheet href=0.css>`, append(doubling, "40.css", strings.Repeat("a", 1<<18))...), "limit of 8 MiB"},
		{site("<img src=b.gif>", "b.gif", strings.Repeat("x", 7<<20)), "limit of 8 MiB"},
	} {
		wire.WantText(t, fmt.Sprint(apps.Install(mcp.NewServer("test", "1", nil), tt.view)), `apps: view "ui://test/view": `, tt.want)
	}
}

// No script or sheet can end its element, or hide what follows it.
func FuzzInlining(f *testing.F) {
	f.Add(`<img srcset="a.gif 2x" style="a:url(a.gif)">`, `"</script><!--<script>"`, `@import "css/a.css" </style>; a{b:url("a.gif#\3c/style>")}`)
	f.Add(`<script type=importmap>{"imports":{"a/":"/"},"scopes":{"/":{}}}</script><script type=module>import "a/\x62" with {}</script>`,
		"import(`//a.cdn.example/${a}`); new Worker(new URL('data:,'))", ``)
	f.Add(`<style>`, `<!--<SCRIPT/`, `/*</STYLE >*/`)
	f.Fuzz(func(t *testing.T, page, script, sheet string) {
		_ = apps.Install(mcp.NewServer("test", "1", nil), site(page)) // It must not panic.
		view := site(doctype+`<script src=b.js></script><link rel=stylesheet href=b.css><hr>`, "b.js", script, "b.css", sheet)
		if apps.Install(mcp.NewServer("test", "1", nil), view) != nil {
			return
		}
		text := served(t, view).Text
		root, err := html.Parse(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		var elements []string
		for n := range root.Descendants() {
			if n.Type == html.ElementNode {
				elements = append(elements, n.Data)
			}
		}
		if got := strings.Join(elements, " "); got != "html head script style body hr" {
			t.Errorf("%q has the elements %s", text, got)
		}
	})
}

func TestLenientCSSLeavesWhatALibraryLacks(t *testing.T) {
	const unused = `a{mask:url(images/gone.svg)}b{background:url("https://photos.example/1")}`
	view := site(doctype + "<style>" + unused + "i{background:url(a.gif)}</style>")
	if err := apps.Install(mcp.NewServer("test", "1", nil), view); err == nil || !strings.Contains(err.Error(), "set LenientCSS") {
		t.Errorf("got %v", err)
	}
	view.LenientCSS = true
	if got := served(t, view).Text; !strings.Contains(got, unused) || !strings.Contains(got, gifURL) {
		t.Errorf("got %s", got)
	}
	for _, page := range []string{`<img src="gone.gif">`, `<style>@import "gone.css";</style>`} {
		view = site(page)
		view.LenientCSS = true
		if apps.Install(mcp.NewServer("test", "1", nil), view) == nil {
			t.Errorf("%s was accepted", page)
		}
	}
}
