package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

const (
	multipartType = "multipart/form-data"
	binarySchema  = "{type: string, format: binary}"
	pngStart      = "iVBORw0KGgo="
)

// echoParts answers with each part's name, file name, type and data, and as echo does
// to any other body.
func echoParts(w http.ResponseWriter, r *http.Request) {
	reader, err := r.MultipartReader()
	if err != nil {
		echo(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	part, err := reader.NextPart()
	if err != nil {
		fmt.Fprint(w, "none")
	}
	for ; err == nil; part, err = reader.NextPart() {
		data, _ := io.ReadAll(part)
		fmt.Fprintf(w, "[%s,%s,%s,%q]", part.FormName(), part.FileName(), part.Header.Get("Content-Type"), data)
	}
}

func wantParts(t *testing.T, calls []call) {
	t.Helper()
	wantCalls(t, &openapi.Options{Handler: http.HandlerFunc(echoParts)}, calls)
}

// offering returns a document whose body has several media types.
func offering(content string) string {
	return document("/x: {post: {operationId: op, requestBody: {content: {" + content + "}}}}")
}

func TestFilesAreSentAsBytes(t *testing.T) {
	const one, sent = `{"v":"aGk=","v_filename":"a"}`, `[v,a,application/octet-stream,"hi"]`
	const many = `{"v":["aGk="],"v_filename":["a"]}`
	file := func(schema string) string { return v31(field(multipartType, schema, "")) }
	optional := "{anyOf: [" + binarySchema + ", {type: 'null'}]}"
	fileOrURL := file("{oneOf: [" + binarySchema + ", {type: string, format: uri}]}")
	wantParts(t, []call{
		{"anyOf", file(optional), one, sent},
		{"anyOf, given null", file(optional), `{"v":null}`, "none"},
		{"anyOf, given no base64", file(optional), `{"v":"*"}`, "!base64"},
		{"oneOf", file("{oneOf: [{type: 'null'}, {type: string, contentMediaType: application/octet-stream}]}"), one, sent},
		{"list of types", file("{type: [string, 'null'], format: binary}"), one, sent},
		{"nullable", field(multipartType, "{type: string, format: binary, nullable: true}", ""), `{"v":null}`, "none"},
		{"optional list", file("{anyOf: [{type: array, items: " + binarySchema + "}, {type: 'null'}]}"), many, sent},
		{"list of optional files", file("{type: array, items: " + optional + "}"), `{"v":[null,"aGk="],"v_filename":["x","a"]}`, sent},
		{"one or many", file("{anyOf: [" + binarySchema + ", {type: array, items: " + binarySchema + "}]}"), `{"v":"aGk=","v_filename":["a"]}`, sent},
		{"binary encoding", field(multipartType, "{}", "contentType: application/octet-stream"), one, sent},
		{"binary encoding of a list", field(multipartType, "{type: array, items: {}}", "contentType: application/octet-stream"), many, sent},
		{"untyped, with a name", file("{}"), one, sent},
		{"untyped, without a name", file("{}"), `{"v":"aGk="}`, `[v,,,"aGk="]`},
		{"file or URL, given a file", fileOrURL, one, sent},
		{"file or URL, given a URL", fileOrURL, `{"v":"https://a.test"}`, `[v,,,"https://a.test"]`},
		{"base64 stays text", file("{type: string, contentEncoding: base64, contentMediaType: image/png}"), `{"v":"aGk="}`, `[v,,image/png,"aGk="]`},
		{"format byte stays text", field(multipartType, "{type: string, format: byte}", "contentType: image/png"), `{"v":"aGk="}`, `[v,,image/png,"aGk="]`},
		{"in an alternative of the body", post(multipartType, "{oneOf: [{properties: {v: "+binarySchema+"}}, {properties: {url: {}}}]}"), one, sent},
		{"in a nested alternative", post(multipartType, "{oneOf: [{anyOf: [{properties: {v: "+binarySchema+"}}]}, {properties: {url: {}}}]}"), one, sent},
		{"unnamed fields", post(multipartType, "{additionalProperties: "+binarySchema+"}"), `{"body":{"a":"aGk="}}`, `[a,a,application/octet-stream,"hi"]`},
		{"optional whole body", v31(post("*/*", optional)), `{"body":"aGk="}`, "POST /x application/octet-stream hi"},
		{"string of a binary type", post("application/pdf", "{type: string}"), `{"body":"aGk="}`, "POST /x application/pdf hi"},
	})
}

func TestTheTypeOfAPart(t *testing.T) {
	var calls []call
	for _, tc := range []struct{ schema, declared, name, want string }{
		{"", "application/pdf, text/csv", "a.csv", "text/csv"},
		{"", "text/csv,application/pdf", "A.PDF", "application/pdf"},
		{"", "application/pdf, text/csv", "a", "text/csv"},
		{"", "application/pdf, text/*", "a.md", "text/markdown"},
		{"", "application/xml, text/xml; charset=utf-8", "a.xml", "application/xml"},
		{"", "image/png, model/x-stl", "a.stl", "model/x-stl"},
		{"", "image/*", "a.jpg", "image/jpeg"},
		{"", "image/png", "a.jpg", "image/png"},
		{"", "", "a.csv", "text/csv"},
		{"", "", "a.unknown", "application/octet-stream"},
		{"contentMediaType: application/octet-stream", "", "a.png", "image/png"},
		{"contentMediaType: image/png", "", "a.jpg", "image/png"},
		{"contentMediaType: image/png", "image/gif, image/png", "a", "image/png"},
		{"contentMediaType: image/png", "image/gif", "a", "image/gif"},
	} {
		calls = append(calls, call{
			fmt.Sprint(tc), v31(field(multipartType, "{format: binary, "+tc.schema+"}", fmt.Sprintf("contentType: %q", tc.declared))),
			`{"v":"Qk1XLDE=","v_filename":"` + tc.name + `"}`, fmt.Sprintf(`[v,%s,%s,"BMW,1"]`, tc.name, tc.want),
		})
	}
	wantParts(t, append(calls, []call{
		{"by its bytes", field(multipartType, binarySchema, "contentType: 'image/gif, image/png'"), `{"v":"` + pngStart + `"}`, `[v,v,image/png,"\x89PNG\r\n\x1a\n"]`},
		{"text", v31(field(multipartType, "{type: string, contentMediaType: text/csv}", "")), `{"v":"a,b"}`, `[v,,text/csv,"a,b"]`},
		{"object", field(multipartType, "{type: object}", "contentType: 'application/json, application/xml'"), `{"v":{}}`, `[v,,application/json,"{}"]`},
		{"XML", field(multipartType, "{type: object}", "contentType: application/xml"), `{"v":"<a/>"}`, `[v,,application/xml,"<a/>"]`},
		{"style in 3.0", field(multipartType, "{type: object}", "style: form"), `{"v":{"a":1}}`, `[v,,application/json,"{\"a\":1}"]`},
		{"style in 3.1", v31(field(multipartType, "{type: object}", "style: form")), `{"v":{"a":1}}`, `[a,,,"1"]`},
		{"one of several bodies", offering("image/png: {}, application/pdf: {}"), `{"body":"JVBERi0="}`, "POST /x application/pdf %PDF-"},
		{"body with a stated type", v31(post("*/*", "{contentMediaType: image/gif}")), `{"body":"aGk="}`, "POST /x image/gif hi"},
	}...))
}
