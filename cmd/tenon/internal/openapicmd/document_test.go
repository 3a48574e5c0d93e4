package openapicmd

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSplitDocumentStaysInItsFolder(t *testing.T) {
	const operation = "{operationId: op}"
	outside := save(t, operation)
	refs := []string{"op.yaml", "link.yaml", filepath.ToSlash(outside), "../" + filepath.Base(filepath.Dir(outside)) + "/api.yaml"}
	document := "openapi: 3.1.0\npaths:"
	for i, ref := range refs {
		document += fmt.Sprintf("\n  /%d: {get: {$ref: %q}}", i, ref)
	}
	c := config{spec: save(t, document), url: startAPI(t, "")}
	if err := os.WriteFile(filepath.Join(filepath.Dir(c.spec), "op.yaml"), []byte(operation), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(filepath.Dir(c.spec), "link.yaml")); err != nil {
		t.Skip(err)
	}
	connect(t, c).Tool("op", nil).Want("GET /0 key=")
	api, err := load(t.Context(), c)
	if err != nil || len(api.Skipped) != 3 {
		t.Fatal(api, err)
	}
	for i, skip := range api.Skipped {
		if !strings.Contains(skip.String(), refs[i+1]) || !strings.Contains(skip.String(), "outside the document's folder") {
			t.Errorf("%s: %v", refs[i+1], skip)
		}
	}
}

func TestServerIsRelativeToWhereTheDocumentWasFound(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/spec", http.RedirectHandler("/shop/openapi.json", http.StatusFound))
	mux.HandleFunc("/shop/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Replace(pets, "/v1", "v2", 1))
	})
	web := httptest.NewServer(mux)
	defer web.Close()
	for _, path := range []string{"/spec", "/shop/openapi.json"} {
		connect(t, config{spec: web.URL + path, url: startAPI(t, "")}).Tool("listPets", nil).Want("GET /shop/v2/pets key=")
	}
}
