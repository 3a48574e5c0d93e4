// Openapi serves the reading operations of an HTTP API as MCP tools on stdio.
//
//	API_TOKEN=... go run . api.yaml https://api.example.com
//
// "tenon openapi" is the full program, with HTTP, filters and tool search.
package main

import (
	"context"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
)

func newServer(path, baseURL, token string) (*mcp.Server, error) {
	document, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	srv := mcp.NewServer("api", "1.0.0", nil)
	api, err := openapi.Install(srv, document, &openapi.Options{
		BaseURL: baseURL,
		Write:   false, // True also serves the operations that change things.
		Prepare: func(req *http.Request) error {
			if token != "" {
				req.Header.Set("Authorization", "Bearer "+token)
			}
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	for _, skip := range api.Skipped {
		log.Print("skipped ", skip.String())
	}
	return srv, nil
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: openapi DOCUMENT BASE_URL")
	}
	srv, err := newServer(os.Args[1], os.Args[2], os.Getenv("API_TOKEN"))
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// Callers act with the token, so set HTTP.Auth if you give Run an address.
	if err := srv.Run(ctx, nil); err != nil {
		log.Fatal(err)
	}
}
