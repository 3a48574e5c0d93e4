package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

// write saves a file under dir, and returns its path.
func write(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// newHome gives the test an empty home folder, and returns it.
func newHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	return home
}

func load(t testing.TB, content string) (*config.File, error) {
	t.Helper()
	return config.Load(write(t, t.TempDir(), "s.json", content), nil)
}

// read returns the server "s" of a file.
func read(t testing.TB, content string) (*config.Server, error) {
	t.Helper()
	f, err := load(t, content)
	if err != nil {
		return nil, err
	}
	return f.Server("s")
}

func mustRead(t *testing.T, content string) *config.Server {
	t.Helper()
	s, err := read(t, content)
	if err != nil {
		t.Fatalf("%s: %v", content, err)
	}
	return s
}

// readAt saves a file under dir, and returns its server "s".
func readAt(t *testing.T, dir, name, content string) *config.Server {
	t.Helper()
	f, err := config.Load(write(t, dir, name, content), nil)
	if err != nil {
		t.Fatal(err)
	}
	s, err := f.Server("s")
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// entry returns a file whose server "s" has these members.
func entry(members string) string { return `{"mcpServers": {"s": {` + members + `}}}` }

// variable returns a command's value for a variable, or "(unset)".
func variable(s *config.Server, name string) string {
	for _, pair := range slices.Backward(s.Endpoint.(client.Command).Env) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return "(unset)"
}
