// Package release_test uses Tenon as a user does, from modules outside the
// checkout, and holds it to its recorded API.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

const tenon = "github.com/tenon/tenon"

// A folder is a place to run commands, with an environment of its own.
type folder struct {
	dir string
	env []string
}

// checkout is the repository.
func checkout() folder { return folder{dir: harness.Root()} }

// run returns a command's stdout, and ends the test if the command fails.
func (f folder) run(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = f.dir, append(os.Environ(), f.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", name, strings.Join(args, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (f folder) write(t *testing.T, name string, data []byte) {
	t.Helper()
	path := filepath.Join(f.dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, data, 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// offline returns the environment of a user whose only sources of modules are
// the given folders and Tenon's dependencies in this machine's module cache.
func offline(t *testing.T, proxies ...string) []string {
	checkout().run(t, "go", "mod", "download")
	proxies = append(proxies, filepath.Join(checkout().run(t, "go", "env", "GOMODCACHE"), "cache", "download"))
	return []string{
		"GOPROXY=file://" + strings.Join(proxies, ",file://"),
		"GOSUMDB=off", "GOPRIVATE=", "GOWORK=off", "GIT_ALLOW_PROTOCOL=file",
		// -trimpath lets the build cache serve copies in temporary folders.
		"GOFLAGS=-mod=mod -modcacherw -trimpath -buildvcs=false",
	}
}

// newModule returns an empty module outside the checkout.
func newModule(t *testing.T, env []string) folder {
	m := folder{t.TempDir(), env}
	m.run(t, "go", "mod", "init", "example.com/user")
	return m
}

// moduleOnClone returns an empty module that takes Tenon from the checkout.
func moduleOnClone(t *testing.T) folder {
	m := newModule(t, offline(t))
	m.run(t, "go", "mod", "edit", "-require", tenon+"@v0.0.0", "-replace", tenon+"="+harness.Root())
	return m
}

// copyExample copies a folder of examples/ to the top of the module.
func (f folder) copyExample(t *testing.T, name string) {
	t.Helper()
	must(t, os.CopyFS(f.dir, os.DirFS(filepath.Join(harness.Root(), "examples", name))))
}

// publicPackages lists what a user can import.
func publicPackages(t *testing.T) []string {
	var paths []string
	for path := range strings.FieldsSeq(checkout().run(t, "go", "list", "-f", `{{if and .GoFiles (ne .Name "main")}}{{.ImportPath}}{{end}}`, "./...")) {
		if path != tenon && !strings.Contains(path+"/", "/internal/") {
			paths = append(paths, path)
		}
	}
	return paths
}
