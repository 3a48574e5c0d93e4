package openapicmd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/mcptest"
)

const pets = `
openapi: 3.0.3
info: {title: Pets, version: "1"}
servers: [{url: /v1}]
paths:
  /pets:
    get: {operationId: listPets, summary: List pets, tags: [pets]}
    post: {operationId: addPet, summary: "Add\ea pet", tags: [pets]}
  /long:
    get: {operationId: read_result}
  /broken:
    get: {operationId: broken, parameters: [{$ref: "#/gone"}]}
`

// startAPI serves a document at /spec, and answers the rest with the request's line and key.
func startAPI(t *testing.T, document string) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/spec":
			fmt.Fprint(w, document)
		case "/missing":
			http.NotFound(w, r)
		case "/v1/long":
			fmt.Fprint(w, strings.Repeat("word ", 400_000))
		default:
			fmt.Fprintf(w, "%s %s key=%s", r.Method, r.URL.Path, r.Header.Get("X-Key"))
		}
	}))
	t.Cleanup(web.Close)
	return web.URL
}

func save(t *testing.T, document string) string {
	path := filepath.Join(t.TempDir(), "api.yaml")
	if err := os.WriteFile(path, []byte(document), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func connect(t *testing.T, c config) *mcptest.Client {
	t.Helper()
	api, err := load(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	srv, err := newServer(api, c)
	if err != nil {
		t.Fatal(err)
	}
	return mcptest.Connect(t, srv, nil)
}

func TestServing(t *testing.T) {
	base := startAPI(t, pets)
	c := connect(t, config{spec: base + "/spec", header: "X-Key: k"})
	c.Tool("listPets", nil).Want("GET /v1/pets key=k")
	c.Tool("addPet", nil).WantError("addPet")

	c = connect(t, config{spec: save(t, pets), url: base, write: true, only: []string{"POST"}})
	c.Tool("addPet", nil).Want("POST /v1/pets key=")
	c.Tool("listPets", nil).WantError("listPets")
}

func TestSearchAndBudget(t *testing.T) {
	c := connect(t, config{spec: startAPI(t, pets) + "/spec", search: true, budget: 1000})
	if found := c.Tool("search_tools", `{"query":"list pets"}`).OK().Text; !strings.Contains(found, "listPets") {
		t.Errorf("found %s", found)
	}
	text := c.Tool("call_readonly_tool", `{"name":"api_read_result"}`).OK().Text
	if len(text) > 1000 || !strings.Contains(text, "word word") || !strings.Contains(text, "read_result") || strings.Contains(text, "incomplete") {
		t.Errorf("%d bytes: %s", len(text), text)
	}
}

func TestFetchedDocumentCannotRedirectTheHeader(t *testing.T) {
	api := startAPI(t, "")
	spec := startAPI(t, strings.Replace(pets, "/v1", "'"+api+"'", 1)) + "/spec"
	if _, err := load(t.Context(), config{spec: spec, header: "X-Key: k"}); err == nil || !strings.Contains(err.Error(), "-url") {
		t.Errorf("got %v, want an error that asks for -url", err)
	}
	connect(t, config{spec: spec}).Tool("listPets", nil).Want("GET /pets key=")
	connect(t, config{spec: spec, header: "X-Key: k", trusted: []string{api}}).Tool("listPets", nil).Want("GET /pets key=k")
	connect(t, config{spec: spec, header: "X-Key: k", url: api}).Tool("listPets", nil).Want("GET /pets key=k")
}

func TestCheck(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), config{spec: save(t, pets), check: true, write: true}, &out); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"listPets", "write  Add a pet", `skipped broken (GET /broken): line 12: $ref "#/gone"`, "3 tools in ", "1 skipped"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestMistakes(t *testing.T) {
	base, file := startAPI(t, pets), save(t, pets)
	for want, c := range map[string]config{
		"-spec is required":       {},
		"404":                     {spec: base + "/missing"},
		"not an OpenAPI document": {spec: base + "/other"},
		"give it with -url":       {spec: file},
		"matches no operation":    {spec: file, url: base, only: []string{"cats"}},
		"in capitals":             {spec: file, url: base, only: []string{"get /pets"}},
		"-budget":                 {spec: file, url: base, budget: 5},
		"'Name: value'":           {spec: file, url: base, header: "secret"},
	} {
		if err := run(t.Context(), c, t.Output()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACookieHeaderJoinsTheCookieArguments(t *testing.T) {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Values("Cookie")) }))
	defer web.Close()
	spec := save(t, strings.Replace(pets, "operationId: listPets,", "operationId: listPets, parameters: [{name: theme, in: cookie}],", 1))
	connect(t, config{spec: spec, url: web.URL, header: "Cookie: sid=1"}).Tool("listPets", `{"theme":"dark"}`).Want("[sid=1; theme=dark]")
}
