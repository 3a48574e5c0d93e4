package main

import (
	"context"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/transport"
)

// TestMain is also the program, when the test runs it with a file.
func TestMain(m *testing.M) {
	if len(os.Args) == 2 && filepath.Ext(os.Args[1]) == ".json" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestServesWhatTheFileAllows(t *testing.T) {
	files := mcp.NewServer("files", "1", nil)
	for _, name := range []string{"read", "delete"} {
		files.AddTools(mcp.NewTool(mcp.ToolInfo{Name: name}, func(context.Context, struct{}) (string, error) { return "did " + name, nil }))
	}
	upstream := httptest.NewServer(transport.NewHTTPHandler(files, nil))
	defer upstream.Close()
	path := filepath.Join(t.TempDir(), "servers.json")
	if err := os.WriteFile(path, []byte(`{"mcpServers": {"files": {"url": "`+upstream.URL+`", "excludeTools": ["delete"]}}}`), 0o600); err != nil {
		t.Fatal(err)
	}

	c, err := client.Connect(t.Context(), client.Command{Path: os.Args[0], Args: []string{path}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if result, err := c.CallTool(t.Context(), "files__read", nil, nil); err != nil || result.Content[0].Text != "did read" {
		t.Errorf("got %+v, %v", result, err)
	}
	if result, err := c.CallTool(t.Context(), "files__delete", nil, nil); err == nil {
		t.Errorf("a banned tool gave %+v", result)
	}
}
