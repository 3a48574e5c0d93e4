package main

import (
	"context"

	"github.com/tenon/tenon/mcp"
)

type record struct {
	ID           string `json:"id"`
	TemplateTest bool   `json:"templateTest"`
	Data         string `json:"data"`
}

func fixed[T string | []byte](uri, description, mimeType string, contents T) mcp.Resource {
	return mcp.NewResource(mcp.ResourceInfo{URI: uri, Description: description, MIMEType: mimeType},
		func(context.Context, string, map[string]string) (T, error) { return contents, nil })
}

func addResources(srv *mcp.Server) {
	srv.AddResources(
		fixed("test://static-text", "Some text.", "text/plain", "This is the content of the static text resource."),
		fixed("test://static-binary", "An image.", "image/png", []byte(pixelPNG)),
		fixed("test://watched-resource", "Something to subscribe to.", "text/plain", "Watched."),
		mcp.NewResource(mcp.ResourceInfo{URI: "test://template/{id}/data", Description: "A record, by id."},
			func(_ context.Context, _ string, vars map[string]string) (record, error) {
				return record{ID: vars["id"], TemplateTest: true, Data: "Data for ID: " + vars["id"]}, nil
			}),
	)
}
