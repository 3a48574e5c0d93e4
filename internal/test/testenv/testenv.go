// Package testenv finds what some tests need besides Go. A test that lacks it
// skips and says why; under CI=true it fails instead.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test, or fails it under CI=true.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

// Large skips a test of large inputs under -short. The race detector makes those slow.
func Large(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("has large inputs, and -short is set")
	}
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "needs %s on PATH", name)
	}
	return path
}

// SpecDir returns the folder that holds the published MCP schemas.
func SpecDir(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("MCP_SPEC_DIR")
	if dir == "" {
		Missing(t, "needs MCP_SPEC_DIR, a folder with <revision>/schema.json from the MCP specification")
	}
	return dir
}
