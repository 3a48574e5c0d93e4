package apps

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

//go:embed bridge.js
var bridgeScript string

// A pageWriter copies a page token by token, and changes only the tags that refer to files.
type pageWriter struct {
	inliner
	tokens *html.Tokenizer
	out    strings.Builder
	line   int // Of the next token.
	start  int // The line of the token that is being written.

	modules moduleChecker

	bridge   string // Empty once it is written.
	deferred string // Scripts that wait for the end of the body.
}

// A builtPage is a view's page as one document that needs no other file.
type builtPage struct {
	text         string
	usesDataURLs bool
	warnings     []string // What the page may try to load, and a host would not.
}

func buildPage(v *View) (builtPage, error) {
	source, name, err := v.source()
	if err != nil {
		return builtPage{}, err
	}
	if strings.TrimSpace(source) == "" {
		return builtPage{}, fmt.Errorf("%s is empty", name)
	}
	w := &pageWriter{inliner: inliner{fsys: v.FS, csp: v.CSP, page: name, lenientCSS: v.LenientCSS}, tokens: html.NewTokenizer(strings.NewReader(source)), line: 1}
	w.modules = moduleChecker{files: &w.inliner, rules: importMap{}}
	if v.Bridge {
		w.bridge = element("script", []html.Attribute{
			{Key: "data-name", Val: v.name()}, {Key: "data-modes", Val: strings.Join(v.displayModes(), " ")},
		}, bridgeScript)
	}
	if !hasDoctype(source) {
		w.out.WriteString("<!doctype html>\n")
	}
	for {
		w.start = w.line
		token, raw := w.next()
		if token.Type == html.ErrorToken { // The end of the source.
			w.out.WriteString(w.bridge + w.deferred + raw)
			break
		}
		if err := w.write(token, raw); err != nil {
			return builtPage{}, fmt.Errorf("%s:%d: %w", name, w.start, err)
		}
	}
	if err := w.modules.finish(); err != nil {
		return builtPage{}, err
	}
	if w.out.Len() > maxPageBytes {
		return builtPage{}, errTooLarge
	}
	slices.Sort(w.modules.warnings)
	return builtPage{w.out.String(), w.usesDataURLs, slices.Compact(w.modules.warnings)}, nil
}

func hasDoctype(source string) bool {
	for tokens := html.NewTokenizer(strings.NewReader(source)); ; {
		kind := tokens.Next()
		if kind != html.CommentToken && (kind != html.TextToken || strings.TrimSpace(string(tokens.Raw())) != "") {
			return kind == html.DoctypeToken
		}
	}
}

func (w *pageWriter) next() (token html.Token, raw string) {
	w.tokens.Next()
	raw = string(w.tokens.Raw()) // Token changes these bytes.
	w.line += strings.Count(raw, "\n")
	return w.tokens.Token(), raw
}

func (w *pageWriter) write(token html.Token, raw string) (err error) {
	switch token.Type {
	case html.StartTagToken, html.SelfClosingTagToken:
		if !slices.Contains([]string{"html", "head", "meta", "title"}, token.Data) {
			w.flush(&w.bridge)
		}
		raw, err = w.rewriteElement(token, raw)
	case html.EndTagToken:
		if token.Data == "head" {
			w.flush(&w.bridge)
		}
		if token.Data == "body" || token.Data == "html" {
			w.flush(&w.deferred)
		}
	}
	w.out.WriteString(raw)
	return err
}

// place names a script or a link of the present token, for a warning or a later error.
func (w *pageWriter) place(script string) string {
	return fmt.Sprintf("%s:%d: %.200q", w.page, w.start, script)
}

func (w *pageWriter) flush(pending *string) {
	w.out.WriteString(*pending)
	*pending = ""
}

// rewriteElement returns what replaces a start tag. For a script or a style it reads and
// replaces the rest of the element too.
func (w *pageWriter) rewriteElement(tag html.Token, raw string) (string, error) {
	switch tag.Data {
	case "script":
		if _, hasSource := attribute(tag, "src"); !hasSource {
			if href, _ := attribute(tag, "href", "xlink:href"); href != "" {
				return raw, inReference(href, w.checkSVGScript(tag, href))
			}
		}
		return w.rewriteScript(tag, raw)
	case "style":
		text, end := w.readRawText()
		sheet, err := w.inlineSheet(w.page, text)
		return raw + escapeStyle(sheet) + end, err
	case "link":
		return w.rewriteLink(tag, raw)
	case "base", "iframe", "embed", "object", "use":
		if err := w.checkReference(tag); err != nil {
			return "", err
		}
	}
	return w.rewriteAttributes(tag, raw)
}

// readRawText returns the text of the script or style that has just begun, and its end tag.
func (w *pageWriter) readRawText() (text, end string) {
	token, raw := w.next()
	if token.Type == html.TextToken {
		text = raw
		_, raw = w.next()
	}
	return text, raw
}

// checkSVGScript refuses a file too, since SVG would read an inlined script's text as markup.
func (w *pageWriter) checkSVGScript(tag html.Token, href string) error {
	if tag.Type == html.SelfClosingTagToken {
		w.tokens.NextIsNotRawText()
	}
	name, err := w.locate(w.page, href)
	if name != "" {
		return errors.New("the script of an <svg> cannot be inlined; load it with <script src> outside the <svg>")
	}
	return err
}

func (w *pageWriter) rewriteScript(tag html.Token, raw string) (string, error) {
	text, end := w.readRawText()
	if end == "" {
		return "", errors.New("the script has no </script>")
	}
	src, _ := attribute(tag, "src")
	kind, _ := attribute(tag, "type")
	kind = strings.ToLower(strings.TrimSpace(kind))
	if kind == "importmap" {
		if src != "" {
			return "", inReference(src, errors.New("browsers load no import map from a file; put its JSON in the script element"))
		}
		return raw + text + end, w.modules.addMap(text)
	}
	if kind != "" && kind != "module" && !strings.HasSuffix(kind, "script") { // Data, which no browser loads or runs.
		return raw + text + end, nil
	}
	name, err := w.locate(w.page, src)
	if name == "" && src != "" {
		return raw + text + end, inReference(src, err)
	}
	if name != "" {
		text, err = w.readText(name)
	}
	if _, legacy := attribute(tag, "nomodule"); err == nil && (kind == "module" || !legacy && classicType.MatchString(kind)) {
		err = w.modules.addScript(text, kind == "module", w.place(cmp.Or(src, "<script>")))
	}
	if name == "" {
		return raw + text + end, inReference("<script>", err)
	}
	inlined := element("script", without(tag.Attr, "src", "defer", "integrity", "crossorigin"), escapeScript(text))
	if _, deferred := attribute(tag, "defer"); deferred && kind != "module" { // An inline script ignores defer.
		w.deferred, inlined = w.deferred+inlined, ""
	}
	return inlined, inReference(src, err)
}

// classicType matches the types of a script that a browser runs, other than a module.
var classicType = regexp.MustCompile(`^$|(java|ecma)script$`)

func (w *pageWriter) rewriteLink(tag html.Token, raw string) (string, error) {
	href, _ := attribute(tag, "href")
	rel, _ := attribute(tag, "rel")
	relations := strings.Fields(strings.ToLower(rel))
	if !slices.Contains(relations, "stylesheet") {
		if u, err := w.parseReference(w.page, href); err == nil && isLocal(u) && u.Path != "" {
			return "", nil // An icon or a preload, for which a view has no use and no address.
		}
		if as, _ := attribute(tag, "as"); slices.Contains(relations, "modulepreload") ||
			slices.Contains(relations, "preload") && slices.Contains([]string{"script", "style", "image", "font"}, strings.ToLower(as)) {
			_, err := w.locate(w.page, href)
			w.modules.warn(w.place(href), err) // A preload is only a hint.
		}
		return raw, nil
	}
	name, err := w.locate(w.page, href)
	if name == "" {
		return raw, inReference(href, err)
	}
	if _, disabled := attribute(tag, "disabled"); disabled || slices.Contains(relations, "alternate") {
		return "", inReference(href, errors.New("a disabled or alternate style sheet cannot be inlined"))
	}
	text, err := w.readText(name)
	if err == nil {
		text, err = w.inlineSheet(name, text)
	}
	return element("style", without(tag.Attr, "rel", "href", "type", "integrity", "crossorigin"), escapeStyle(text)), inReference(href, err)
}

// checkReference refuses what can be neither inlined nor loaded, and notes the page's base.
func (w *pageWriter) checkReference(tag html.Token) error {
	ref, _ := attribute(tag, "src", "href", "xlink:href", "data")
	if ref = strings.TrimSpace(ref); ref == "" || ref[0] == '#' {
		return nil
	}
	u, err := w.parseReference(w.page, ref)
	switch {
	case err != nil:
	case tag.Data == "base":
		if !isLocal(u) {
			w.base, err = u, requireDeclared(u, "BaseURIs", w.csp.BaseURIs)
		}
	case tag.Data != "iframe" || isLocal(u):
		err = fmt.Errorf("the file of <%s> cannot be inlined; put its content in the page", tag.Data)
	case u.Host != "" || u.Scheme == "data" || u.Scheme == "blob":
		err = requireDeclared(u, "Frames", w.csp.Frames)
	}
	return inReference(ref, err)
}

// fileAttributes are the attributes of each element that hold the URL of one file.
var fileAttributes = map[string][]string{
	"img": {"src"}, "input": {"src"}, "source": {"src"}, "track": {"src"}, "audio": {"src"}, "video": {"src", "poster"},
	"image": {"href", "xlink:href"}, "feimage": {"href", "xlink:href"},
}

func (w *pageWriter) rewriteAttributes(tag html.Token, raw string) (_ string, err error) {
	changed := false
	for i, a := range tag.Attr {
		switch {
		case a.Key == "style":
			tag.Attr[i].Val, err = w.inlineSheet(w.page, a.Val)
		case strings.HasPrefix(a.Key, "on"):
			err = w.modules.addScript("function handler() {"+a.Val+"\n}", false, w.place(a.Key))
		case a.Key == "srcset":
			tag.Attr[i].Val, err = w.inlineSrcset(a.Val)
		case slices.Contains(fileAttributes[tag.Data], a.Key):
			tag.Attr[i].Val, err = w.dataURL(w.page, a.Val)
		}
		if err != nil {
			return "", err
		}
		changed = changed || tag.Attr[i].Val != a.Val
	}
	if changed {
		return tag.String(), nil
	}
	return raw, nil
}

// srcsetCandidate is a URL, which may hold commas but not end in one, and its descriptors.
var srcsetCandidate = regexp.MustCompile(`([^\s,](?:\S*[^\s,])?)(,+|\s[^,]*|$)`)

func (w *pageWriter) inlineSrcset(srcset string) (_ string, err error) {
	srcset = srcsetCandidate.ReplaceAllStringFunc(srcset, func(candidate string) string {
		parts := srcsetCandidate.FindStringSubmatch(candidate)
		inlined, failed := w.dataURL(w.page, parts[1])
		err = cmp.Or(err, failed)
		return inlined + parts[2]
	})
	return srcset, err
}

// attribute returns the value of the tag's first attribute that has one of the keys.
func attribute(tag html.Token, keys ...string) (value string, ok bool) {
	for _, a := range tag.Attr {
		if slices.Contains(keys, a.Key) {
			return a.Val, true
		}
	}
	return "", false
}

func without(attributes []html.Attribute, keys ...string) []html.Attribute {
	return slices.DeleteFunc(slices.Clone(attributes), func(a html.Attribute) bool { return slices.Contains(keys, a.Key) })
}

func element(name string, attributes []html.Attribute, text string) string {
	return html.Token{Type: html.StartTagToken, Data: name, Attr: attributes}.String() + text + "</" + name + ">"
}
