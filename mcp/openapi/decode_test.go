package openapi_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

func compressed[W io.WriteCloser](newWriter func(io.Writer) W, text string) string {
	var out bytes.Buffer
	w := newWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

func TestResponsesAreDecodedAsDeclared(t *testing.T) {
	const coding, plain = "Content-Encoding", "text/plain"
	deflated := compressed(zlib.NewWriter, "café")
	for name, tc := range map[string]struct {
		handler http.Handler
		want    string
	}{
		"UTF-16LE":           {answer(200, "text/csv; charset=utf-16le", "a\x00,\x00b\x00"), "a,b"},
		"a bad parameter":    {answer(200, "text/csv; header; charset=utf-16le", "a\x00"), "a"},
		"UTF-16 with a mark": {answer(200, "application/json; charset=UTF-16", "\xfe\xff\x00[\x00 \x00]"), "[]"},
		"ISO-2022-JP":        {answer(200, "text/plain; charset=iso-2022-jp", "\x1b$B$\"\x1b(B"), "あ"},
		"UTF-8 with a mark":  {answer(200, "application/json", "\uFEFF{ }"), "{}"},
		"an error in UTF-16": {answer(400, "text/plain; charset=utf-16be", "\x00n\x00o"), "!Bad Request\nno"},
		"unknown charset":    {answer(200, "text/plain; charset=cp037", "\x81"), `!charset "cp037" is not supported`},
		"no charset":         {answer(200, plain, "caf\xe9"), "caf\uFFFD\nThe response has bytes that are not UTF-8, and declares no other charset. They are shown as \uFFFD."},
		"deflate":            {answer(200, plain, deflated, coding, "deflate"), "café"},
		"gzip":               {answer(200, plain, compressed(gzip.NewWriter, "café"), coding, "gzip"), "café"},
		"both":               {answer(200, plain, compressed(gzip.NewWriter, deflated), coding, "deflate, GZIP"), "café"},
		"cut short":          {answer(200, plain, deflated[:len(deflated)-5], coding, "deflate"), "!could not be read"},
		"not as declared":    {answer(200, plain, "café", coding, "deflate"), `!Content-Encoding is "deflate"`},
		"brotli":             {answer(200, plain, "\x0b\x02\x80", coding, "br"), `!Content-Encoding is "br"`},
		"empty":              {answer(200, plain, "", coding, "br"), "HTTP 200 OK"},
		"expands":            {answer(200, plain, compressed(zlib.NewWriter, strings.Repeat("a", 1<<20)), coding, "deflate"), strings.Repeat("a", 100) + "\nThe response is incomplete: it was cut at 100 bytes. Ask for less."},
		"like a bitmap":      {answer(200, "application/octet-stream", "BMW,320i"), "BMW,320i"},
		"like audio":         {answer(200, "application/octet-stream", "ID3,name"), "ID3,name"},
		"like a GIF":         {answer(200, "application/vnd.list", "GIF89a,format"), "GIF89a,format"},
		"untyped and cut":    {answer(200, "", "a"+strings.Repeat("é", 500)), "a" + strings.Repeat("é", 49) + "\nThe response is incomplete: it was cut at 100 bytes. Ask for less."},
	} {
		wantCalls(t, &openapi.Options{Handler: tc.handler, MaxResponseBytes: 100}, []call{{name + " in process", get("/x", ""), "{}", tc.want}})
		wantCalls(t, &openapi.Options{BaseURL: listen(t, tc.handler), MaxResponseBytes: 100}, []call{{name + " over HTTP", get("/x", ""), "{}", tc.want}})
	}
}
