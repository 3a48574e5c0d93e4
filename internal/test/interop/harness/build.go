// Package harness runs real programs for the interop tests: the repository's
// own, Redis, nginx, Node scripts and the official conformance suite. All of
// them listen on loopback only, and stop when the test that started them ends.
//
// The tests need Node 22 or later, redis-server and nginx on PATH, and
// "npm ci" run in internal/test/interop. Run them with -count=1: the test cache does
// not notice a change in a program that a test builds.
package harness

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Root returns the folder of the repository.
func Root() string { return filepath.Join(Dir(), "..", "..", "..") }

// Dir returns the folder of the interop module.
func Dir() string { return moduleDir() }

// The go command is asked, since a build with -trimpath does not know where its files were.
var moduleDir = sync.OnceValue(func() string {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		log.Fatalf("finding the interop module: %v", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod)))
})

var builds sync.Map // folder → func() (string, error)

// Build compiles the program in a folder of the repository, such as
// "examples/hello", once for each test binary, and returns its path.
func Build(t testing.TB, folder string) string {
	t.Helper()
	once, _ := builds.LoadOrStore(folder, sync.OnceValues(func() (string, error) { return build(folder) }))
	path, err := once.(func() (string, error))()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build(folder string) (string, error) {
	path := filepath.Join(Dir(), ".bin", strings.ReplaceAll(filepath.Clean(folder), string(filepath.Separator), "-"))
	// Renaming keeps the program whole for other test binaries that run it.
	fresh := fmt.Sprintf("%s.%d", path, os.Getpid())
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", fresh, ".")
	cmd.Dir = filepath.Join(Root(), folder)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s: %w\n%s", folder, err, out)
	}
	return path, os.Rename(fresh, path)
}
