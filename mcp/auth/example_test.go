package auth_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

func Example() {
	guard, err := auth.New(auth.Options{
		URL:              "https://mcp.example.com/mcp",
		Issuers:          []string{"https://login.example.com"},
		AdvertisedScopes: []string{"tickets:read"},
	})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle(guard.Metadata())
	mux.Handle("/mcp", transport.NewHTTPHandler(mcp.NewServer("tickets", "1.0.0", nil), &transport.HTTPOptions{Auth: guard}))

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/mcp", nil))
	fmt.Println(w.Code, w.Header().Get("WWW-Authenticate"))
	// Output: 401 Bearer resource_metadata="https://mcp.example.com/.well-known/oauth-protected-resource/mcp", scope="tickets:read"
}

func Example_apiKeys() {
	key := rand.Text() // A real server reads its keys from its secrets.
	guard, err := auth.New(auth.Options{Keys: map[string]mcp.Caller{key: {Subject: "nightly-report"}}})
	if err != nil {
		log.Fatal(err)
	}
	srv := mcp.NewServer("tickets", "1.0.0", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "report"}, func(ctx context.Context, _ struct{}) (string, error) {
		fmt.Println("called by", mcp.CallerFrom(ctx).Subject)
		return "done", nil
	}))
	web := httptest.NewServer(transport.NewHTTPHandler(srv, &transport.HTTPOptions{Auth: guard}))
	defer web.Close()

	ctx := context.Background()
	c, err := client.Connect(ctx, client.HTTP{URL: web.URL, Header: http.Header{"Authorization": {"Bearer " + key}}}, nil)
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	if _, err := c.CallTool(ctx, "report", nil, nil); err != nil {
		log.Fatal(err)
	}
	// Output: called by nightly-report
}
