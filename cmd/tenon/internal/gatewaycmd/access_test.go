package gatewaycmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

func TestKeysSeeOnlyWhatTheyAreAllowed(t *testing.T) {
	files := mcp.NewServer("files", "1", nil)
	for _, name := range []string{"read_file", "write_file"} {
		files.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name}, func(context.Context, struct{}) (string, error) { return name, nil }))
	}
	files.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "read:me"}, func(context.Context, string, map[string]string) (string, error) { return "x", nil }))
	upstream := httptest.NewServer(transport.NewHTTPHandler(files, nil))
	t.Cleanup(upstream.Close)
	g := startGateway(t, `{"servers": {"files": {"url": "`+upstream.URL+`"}}, "apiKeys": {
		"reader": {"key": "reader-0123456789", "allow": ["files__read*"]},
		"admin": {"key": "admin-0123456789", "allow": ["files__*"]},
		"nobody": {"key": "nobody-0123456789", "allow": []}}}`)
	ctx := t.Context()
	dial := func(path, holder string) (*client.Client, error) { return g.dial(path, holder+"-0123456789") }

	for path, prefix := range map[string]string{"/mcp": "files__", "/mcp/files": ""} {
		for holder, want := range map[string]string{
			"admin":  "2 tools, write true, resource true",
			"reader": "1 tools, write false, resource false",
			"nobody": "0 tools, write false, resource false",
		} {
			c, err := dial(path, holder)
			if err != nil {
				t.Fatal(err)
			}
			var tools int
			for range c.Tools(ctx) {
				tools++
			}
			_, writeErr := c.CallTool(ctx, prefix+"write_file", nil, nil)
			_, readErr := c.ReadResource(ctx, "read:me", nil)
			if got := fmt.Sprintf("%d tools, write %t, resource %t", tools, writeErr == nil, readErr == nil); got != want {
				t.Errorf("%s at %s: %s", holder, path, got)
			}
			c.Close()
		}
		_, err := dial(path, "stranger")
		if e, ok := errors.AsType[*client.Error](err); !ok || e.Status != http.StatusUnauthorized {
			t.Errorf("a wrong key at %s: %v", path, err)
		}
	}
}
