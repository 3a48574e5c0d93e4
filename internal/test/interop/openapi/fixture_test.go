package openapi_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
)

const githubDocument = "@octokit/openapi/generated/api.github.com.json"

// installed returns the path of a file or folder of an npm package.
func installed(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(harness.Dir(), "node_modules", name)
	if _, err := os.Stat(path); err != nil {
		testenv.Missing(t, `needs "npm ci" run in internal/test/interop`)
	}
	return path
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func newServer(t *testing.T) *mcp.Server {
	srv := mcp.NewServer("api", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})
	t.Cleanup(func() { must(t, srv.Shutdown(context.Background())) })
	return srv
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
