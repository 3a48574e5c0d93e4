package openapi_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/transport"
)

// answer returns a handler with one response. headers are names and values in turn.
func answer(status int, contentType, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Add(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func listen(t *testing.T, handler http.Handler) string {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return web.URL
}

func TestResults(t *testing.T) {
	const js = "application/json"
	doc := get("/x", "{name: page, in: query, schema: {type: integer}}")
	endless := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			_, _ = io.WriteString(w, "0123456789")
		}
	})
	for name, tc := range map[string]struct {
		handler http.Handler
		want    string
	}{
		"JSON":          {answer(200, js, `{"n": 9007199254740993}`), `{"n":9007199254740993}`},
		"no content":    {answer(204, "", ""), "HTTP 204 No Content"},
		"Latin-1":       {answer(200, "text/plain; charset=iso-8859-1", "caf\xe9"), "café"},
		"created":       {answer(201, js, "{}", "Location", "/x/1", "Set-Cookie", "s=1"), "{}\nLocation: /x/1"},
		"error":         {answer(429, js, `{"m":"slow"}`, "Retry-After", "3"), "!HTTP 429 Too Many Requests\nRetry-After: 3\n{\"m\":\"slow\"}"},
		"accepted":      {answer(202, "", "", "Operation-Location", "/jobs/1"), "HTTP 202 Accepted\nOperation-Location: /jobs/1"},
		"untyped text":  {answer(200, "binary/octet-stream", "a,b"), "a,b"},
		"long error":    {answer(500, "text/html", strings.Repeat("e", 9000)), "!\n" + strings.Repeat("e", 30) + "\nThe body was cut"},
		"endless":       {endless, strings.Repeat("0123456789", 3) + "\nThe response is incomplete: it was cut at 30 bytes. Ask for less."},
		"large picture": {answer(200, "image/png", strings.Repeat("\x00", 31)), "!over the limit of 30 bytes"},
		"next page": {
			answer(200, js, "[]", "Link", `</x?page=1>; rel="prev", </x?page=3&access_token=secret>; rel="next"`),
			"[]\nNext page: /x?page=3\nTo get it, call this tool again with these arguments changed: {\"page\":3}",
		},
		"next page far past the cut": {
			answer(200, js, `{"items":[`+strings.Repeat("1,", 200)+`1],"next_cursor":"c2"}`),
			`{"items":[` + strings.Repeat("1,", 10) + "\nIn the whole response, /next_cursor is: c2\nThe response is incomplete: it was cut at 30 bytes. Ask for less.",
		},
		"next page past the cut": {
			answer(200, js, `{"items":["`+strings.Repeat("é", 40)+`"],"next_cursor":"c2"}`),
			`{"items":["` + strings.Repeat("é", 9) + "\nIn the whole response, /next_cursor is: c2\nThe response is incomplete: it was cut at 30 bytes. Ask for less.",
		},
	} {
		wantCalls(t, &openapi.Options{Handler: tc.handler, MaxResponseBytes: 30}, []call{{name + " in process", doc, "{}", tc.want}})
		wantCalls(t, &openapi.Options{BaseURL: listen(t, tc.handler), MaxResponseBytes: 30}, []call{{name + " over HTTP", doc, "{}", tc.want}})
	}
}

func TestHintAtTheBasePath(t *testing.T) {
	const hint = `The OpenAPI document puts /api before each path. If the API is served without it, give this server a base URL whose path is "/".`
	doc := get("/{id}", "{name: id, in: path, required: true, schema: {type: string}}", "servers: [{url: 'https://api.test/api/'}]")
	wantFailure := func(c *mcptest.Client, want string) {
		t.Helper()
		if result := c.Tool("op", `{"id":"none"}`); result.Err == nil || !strings.HasSuffix(result.Err.Error(), want) {
			t.Errorf("got %v, want an error that ends in %q", result.Err, want)
		}
	}
	missing := answer(404, "text/plain", "missing")
	wantFailure(connect(t, doc, &openapi.Options{Handler: missing}), hint)
	wantFailure(connect(t, doc, &openapi.Options{Handler: answer(400, "text/plain", "no such operation")}), hint)
	wantFailure(connect(t, doc, &openapi.Options{BaseURL: listen(t, missing)}), hint)
	wantFailure(connect(t, doc, &openapi.Options{Handler: missing, BaseURL: "/v2"}), "missing")
	wantFailure(connect(t, doc, &openapi.Options{Handler: answer(500, "text/plain", "broken")}), "broken")

	mux := http.NewServeMux()
	mux.Handle("/", missing)
	mux.HandleFunc("/api/one", echo)
	c := connect(t, doc, &openapi.Options{Handler: mux})
	c.Tool("op", `{"id":"one"}`).Want("GET /api/one")
	wantFailure(c, "missing")
}

func TestCutResponseOfAWrite(t *testing.T) {
	opts := &openapi.Options{Handler: answer(201, "text/plain", "created"), MaxResponseBytes: 3}
	connect(t, post("text/plain", "{}"), opts).Tool("op", nil).
		Want("cre\nThe response is incomplete: it was cut at 3 bytes. The call itself succeeded, with HTTP 201 Created.")
}

func TestConcurrentCallsReuseConnections(t *testing.T) {
	const callers = 10
	var arrived sync.WaitGroup
	var addresses sync.Map
	c := connect(t, get("/x", ""), &openapi.Options{BaseURL: listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		addresses.Store(r.RemoteAddr, true)
		arrived.Done()
		arrived.Wait()
	}))})
	for range 3 {
		arrived.Add(callers)
		var calls sync.WaitGroup
		for range callers {
			calls.Go(func() { c.Tool("op", nil).Want("HTTP 200 OK") })
		}
		calls.Wait()
	}
	connections := 0
	for range addresses.Range {
		connections++
	}
	if connections != callers {
		t.Errorf("%d callers made %d connections", callers, connections)
	}
}

func TestHandlerIsToldOfAClosedResponse(t *testing.T) {
	stream := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		closed := w.(http.CloseNotifier).CloseNotify() //nolint:staticcheck // Gin's Stream does this.
		fmt.Fprint(w, strings.Repeat("x", 100))
		<-closed
	})
	connect(t, get("/x", ""), &openapi.Options{Handler: stream, MaxResponseBytes: 3}).Tool("op", nil).
		Want("xxx\nThe response is incomplete: it was cut at 3 bytes. Ask for less.")
}

func TestBinaryResults(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\n\x00"
	for _, tc := range []struct{ media, body, want string }{
		{"image/png", png, `"type":"image"`},
		{"application/octet-stream", png, `"mimeType":"image/png"`},
		{"image/png", "\xff\xd8\xff\xe0", `"mimeType":"image/jpeg"`},
		{"image/jpg", "\xff\xd8\xff\xe0", `"mimeType":"image/jpeg"`},
		{"audio/mpeg", "\xff\xfb\x00", `"type":"audio"`},
		{"application/octet-stream", "BM\x00\x01", `"mimeType":"application/octet-stream"`},
		{"application/pdf; charset=iso-8859-1", "%PDF-1", `"blob":"JVBERi0x"`},
		{"application/zip", "PK\x03\x04", `"blob":"UEsDBA=="`},
	} {
		result := connect(t, get("/x", ""), &openapi.Options{Handler: answer(200, tc.media, tc.body)}).Tool("op", nil).OK()
		if got, _ := json.Marshal(result.Content); !strings.Contains(string(got), tc.want) {
			t.Errorf("%s: got %s, want %s in it", tc.media, got, tc.want)
		}
	}
}

func TestTrimming(t *testing.T) {
	body := answer(200, "application/json", `{"items":[{"id":1,"user":{"login":"a","mail":"m"},"x":1}],"next":"n","next_of_kin":{"phone":"p"},"nextSalary":1}`)
	keep := func(op *openapi.Operation) { op.Keep = []string{"items.id", "items.user.login"} }
	connect(t, get("/x", ""), &openapi.Options{Handler: body, Edit: keep}).Tool("op", nil).
		Want(`{"items":[{"id":1,"user":{"login":"a"}}]}` + "\nIn the whole response, /next is: n")
	connect(t, get("/x", ""), &openapi.Options{Handler: answer(200, "text/html", "private"), Edit: keep}).Tool("op", nil).WantError("not valid JSON")
	connect(t, get("/x", ""), &openapi.Options{Edit: func(op *openapi.Operation) {
		op.Trim = func(body []byte) ([]byte, error) { return body[:3], nil }
	}}).Tool("op", nil).Want("GET")
}

func TestOutputSchemas(t *testing.T) {
	const schema = "schema: {type: array, items: {required: [n, secret], properties: {n: {type: integer}, secret: {writeOnly: true}}}}"
	good, broken := answer(200, "application/json", `[{"n":1}]`), answer(200, "application/json", `[{"n":null}]`)
	for _, doc := range []string{
		document("/x: {get: {operationId: op, responses: {200: {content: {application/json: {" + schema + "}}}}}}"),
		swagger(document("/x: {get: {operationId: op, responses: {200: {$ref: '#/responses/R'}}}}", "responses: {R: {"+schema+"}}")),
	} {
		connect(t, doc, &openapi.Options{Handler: broken}).Tool("op", nil).Want(`[{"n":null}]`)
		connect(t, doc, &openapi.Options{Handler: broken, OutputSchemas: true}).Tool("op", nil).WantError()
		mcptest.Run(t, func() *mcp.Server { return newServer(t, doc, &openapi.Options{Handler: good, OutputSchemas: true}) }, func(t *testing.T, c *mcptest.Client) {
			var got []struct{ N int }
			if c.Tool("op", nil).Decode(&got); len(got) != 1 || got[0].N != 1 {
				t.Errorf("got %v", got)
			}
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// withHeader returns a client that adds a header to every request, as an OAuth client does.
func withHeader(name, value string) *http.Client {
	return &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		r = r.Clone(r.Context())
		r.Header.Set(name, value)
		return http.DefaultTransport.RoundTrip(r)
	})}
}

func TestRedirects(t *testing.T) {
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other origin got a request") }))
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other+"/file", http.StatusFound))
	mux.Handle("/near", http.RedirectHandler("/echo", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/echo", echo)
	wantCalls(t, &openapi.Options{BaseURL: listen(t, mux), Client: withHeader("X-Key", "k")}, []call{
		{"same origin", get("/near", ""), "{}", "GET /echo X-Key=k"},
		{"other origin", get("/away", ""), "{}", "HTTP 302 Found\nLocation: " + other + "/file\nThe redirect was not followed."},
		{"a write does not become a GET", document("/near: {post: {operationId: op}}"), "{}", "!not followed"},
		{"loop", get("/loop", ""), "{}", "!10 redirects"},
	})
}

func TestCredentialsComeFromTheAuthor(t *testing.T) {
	api := listen(t, http.HandlerFunc(echo))
	for want, opts := range map[string]*openapi.Options{
		"GET /x": {BaseURL: api},
		"GET /x X-Key=given": {Prepare: func(r *http.Request) error {
			r.Header.Set("X-Key", "given")
			return nil
		}},
		"GET /x X-Key=own": {BaseURL: api, ClientFor: func(context.Context) (*http.Client, error) { return withHeader("X-Key", "own"), nil }},
	} {
		endpoint := listen(t, transport.NewHTTPHandler(newServer(t, get("/x", ""), opts), nil))
		if got := callOverHTTP(t, endpoint, withHeader("Authorization", "Bearer of-the-caller")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFailureHidesTheURL(t *testing.T) {
	base := listen(t, http.HandlerFunc(hangUp))
	result := connect(t, get("/x", ""), &openapi.Options{BaseURL: base + "/?key=secret"}).Tool("op", nil)
	if result.WantError("the request to the API failed"); strings.Contains(result.Err.Error(), "secret") {
		t.Error(result.Err)
	}
}

func TestHandlerHasTheCallersContext(t *testing.T) {
	whoami := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, mcp.CallerFrom(r.Context()).Subject) })
	connect(t, get("/x", ""), &openapi.Options{Handler: whoami}).As(&mcp.Caller{Subject: "ada"}).Tool("op", nil).Want("ada")
}

func callOverHTTP(t *testing.T, endpoint string, web *http.Client) string {
	t.Helper()
	c, err := client.Connect(t.Context(), client.HTTP{URL: endpoint, Client: web}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	result, err := c.CallTool(t.Context(), "op", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result.Content[0].Text
}
