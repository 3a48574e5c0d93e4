package openapi_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

func TestAMarkedPathValueKeepsItsSlashes(t *testing.T) {
	marked := func(path, mark string) string { return get(path, "{name: v, in: path, schema: {}, "+mark+"}") }
	fromGoogle := func(doc string) string {
		return strings.Replace(doc, "info: {", "info: {x-origin: [{format: google}], ", 1)
	}
	const args, kept = `{"v":"a/b"}`, "GET /v1/a/b"
	wantCalls(t, nil, []call{
		{"plus", marked("/v1/{+v}", ""), args, kept},
		{"undeclared", get("/v1/{+v}", ""), args, kept},
		{"Swagger", swagger(get("/v1/{+v}:go", "{name: v, in: path, type: string}")), args, kept + ":go"},
		{"greedy", marked("/v1/{v+}", ""), args, kept},
		{"catch-all", marked("/v1/{*v}", ""), args, kept},
		{"pattern", marked("/v1/{v=a/*}", ""), args, kept},
		{"Google's mark", marked("/v1/{v}", "x-reservedExpansion: true"), args, kept},
		{"Google without a mark", fromGoogle(marked("/v1/{v}", "")), args, kept},
		{"Google's version in the server", fromGoogle(get("/{resource}:go", "")), `{"resource":"a/b"}`, "GET /a/b:go"},
		{"Google's name in a collection", fromGoogle(get("/v1/rrsets/{name}/A", "")), `{"name":"0/26"}`, "GET /v1/rrsets/0%2F26/A"},
		{"Google's other values", fromGoogle(marked("/v1/o/{v}", "")), args, "GET /v1/o/a%2Fb"},
		{"Azure", marked("/{v}/c", "x-ms-skip-url-encoding: true"), `{"v":"/a/b"}`, "GET /a/b/c"},
		{"allowReserved", marked("/v1/{v}", "allowReserved: true"), args, kept},
		{"allowReserved in 3.2", in32(marked("/v1/{v}", "allowReserved: true")), `{"v":"a/b:c"}`, "GET /v1/a%2Fb:c"},
		{"allowReserved in the query", marked("/v1?q={v}", "allowReserved: true"), `{"v":"a&b=c"}`, "GET /v1?q=a%26b%3Dc"},
	})
}

func TestSlashesDoNotLeadOutOfThePath(t *testing.T) {
	c := connect(t, get("/v1/{+v}", "{name: v, in: path, allowReserved: true, schema: {}}"), nil)
	for _, v := range []string{"", "/", "..", "a/../b", "a/.", `a\..\b`} {
		c.Tool("op", map[string]string{"v": v}).WantError("path")
	}
	for v, want := range map[string]string{"a/%2e%2e/b": "a/%252e%252e/b", "a/..;/b": "a/..%3B/b", "a/b?c#d": "a/b%3Fc%23d"} {
		c.Tool("op", map[string]string{"v": v}).Want("GET /v1/" + want)
	}
}

func TestSlashesReachNoWithheldOperation(t *testing.T) {
	doc := document(`"/v1/{+name}": {get: {operationId: op}}, "/v1/{+parent}/secrets": {get: {operationId: x1}},
		"/v1/{+name}:export": {get: {operationId: x2}}, "/v1/users/{id}": {get: {operationId: x3}},
		"/v1/{p}/keys": {get: {operationId: x4, parameters: [{name: p, in: path, x-reservedExpansion: true}]}},
		"/{+scope}/assignments": {get: {operationId: scoped}}, "/admin/{+rest}": {get: {operationId: x5}}`)
	c := connect(t, doc, &openapi.Options{Exclude: []string{"x*"}})
	for _, name := range []string{"a/b/secrets", "a/b//Secrets/", "a/b:export", "users/1", "a/b/keys"} {
		c.Tool("op", map[string]string{"name": name}).WantError("another operation")
	}
	for _, name := range []string{"a/b/secrets/1", "users/1/photos/2"} {
		c.Tool("op", map[string]string{"name": name}).Want("GET /v1/" + name)
	}
	c.Tool("scoped", `{"scope":"admin/a"}`).WantError("another operation")
	c.Tool("scoped", `{"scope":"teams/a"}`).Want("GET /teams/a/assignments")
}

func TestPatternsTellPathsApart(t *testing.T) {
	doc := document(`"/v1/{name=shelves/*}": {get: {operationId: op, parameters: [{name: name, in: path}]}},
		"/v1/{name=shelves/*/books/*}": {get: {operationId: x1}}, "/v1/{name=keys/**}": {get: {operationId: x2}}`)
	c := connect(t, doc, &openapi.Options{Exclude: []string{"x*"}})
	c.Tool("op", `{"name":"shelves/1"}`).Want("GET /v1/shelves/1")
	c.Tool("op", `{"name":"shelves/1/books/2"}`).WantError("another operation")
	c.Tool("op", `{"name":"keys/1/2"}`).WantError("another operation")
}

func TestPathsOfOneShapeAreToldApart(t *testing.T) {
	operation := func(name string) string {
		return "'/v1/{+" + name + "}': {delete: {operationId: " + name + ", parameters: [{name: " + name + ", in: path, required: true, schema: {type: string}}]}},"
	}
	doc := document(operation("topic") + operation("subscription") + operation("name"))
	for _, tc := range []struct {
		excluded, tool, value string
		refused               bool
	}{
		{"topic", "subscription", "projects/p/subscriptions/topics", false},
		{"topic", "subscription", "projects/p/topics/t", true},
		{"topic", "name", "projects/p/schemas/s", false},
		{"topic", "name", "projects/p/topics/t", true},
		{"name", "topic", "projects/p/topics/t", false},
		{"name", "topic", "projects/p/schemas/s", true},
	} {
		result := connect(t, doc, &openapi.Options{Exclude: []string{"id:" + tc.excluded}}).Tool(tc.tool, map[string]string{tc.tool: tc.value})
		if tc.refused {
			result.WantError("another operation")
		} else {
			result.Want("DELETE /v1/" + tc.value)
		}
	}
}
