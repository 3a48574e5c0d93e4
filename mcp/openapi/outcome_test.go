package openapi_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestAWriteIsReportedAsItWent(t *testing.T) {
	const accepted = "The API accepted the POST with HTTP 303 See Other, so do not repeat it."
	mux := http.NewServeMux()
	for _, outcome := range []string{"forbidden", "gone", "expired", "fine"} {
		mux.Handle("/to-"+outcome, http.RedirectHandler("/"+outcome, http.StatusSeeOther))
	}
	mux.Handle("/forbidden", answer(403, "text/plain", "no"))
	mux.HandleFunc("/gone", hangUp)
	mux.HandleFunc("/fine", echo)
	mux.Handle("/away", answer(303, "", "", "Location", "http://127.0.0.1:1/x"))
	mux.Handle("/found", answer(302, "", "", "Location", "/fine"))
	mux.Handle("/broken", answer(201, "text/plain", "short", "Content-Length", "99"))
	signedOut := &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.URL.Path == "/expired" {
			return nil, fmt.Errorf("the token has expired: %w", mcp.ErrUnauthorized)
		}
		return http.DefaultTransport.RoundTrip(r)
	})}
	write := func(path string) string { return document(path + ": {post: {operationId: op}}") }
	wantCalls(t, &openapi.Options{BaseURL: listen(t, mux), Client: signedOut}, []call{
		{"outcome", write("/to-fine"), "{}", "GET /fine"},
		{"outcome refused", write("/to-forbidden"), "{}", accepted + " The request for its outcome got HTTP 403 Forbidden\nno"},
		{"outcome lost", write("/to-gone"), "{}", "!" + accepted},
		{"signed out meanwhile", write("/to-expired"), "{}", "!" + accepted},
		{"outcome elsewhere", write("/away"), "{}", accepted + "\nLocation: http://127.0.0.1:1/x\nThe redirect was not followed."},
		{"unclear redirect", write("/found"), "{}", "!may have carried out the request"},
		{"no answer", write("/gone"), "{}", "!may have carried out the request"},
		{"answer broke off", write("/broken"), "{}", "!the API accepted the POST, so do not repeat it; it answered HTTP 201 Created"},
		{"a read", get("/to-forbidden", ""), "{}", "!HTTP 403 Forbidden"},
	})
}

func TestNextPageAdviceReproducesTheLink(t *testing.T) {
	doc := get("/items/{page}", "{name: page, in: path, required: true, schema: {type: integer}}, {name: limit, in: query, schema: {type: integer}},"+
		"{name: after, in: query, schema: {type: string}}, {name: tag, in: query, schema: {type: array, items: {type: string}}}", "servers: [{url: /v1}]")
	for _, tc := range []struct{ args, link, want string }{
		{`{"page":1,"limit":10}`, "/v1/items/2?limit=10", `{"page":2,"limit":10}`},
		{`{"page":1}`, "2", `{"page":2}`},
		{`{"page":1,"tag":["a","b"]}`, "?tag=a&tag=b&after=x%26y", `{"page":1,"after":"x&y"}`},
		{`{"page":1}`, "/v1/items/last?limit=10", ""},
		{`{"page":1}`, "/v1/items%2F2", ""},
		{`{"page":1}`, "/v1/other/2?limit=10", ""},
		{`{"page":1}`, "http://127.0.0.1:1/v1/items/2", ""},
		{`{"page":1}`, "?limit=all&after=x", ""},
		{`{"page":1}`, "?after=x&unknown=1", ""},
		{`{"page":1,"limit":10}`, "?after=x", ""},
		{`{"page":1,"tag":["a","b"]}`, "?tag=c&tag=d&after=x", ""},
	} {
		want := "[]\nNext page: " + tc.link
		if tc.want != "" {
			want += "\nTo get it, call this tool again with these arguments changed: " + tc.want
		}
		api := listen(t, answer(200, "application/json", "[]", "Link", "<"+tc.link+`>; rel="next"`))
		connect(t, doc, &openapi.Options{BaseURL: api, Prepare: prepare(addQuery("lang", "en"))}).Tool("op", tc.args).Want(want)
	}
	optional := v31(get("/x", "{name: size, in: query, schema: {anyOf: [{type: integer}, {type: 'null'}]}},"+
		"{name: tag, in: query, schema: {anyOf: [{type: array, items: {type: string}}, {type: 'null'}]}}"))
	connect(t, optional, &openapi.Options{Handler: answer(200, "text/plain", "a", "Link", "<?size=5&tag=a>; rel=next")}).
		Tool("op", `{"tag":["a"]}`).Want("a\nNext page: ?size=5&tag=a\nTo get it, call this tool again with these arguments changed: {\"size\":5}")
	tags := get("/tags/{tag}", "{name: tag, in: path, required: true, schema: {type: string}}")
	connect(t, tags, &openapi.Options{Handler: answer(200, "text/plain", "go", "Link", "</tags/go/page/2>; rel=next")}).
		Tool("op", `{"tag":"go"}`).Want("go\nNext page: /tags/go/page/2")
}

func TestAHandlersPanicFailsOnlyItsCall(t *testing.T) {
	for _, before := range []string{"", "started"} {
		c := connect(t, get("/x", ""), &openapi.Options{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if before != "" {
				fmt.Fprint(w, before)
			}
			panic("broken")
		})})
		c.Tool("op", nil).WantError("internal error")
	}
	connect(t, get("/x", ""), &openapi.Options{Handler: http.HandlerFunc(hangUp)}).Tool("op", nil).WantError("aborted")
}
