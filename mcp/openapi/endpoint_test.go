package openapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

func v32(doc string) string { return strings.Replace(doc, "3.0.3", "3.2.0", 1) }

func TestAdditionalOperations(t *testing.T) {
	doc := v32(document(`'/x/{id}': {summary: One item, parameters: [{name: id, in: path, schema: {type: integer}}], query: {operationId: find},
  additionalOperations: {COPY: {operationId: copy}, Purge: {}, get: {operationId: lower}}}`))
	c := connect(t, doc, nil)
	for name, method := range map[string]string{"find": "QUERY", "copy": "COPY", "purge_x_id": "Purge", "lower": "get"} {
		c.Tool(name, `{"id":1}`).Want(method + " /x/1")
	}
	if api, err := openapi.Load([]byte(doc), &openapi.Options{Handler: http.NotFoundHandler()}); err != nil || names(api) != "find" {
		t.Errorf("without Write: %v, %v", api, err)
	}
	api := load(t, doc, &openapi.Options{Include: []string{"COPY /x/*"}})
	if info := api.Tools[0].Info(); names(api) != "copy" || *info.Annotations.ReadOnlyHint || info.Description != "One item" {
		t.Errorf("got %s: %+v", names(api), info)
	}
}

func TestMethodsThatAreNotServed(t *testing.T) {
	for item, want := range map[string]string{
		"trace: {}":                                "credentials",
		"additionalOperations: {Trace: {}}":        "credentials",
		"additionalOperations: {CONNECT: {}}":      "tunnel",
		"connect: {}":                              "tunnel",
		"additionalOperations: {'A B': {}}":        "name of a method",
		"additionalOperations: {COPY: 5}":          "must be an object",
		"additionalOperations: [COPY]":             "must be an object",
		"get: {}, additionalOperations: {GET: {}}": "defined twice",
		"copy: {responses: {}}":                    "additionalOperations",
	} {
		wantSkip(t, load(t, v32(document("/x: {"+item+"}")), nil), "/x", want)
	}
}

func TestRelativeServers(t *testing.T) {
	where := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.RequestURI) })
	files := folderOf(map[string]string{"paths/x.yaml": "{servers: [{url: v3}], get: {operationId: op}}"})
	root := func(url string) string {
		return v32(get("/x", "", "$self: https://ids.test/a/b", "servers: [{url: '"+url+"'}]"))
	}
	for doc, want := range map[string]string{
		root("v2"): "/shop/v2/x", root("./v2/"): "/shop/v2/x", root("../v2"): "/v2/x", root("."): "/shop/x",
		root("/v2"): "/v2/x", root(""): "/x", root("//docs.test/v2"): "/v2/x", root("v2//a"): "/shop/v2//a/x", get("/x", ""): "/x",
		document("/x: {servers: [{url: item}], get: {operationId: op}}"):                                  "/shop/item/x",
		document("/x: {get: {operationId: op, servers: [{url: '{v}', variables: {v: {default: own}}}]}}"): "/shop/own/x",
		document("/x: {$ref: '#/x-item', servers: [{url: beside}]}", "x-item: {get: {operationId: op}}"):  "/shop/beside/x",
		document("/x: {$ref: paths/x.yaml}"):                                                              "/shop/paths/v3/x",
	} {
		for base, host := range map[string]string{"": "docs.test", "http://api.test": "api.test"} {
			opts := &openapi.Options{Handler: where, BaseURL: base, DocumentURL: "https://docs.test/shop/openapi.json?k=1", Files: files}
			connect(t, doc, opts).Tool("op", nil).Want(host + want)
		}
	}
	connect(t, root("v2"), &openapi.Options{Handler: where, BaseURL: "http://api.test?k=1"}).Tool("op", nil).Want("api.test/v2/x?k=1")
}
