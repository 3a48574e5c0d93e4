package openapi_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
)

var pets = document(`
  /pets: {get: {operationId: listPets, tags: [pets], summary: List pets, description: All of them.}, post: {operationId: addPet, tags: [pets]}},
  '/pets/{id}': {get: {operationId: pets/get}, delete: {operationId: dropPet, tags: [pets]}, patch: {operationId: editPet}},
  /shop: {get: {tags: [shop]}}`)

func TestChoosing(t *testing.T) {
	for want, opts := range map[string]openapi.Options{
		"listPets pets_get get_shop":                        {},
		"listPets addPet pets_get dropPet editPet get_shop": {Write: true},
		"listPets":                  {Include: []string{"tag:pets"}},
		"pets_get get_shop":         {Include: []string{"pets/get", "/shop"}},
		"pets_get editPet":          {Write: true, Include: []string{"/pets/*"}, Exclude: []string{"DELETE"}},
		"addPet":                    {Write: true, Include: []string{"POST tag:pets"}},
		"addPet dropPet editPet":    {Write: true, Include: []string{"id:*Pet"}},
		"! matches no operation":    {Exclude: []string{"dropPets"}},
		"!writing is not turned on": {Include: []string{"addPet"}},
	} {
		opts.Handler = http.NotFoundHandler()
		api, err := openapi.Load([]byte(pets), &opts)
		if part, fails := strings.CutPrefix(want, "!"); fails {
			wantError(t, err, part)
		} else if err != nil || names(api) != want {
			t.Errorf("got %v, %v; want %s", api, err, want)
		}
	}
}

func TestDescriptionsAndAnnotations(t *testing.T) {
	tools := load(t, pets, nil).Tools
	if info := tools[0].Info(); info.Title != "List pets" || info.Description != "List pets\n\nAll of them." || !slices.Equal(info.Tags, []string{"pets"}) {
		t.Errorf("got %+v", info)
	}
	for i, want := range []string{"true false true", "false unset false", "true false true", "false true true", "false true false"} {
		hints, destructive := tools[i].Info().Annotations, "unset"
		if hints.DestructiveHint != nil {
			destructive = fmt.Sprint(*hints.DestructiveHint)
		}
		if got := fmt.Sprintf("%t %s %t", *hints.ReadOnlyHint, destructive, *hints.IdempotentHint); got != want {
			t.Errorf("%s: read-only, destructive, idempotent = %s, want %s", tools[i].Info().Name, got, want)
		}
	}
}

func TestNamesAreUniqueAndStable(t *testing.T) {
	long := strings.Repeat("x", 70)
	var paths []string
	for i, id := range []string{"a_b", "a.b", "a b", "same", "same", long + "1", long + "2", "é"} {
		paths = append(paths, fmt.Sprintf("/%d: {get: {operationId: %q}}", i, id))
	}
	doc := document(strings.Join(paths, ", "))
	connect(t, doc, nil).WantPortable()
	first := strings.Fields(names(load(t, doc, nil)))
	slices.Reverse(paths)
	second := strings.Fields(names(load(t, document(strings.Join(paths, ", ")), nil)))
	slices.Reverse(second)
	if first[0] != "a_b" || first[7] != "_" || !slices.Equal(first, second) {
		t.Errorf("got %q, and in the other order %q", first, second)
	}
	if alone := names(load(t, doc, &openapi.Options{Include: []string{"/4"}})); alone != first[4] {
		t.Errorf("chosen alone it is %s, not %s", alone, first[4])
	}
}

func TestEdit(t *testing.T) {
	doc := document("'/{org}/x': {post: {operationId: make, parameters: [{name: q, in: query}, {name: debug, in: query}], " +
		"requestBody: {content: {application/json: {schema: {additionalProperties: true, properties: {role: {}}}}}}}}")
	c := connect(t, doc, &openapi.Options{Edit: func(op *openapi.Operation) {
		op.Tool.Name, op.Tool.Scopes = "op", []string{"write"}
		op.Rename("q", "query")
		op.Describe("query", "What to find.")
		op.Hide("debug")
		op.Fix("role", "user")
		op.FixFunc("org", func(ctx context.Context) (any, error) { return mcp.CallerFrom(ctx).Subject, nil })
	}})
	c.As(&mcp.Caller{Subject: "eve"}).Tool("op", nil).WantError()
	c = c.As(&mcp.Caller{Subject: "ada", Scopes: []string{"write"}})
	c.Tool("op", `{"query":"a"}`).Want(`POST /ada/x?q=a application/json {"role":"user"}`)
	for _, name := range []string{"org", "debug", "role", "Role"} {
		c.Tool("op", map[string]string{name: "x"}).WantError(name)
	}
	c.Tool("op", `{"query":{"debug":1}}`).WantError("debug")

	for want, edit := range map[string]func(*openapi.Operation){
		`no argument "nope"`:   func(op *openapi.Operation) { op.Hide("nope") },
		"fixed but not hidden": func(op *openapi.Operation) { op.Hide("org") },
		"already has":          func(op *openapi.Operation) { op.Rename("q", "debug") },
		"cannot name":          func(op *openapi.Operation) { op.Rename("q", "a b") },
	} {
		_, err := openapi.Load([]byte(doc), withDefaults(&openapi.Options{Edit: edit}))
		wantError(t, err, "operation make", want)
	}
}

func TestOneBadOperationCostsNoOther(t *testing.T) {
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer remote.Close()
	file := filepath.Join(t.TempDir(), "s.yaml")
	if err := os.WriteFile(file, []byte("S: {type: string}"), 0o600); err != nil {
		t.Fatal(err)
	}
	schema := func(ref string) string {
		return "{parameters: [{name: a, in: query, schema: {properties: {b: {$ref: '" + ref + "'}}}}]}"
	}
	for _, tc := range []struct{ operation, cause string }{
		{schema(remote.URL + "/s.json#/S"), "not fetched"},
		{schema(filepath.ToSlash(file) + "#/S"), "not fetched"},
		{schema("other.yaml#/components/schemas/S"), "not fetched"},
		{schema("#/components/schemas/Gone"), "#/components/schemas/Gone"},
		{"{parameters: [{$ref: '" + remote.URL + "/p.json'}]}", "not fetched"},
		{"{parameters: [{$ref: '#/components/parameters/Gone'}]}", "#/components/parameters/Gone"},
		{"{parameters: [{$ref: '#/components/parameters/Loop'}]}", "#/components/parameters/Loop"},
		{"{requestBody: {$ref: '#/components/requestBodies/Gone'}}", "#/components/requestBodies/Gone"},
		{"{parameters: [{name: a, in: nowhere}]}", "nowhere"},
		{"{parameters: [{name: a, in: query, style: matrix}]}", "matrix"},
		{"{parameters: [{name: 'a b', in: header}]}", "name of a header"},
		{"5", "must be an object"},
	} {
		api := load(t, document("/a: {get: {operationId: a}},\n  /bad: {put: "+tc.operation+", get: {operationId: b}}",
			"components: {schemas: {S: {}}, parameters: {Loop: {$ref: '#/components/parameters/Loop'}}}"), nil)
		if names(api) != "a b" || len(api.Skipped) != 1 {
			t.Errorf("%s: got %q, skipped %v", tc.operation, names(api), api.Skipped)
			continue
		}
		wantError(t, errors.New(api.Skipped[0].String()), "put_bad (PUT /bad)", "line ", tc.cause)
	}
	// A call does not need the description of a response.
	connect(t, document("/x: {get: {operationId: op, responses: {200: {$ref: '#/gone'}}}}"), nil).Tool("op", nil).Want("GET /x")
}

func TestFilesThatAreNoDocument(t *testing.T) {
	for source, want := range map[string]string{
		"":                                     "empty",
		"<!doctype html><p>Sign in":            "HTML",
		"hello":                                `no "openapi" or "swagger"`,
		`{"name":"package"}`:                   `no "openapi" or "swagger"`,
		"[1]":                                  `no "openapi" or "swagger"`,
		"{\n\"openapi\": \"3.0.0\",\n\"a\" 1}": "line 3",
		"{\n\"openapi\": \"3.0.0\",\n\"a\": {": "line 3",
		"openapi: 3.0.0\ninfo:\n\ttitle: x":    "line 3",
		"info: {}\nopenapi: 4.0.0":             `line 2: "openapi" is "4.0.0"`,
		"openapi: 3.0.0\nx-a: caf\xe9 noir":    "line 2 is not UTF-8",
		"{\n\n\"openapi\": \"caf\xe9\"}":       "line 3 is not UTF-8",
		"swagger: '1.2'":                       `"swagger" is "1.2"`,
		"openapi: 3.0.0\npaths: [a]":           `line 2: "paths" must be an object`,
	} {
		_, err := openapi.Load([]byte(source), nil)
		wantError(t, err, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const asJSON = "{\n\t\"openapi\": \"3.1.0\",\n\t\"paths\": {\"\\/x\": {\"get\": {\"operationId\": \"op\", \"summary\": \"\\ud83d\\ude00\"}}}\n}\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asJSON)
	if err != nil {
		t.Fatal(err)
	}
	for _, doc := range []string{
		asJSON, "\uFEFF" + asJSON, wide, strings.ReplaceAll(get("/x", ""), "\n", "\r\n"), "# Pets\n---\n" + get("/x", ""),
		"swagger: 2.0\npaths: {/x: {get: {operationId: op}}}",
		"openapi: 3.0\nx-base: &base {operationId: op}\npaths: {/x: {get: {<<: *base, summary: s}}}",
		"openapi: 3.1.0\npaths: {/x: {$ref: '#/components/pathItems/X'}}\ncomponents: {pathItems: {X: {get: {operationId: op}}}}",
	} {
		connect(t, doc, nil).Tool("op", nil).Want("GET /x")
	}
}

// Whatever Load makes of a file, a server accepts.
func FuzzLoad(f *testing.F) {
	bomb := "openapi: 3.0.0\nx-0: &a0 {type: string}\n"
	for i := range 40 {
		bomb += fmt.Sprintf("x-%d: &a%[1]d {properties: {a: *a%d, b: *a%[2]d}}\n", i+1, i)
	}
	for _, seed := range []string{
		pets, swagger(get("/{a}", "{name: a, in: path, type: array, items: {type: integer, enum: [1]}}, {name: b, in: body, schema: {}}")),
		post("multipart/form-data", "{allOf: [{$ref: '#/components/schemas/A'}], oneOf: [{required: [b]}]}",
			"components: {schemas: {A: {properties: {a: {$ref: '#/components/schemas/A'}, f: {format: binary, default: 1}}}}}"),
		zoo("@Pet", byMap+", oneOf: [@Cat, @A]"), zoo("{items: @Cat}", byName+", $id: pet, $anchor: a"),
		post("application/json", "&s {properties: {a: *s}, default: *s}"),
		bomb + "paths: {/x: {get: {parameters: [{name: a, in: query, schema: *a40, example: *a40}]}}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, source []byte) {
		api, err := openapi.Load(source, withDefaults(&openapi.Options{OutputSchemas: true}))
		if err != nil {
			return
		}
		srv := mcp.NewServer("fuzz", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})
		if err := errors.Join(srv.Update(mcp.Changes{Tools: api.Tools}), srv.Shutdown(t.Context())); err != nil {
			t.Error(err)
		}
	})
}
