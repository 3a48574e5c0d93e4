package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/mcp/client"
)

// TestMain is also the program, when the test runs it with a document.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && filepath.Ext(os.Args[1]) == ".yaml" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestServesTheReadingOperations(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer secret" {
			t.Errorf("the API got the credential %q", got)
		}
		fmt.Fprint(w, r.Method, " ", r.URL.Path, " ", r.Header.Get("Authorization"))
	}))
	defer api.Close()
	path := filepath.Join(t.TempDir(), "api.yaml")
	if err := os.WriteFile(path, []byte("openapi: 3.0.3\npaths: {/pets: {get: {operationId: listPets}, post: {operationId: addPet}}}"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("API_TOKEN", "secret")

	c, err := client.Connect(t.Context(), client.Command{Path: os.Args[0], Args: []string{path, api.URL}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if result, err := c.CallTool(t.Context(), "listPets", nil, nil); err != nil || result.Content[0].Text != "GET /pets Bearer [redacted]" {
		t.Errorf("got %+v, %v", result, err)
	}
	if result, err := c.CallTool(t.Context(), "addPet", nil, nil); err == nil {
		t.Errorf("a writing operation gave %+v", result)
	}
}
