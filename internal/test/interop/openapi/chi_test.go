package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/transport"
)

// Chi keeps a request's method and path in its context, which the API's handler inherits.
func TestOneChiRouterServesMCPAndTheAPI(t *testing.T) {
	const document = "openapi: 3.0.3\npaths: {'/users/{id}': {get: {operationId: get}, post: {operationId: change}}}"
	router := chi.NewRouter()
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		router.MethodFunc(method, "/users/{id}", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, method, " ", chi.URLParam(r, "id"), " ", middleware.GetReqID(r.Context()))
		})
	}
	srv := newServer(t)
	_, err := openapi.Install(srv, []byte(document), &openapi.Options{Handler: router})
	must(t, err)
	endpoint := middleware.WithValue(middleware.RequestIDKey, "outer")(transport.NewHTTPHandler(srv, nil))
	router.Handle("/handled", endpoint)
	router.Mount("/mounted", endpoint)
	web := httptest.NewServer(router)
	defer web.Close()

	for _, path := range []string{"/handled", "/mounted"} {
		c, err := client.Connect(t.Context(), client.HTTP{URL: web.URL + path}, nil)
		must(t, err)
		result, err := c.CallTool(t.Context(), "get", map[string]string{"id": "ada"}, nil)
		c.Close()
		must(t, err)
		if got := result.Content[0].Text; got != "GET ada outer" {
			t.Errorf("%s: got %q", path, got)
		}
	}
}
