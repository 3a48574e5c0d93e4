package openapi_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/openapi"
)

func setKey(r *http.Request) error {
	r.Header.Set("X-Key", "k")
	return nil
}

func TestCredentialsGoOnlyToNamedOrigins(t *testing.T) {
	main, other := listen(t, http.HandlerFunc(echo)), listen(t, http.HandlerFunc(echo))
	const key = "parameters: [{name: api_key, in: query, schema: {type: string}}, {name: owner, in: query, schema: {type: string}}, {name: X-Access, in: header}]"
	doc := document(fmt.Sprintf(`/a: {get: {operationId: root, %[1]s}}, /b: {get: {operationId: operation, %[1]s, servers: [{url: '%[2]s'}]}},
		/c: {servers: [{url: '%[2]s'}], get: {operationId: path, %[1]s}}`, key, other), "servers: [{url: '"+main+"'}]")
	fix := func(name string) func(*openapi.Operation) { return func(op *openapi.Operation) { op.Fix(name, "v") } }
	clientFor := func(context.Context) (*http.Client, error) { return withHeader("X-Key", "k"), nil }
	for name, tc := range map[string]struct {
		opts openapi.Options
		want string
	}{
		"no credentials":          {openapi.Options{Edit: fix("owner")}, "root operation path"},
		"Prepare":                 {openapi.Options{Prepare: setKey}, "root"},
		"Client":                  {openapi.Options{Client: withHeader("X-Key", "k")}, "root"},
		"ClientFor":               {openapi.Options{ClientFor: clientFor}, "root"},
		"Fix":                     {openapi.Options{Edit: fix("api_key")}, "root"},
		"Fix of a header":         {openapi.Options{Edit: fix("X-Access")}, "root"},
		"trusted":                 {openapi.Options{Prepare: setKey, TrustedOrigins: []string{other + "/"}}, "root operation path"},
		"BaseURL":                 {openapi.Options{Prepare: setKey, BaseURL: main, DocumentURL: other}, "root operation path"},
		"fetched from the others": {openapi.Options{Prepare: setKey, DocumentURL: other + "/api.yaml"}, "operation path"},
	} {
		api, err := openapi.Load([]byte(doc), &tc.opts)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if got := names(api); got != tc.want || len(api.Tools)+len(api.Skipped) != 3 {
			t.Errorf("%s: served %q and skipped %v, want %q", name, got, api.Skipped, tc.want)
		}
	}

	_, err := openapi.Load([]byte(doc), &openapi.Options{Prepare: setKey, DocumentURL: "http://127.0.0.1:1/api.yaml"})
	if wantError(t, err, main, "trusted origin"); !errors.Is(err, openapi.ErrNoBaseURL) {
		t.Errorf("got %v, want ErrNoBaseURL", err)
	}
	for _, bad := range []string{"example.com", "https://example.com/v1", "https://*.example.com"} {
		_, err = openapi.Load([]byte(doc), &openapi.Options{TrustedOrigins: []string{bad}})
		wantError(t, err, bad)
	}

	srv := mcp.NewServer("test", "1", nil)
	if _, err := openapi.Install(srv, []byte(doc), &openapi.Options{Prepare: setKey, TrustedOrigins: []string{other}}); err != nil {
		t.Fatal(err)
	}
	mcptest.Connect(t, srv, nil).Tool("path", nil).Want("GET /c X-Key=k")
}
