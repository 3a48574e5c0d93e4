package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

func TestABodyIsSentInItsCharset(t *testing.T) {
	const latin1, object = "; charset=iso-8859-1", "{properties: {a: {}}}"
	text := func(parameters string) string { return post("text/plain"+parameters, "{type: string}") }
	wantCalls(t, &openapi.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "%+q", body)
	})}, []call{
		{"text", text(latin1), `{"body":"é"}`, `"\xe9"`},
		{"UTF-16", text(`;Charset="UTF-16LE"`), `{"body":"a"}`, `"a\x00"`},
		{"UTF-8 by another name", text("; charset=utf8"), `{"body":"é"}`, `"\u00e9"`},
		{"JSON", post("application/json"+latin1, object), `{"a":"é"}`, `"{\"a\":\"\xe9\"}"`},
		{"form", post(formType+latin1, object), `{"a":"é&"}`, `"a=%E9%26"`},
		{"a character that it lacks", text(latin1), `{"body":"€"}`, `!"iso-8859-1" lacks`},
		{"such a character in a form", post(formType+latin1, object), `{"a":"€ é"}`, `!"iso-8859-1" lacks`},
		{"an unknown charset", text("; charset=other"), `{"body":"a"}`, `!"other", which is not supported`},
	})
	part := func(schema string) string { return field(multipartType, schema, "contentType: 'text/plain"+latin1+"'") }
	wantParts(t, []call{
		{"part", part("{type: string}"), `{"v":"é"}`, `[v,,text/plain` + latin1 + `,"\xe9"]`},
		{"file", part(binarySchema), `{"v":"6Q=="}`, `[v,v,text/plain` + latin1 + `,"\xe9"]`},
	})
}
