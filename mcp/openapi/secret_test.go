package openapi_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

const (
	secretKey    = "Zq9+x/Secret&7w=Tail42"
	secretScheme = "components: {securitySchemes: {k: {type: apiKey, in: query, name: zugang}}}"
)

func prepare(change func(*http.Request)) func(*http.Request) error {
	return func(r *http.Request) error {
		change(r)
		return nil
	}
}

func addQuery(name, value string) func(*http.Request) {
	return func(r *http.Request) { r.URL.RawQuery += "&" + name + "=" + url.QueryEscape(value) }
}

// wholeResult returns all that a call gives its caller, with any bytes decoded.
func wholeResult(t *testing.T, doc string, opts *openapi.Options) string {
	t.Helper()
	result := connect(t, doc, opts).Tool("op", nil)
	if result.Err != nil {
		return result.Err.Error()
	}
	var all strings.Builder
	for _, c := range result.OK().Content {
		if all.WriteString(c.Text); c.Resource != nil {
			all.Write(c.Resource.Blob)
		}
	}
	return all.String()
}

func TestEchoedCredentialsAreRedacted(t *testing.T) {
	inJSON, _ := json.Marshal("/x?page=2&k=" + secretKey)
	escaped := url.QueryEscape(secretKey)
	echoes := map[string]http.HandlerFunc{
		"next link":     answer(200, "application/json", `{"next":"/x?page=2&api_key=`+escaped+`"}`),
		"Go's JSON":     answer(200, "application/json", string(inJSON)),
		"PHP's JSON":    answer(200, "application/json", `"`+strings.ReplaceAll(secretKey, "/", `\/`)+`"`),
		"escaped twice": answer(200, "text/plain", "back="+url.QueryEscape("k="+strings.ReplaceAll(escaped, "%2B", "%2b"))),
		"error":         answer(403, "text/plain", "key "+secretKey+" is not valid"),
		"page":          answer(500, "text/html", html.EscapeString(secretKey)),
		"header":        answer(200, "text/plain", "", "X-Next-Cursor", "k:"+secretKey),
		"redirect":      answer(302, "", "", "Location", "http://127.0.0.1:1/#"+escaped),
		"bad redirect":  answer(302, "", "", "Location", "http://127.0.0.1:x/"+escaped),
		"bytes":         answer(200, "application/msgpack", "\x81\x00"+secretKey),
		"at the cut":    answer(200, "text/plain", strings.Repeat(".", 985)+secretKey),
		"past the cut":  answer(200, "application/json", `{"a":"`+strings.Repeat(".", 5000)+`","next":"`+secretKey+`"}`),
		"repeated":      answer(200, "text/plain", "..."+strings.Repeat(strings.Repeat(secretKey, 10), 99)),
	}
	doc := get("/x", "{name: zugang, in: query, schema: {type: string}}, {name: Cookie, in: header}", secretScheme)
	for name, handler := range echoes {
		base := listen(t, handler)
		for route, opts := range map[string]openapi.Options{
			"query":        {Prepare: prepare(addQuery("api_key", secretKey))},
			"unknown name": {Prepare: prepare(addQuery("code", secretKey))},
			"header":       {Prepare: prepare(func(r *http.Request) { r.Header.Set("X-Shop-Token", secretKey) })},
			"basic":        {Prepare: prepare(func(r *http.Request) { r.SetBasicAuth("ada", secretKey) })},
			"key as user":  {Prepare: prepare(func(r *http.Request) { r.SetBasicAuth(secretKey, "api_token") })},
			"cookie":       {Prepare: prepare(func(r *http.Request) { r.Header.Set("Cookie", "sid="+secretKey) })},
			"transport":    {Client: withHeader("Authorization", "Bearer "+secretKey)},
			"base URL":     {BaseURL: base + "/?key=" + escaped},
			"fixed cookie": {Edit: func(op *openapi.Operation) { op.Fix("Cookie", "a=b; sid="+secretKey) }},
			"Fix":          {Edit: func(op *openapi.Operation) { op.Fix("zugang", secretKey) }},
		} {
			if opts.MaxResponseBytes = 1000; opts.BaseURL == "" {
				opts.BaseURL = base
			}
			got := wholeResult(t, doc, &opts)
			if strings.Contains(got, "Zq9") || !strings.Contains(got, "[redacted]") && !strings.Contains(got, "***") {
				t.Errorf("%s, by %s: got %.200q … %q", name, route, got, got[max(0, len(got)-120):])
			}
		}
	}
}

func TestRedactionChangesNothingElse(t *testing.T) {
	const tenant = "7f9c24e8-3b12-4fef-91e0-56a1c2d3e4f5"
	body := `{"tenant":"` + tenant + `","version":"2024-01-01","region":"eu-west-1","project":"PLATFORM","type":"application/json",` +
		`"at":"2024-01-01T00:00:00Z","url":"https://store2024.example.com/always","zone":"023e105f4ecef8ad9ca31a8372d0c353",` +
		`"ratio":1.123456,"id":91234567,"n":1,"self":"/x?api-version=2024-01-01&v=2&key=%s&pin=%s"}`
	opts := &openapi.Options{
		Handler: answer(200, "application/json", fmt.Sprintf(body, "1", "123456")),
		Edit:    func(op *openapi.Operation) { op.Fix("projectKey", "PLATFORM") },
		Prepare: prepare(func(r *http.Request) {
			r.URL.RawQuery += "&api-version=2024-01-01&v=2&key=1&token=123456&since=2024-01-01T00:00:00Z&tenantId=" + tenant
			r.URL.Path = "/zones/023e105f4ecef8ad9ca31a8372d0c353/v1/" + tenant + r.URL.Path
			r.Header.Set("X-Shop", "store2024.example.com")
			r.Header.Set("X-Project-Key", "PLATFORM")
			r.Header.Set("X-Cache-Bypass", "always")
			r.Header.Set("X-Tenant-Id", tenant)
			r.Header.Set("Idempotency-Key", tenant)
			r.Header.Set("X-Region", "eu-west-1")
			r.Header.Set("Accept", "application/json")
		}),
	}
	connect(t, get("/x", "{name: projectKey, in: query, schema: {type: string}}"), opts).Tool("op", nil).Want(fmt.Sprintf(body, "[redacted]", "[redacted]"))
}

func TestEchoedAuthorizationIsRedacted(t *testing.T) {
	basic := &openapi.Options{Prepare: prepare(func(r *http.Request) { r.SetBasicAuth("ada", "pw") })}
	connect(t, get("/x", ""), basic).Tool("op", nil).Want("GET /x Authorization=Basic [redacted]")
	inURL := &openapi.Options{BaseURL: listen(t, http.HandlerFunc(echo)) + "/", Prepare: prepare(func(r *http.Request) { r.URL.User = url.UserPassword("ada", "pw") })}
	if got := wholeResult(t, get("/x", ""), inURL); strings.Contains(got, base64.StdEncoding.EncodeToString([]byte("ada:pw"))) {
		t.Error(got)
	}
}

func TestCredentialsAreFoundWhereverTheyAreSent(t *testing.T) {
	const key = "Zq9xSecret7wTail42abc"
	header := func(name, value string) openapi.Options {
		return openapi.Options{Prepare: prepare(func(r *http.Request) { r.Header.Set(name, value) })}
	}
	fix := func(name string, value any) openapi.Options {
		return openapi.Options{Edit: func(op *openapi.Operation) { op.Fix(name, value) }}
	}
	doc := document("/x: {post: {operationId: op, parameters: [{name: code, in: query}], requestBody: {required: true, content: " +
		"{application/json: {schema: {type: object, properties: {login: {type: object}}}}}}}}")
	for name, opts := range map[string]openapi.Options{
		"body": {Prepare: prepare(func(r *http.Request) {
			r.Body, r.ContentLength = io.NopCloser(strings.NewReader(`{"api_key":"`+key+`"}`)), -1
		})},
		"base path":      {BaseURL: "/bot123456:" + key},
		"added path":     {Prepare: prepare(func(r *http.Request) { r.URL.Path = "/" + key + r.URL.Path })},
		"fixed code":     fix("code", key),
		"fixed object":   fix("login", map[string]string{"api_key": key}),
		"user and key":   header("Authorization", "ApiKey ada:"+key),
		"parameters":     header("Authorization", `Token token="`+key+`", email="a@b.test"`),
		"escaped cookie": header("Cookie", "connect.sid=s%3A"+key),
	} {
		opts.Handler = answer(200, "text/plain", "bad key "+key)
		if got := wholeResult(t, doc, &opts); got != "bad key [redacted]" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestKeysOfOddShapesAreRedacted(t *testing.T) {
	for key, tc := range map[string]struct{ body, want string }{
		"123456789": {`{"key":123456789,"m":"key:123456789","n":0.123456789}`, `{"key":"[redacted]","m":"key:[redacted]","n":0.123456789}`},
		"SEC;RET99": {`"SEC;RET99"`, `"[redacted]"`},
		"SEC%RET99": {`"SEC%RET99"`, `"[redacted]"`},
		"SEC+RET99": {`"SEC+RET99"`, `"[redacted]"`},
	} {
		opts := &openapi.Options{Handler: answer(200, "application/json", tc.body), Prepare: prepare(func(r *http.Request) { r.URL.RawQuery = "api_key=" + key })}
		connect(t, get("/x", ""), opts).Tool("op", nil).Want(tc.want)
	}
}
