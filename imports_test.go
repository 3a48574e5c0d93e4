package tenon_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/tenon/tenon"

// imports maps each folder of the module to the folders that its files import,
// on any operating system.
func imports(t *testing.T, withTests bool) map[string][]string {
	graph := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "internal/test/interop" || d.IsDir() && (d.Name() == "testdata" || d.Name() == ".git"):
			return fs.SkipDir
		case !strings.HasSuffix(name, ".go") || !withTests && strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			if to, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module+"/"); ok {
				graph[path.Dir(name)] = append(graph[path.Dir(name)], to)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(graph["examples/hello"], "mcp") {
		t.Fatalf("the import graph is incomplete: %v", graph)
	}
	return graph
}

// A layer reaches only internal packages and the layers before it, directly or
// not. So mcp reaches none of the optional packages under it.
func TestImportsPointOneWay(t *testing.T) {
	graph := imports(t, false)
	layers := []string{"jsonrpc", "protocol", "transport", "mcp"}
	for i, layer := range layers {
		seen := map[string]bool{}
		var follow func(from, chain string)
		follow = func(from, chain string) {
			for _, to := range graph[from] {
				if seen[to] {
					continue
				}
				seen[to] = true
				if !strings.HasPrefix(to, "internal/") && !strings.HasPrefix(to, layer+"/internal/") && !slices.Contains(layers[:i], to) {
					t.Errorf("%s imports %s", chain, to)
					continue
				}
				follow(to, chain+" imports "+to+", which")
			}
		}
		follow(layer, layer)
	}
}

// The server's machinery knows nothing of package mcp or of a transport.
func TestMachineryStandsAlone(t *testing.T) {
	graph := imports(t, false)
	for _, name := range []string{
		"limit/admit", "limit/budget", "limit/share", "rpcerr",
		"state/cluster", "state/dialogue", "state/kv", "state/notify", "state/replay", "state/session", "state/taskstore",
	} {
		from := "internal/" + name
		if !slices.Contains(graph["mcp"], from) {
			t.Errorf("mcp does not import %s", from)
		}
		for _, to := range graph[from] {
			if to == "transport" || strings.HasPrefix(to, "mcp") {
				t.Errorf("%s imports %s", from, to)
			}
		}
		if tests, _ := filepath.Glob(from + "/*_test.go"); tests == nil {
			t.Errorf("%s has no tests of its own", from)
		}
	}
}

// These leaves prove that an extension can be written outside the module.
func TestExtensionsImportOnlyPublicPackages(t *testing.T) {
	graph := imports(t, false)
	for _, leaf := range []string{"mcp/apps", "mcp/openapi", "mcp/skills", "mcp/toolsearch"} {
		if !slices.Contains(graph[leaf], "mcp") {
			t.Errorf("%s does not import mcp", leaf)
		}
		for _, to := range graph[leaf] {
			if strings.HasPrefix(to, "internal/") || strings.HasPrefix(to, "mcp/internal/") {
				t.Errorf("%s imports %s", leaf, to)
			}
		}
	}
}

func TestExamplesImportOnlyPublicPackages(t *testing.T) {
	for from, list := range imports(t, true) {
		if !strings.HasPrefix(from, "examples/") {
			continue
		}
		for _, to := range list {
			if slices.Contains(strings.Split(to, "/"), "internal") || strings.HasPrefix(to, "examples/") {
				t.Errorf("%s imports %s, so it cannot be copied out", from, to)
			}
		}
	}
}

func TestCoreLinksFewModulesAndNoCgo(t *testing.T) {
	const maxModules = 6
	for _, system := range []string{"linux", "darwin", "windows"} {
		cmd := exec.Command("go", "list", "-deps",
			"-f", "{{with .Module}}{{.Path}} {{$.ImportPath}} {{len $.CgoFiles}}{{end}}", "./mcp", "./transport")
		cmd.Env = append(os.Environ(), "GOOS="+system, "GOARCH=amd64", "CGO_ENABLED=1")
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		var others []string
		for line := range strings.Lines(string(out)) {
			f := strings.Fields(line)
			if f[0] != module && !slices.Contains(others, f[0]) {
				others = append(others, f[0])
			}
			if f[2] != "0" {
				t.Errorf("on %s, %s uses cgo", system, f[1])
			}
		}
		t.Logf("on %s: %v", system, others)
		if len(others) == 0 || len(others) > maxModules {
			t.Errorf("on %s, mcp and transport link %d other modules, want 1 to %d", system, len(others), maxModules)
		}
	}
}
