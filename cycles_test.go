package tenon_test

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// maxCycle is the most files of one package that may all depend on one another.
const maxCycle = 5

type listedPackage struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

// listPackages returns the module's packages and all that they import, by import path.
func listPackages(t *testing.T) map[string]listedPackage {
	cmd := exec.Command("go", "list", "-deps", "-export", "-json=ImportPath,Dir,Export,GoFiles", "./...")
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string]listedPackage{}
	for list := json.NewDecoder(bytes.NewReader(out)); list.More(); {
		var p listedPackage
		if err := list.Decode(&p); err != nil {
			t.Fatal(err)
		}
		packages[p.ImportPath] = p
	}
	return packages
}

// A fileGraph maps each file to the others that it uses, and those to one of the names used.
type fileGraph map[string]map[string]string

func usesBetweenFiles(t *testing.T, p listedPackage, fset *token.FileSet, imports types.Importer) fileGraph {
	var files []*ast.File
	graph := fileGraph{}
	for _, name := range p.GoFiles {
		file, err := parser.ParseFile(fset, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		files, graph[name] = append(files, file), map[string]string{}
	}
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	checked, err := (&types.Config{Importer: imports}).Check(p.ImportPath, fset, files, info)
	if err != nil {
		t.Fatal(err)
	}
	fileOf := func(pos token.Pos) string { return filepath.Base(fset.File(pos).Name()) }
	for ident, object := range info.Uses {
		if object.Pkg() == checked && fileOf(ident.Pos()) != fileOf(object.Pos()) {
			graph[fileOf(ident.Pos())][fileOf(object.Pos())] = ident.Name
		}
	}
	return graph
}

func (g fileGraph) reachable(from string, seen map[string]bool) map[string]bool {
	for to := range g[from] {
		if !seen[to] {
			seen[to] = true
			g.reachable(to, seen)
		}
	}
	return seen
}

// largestCycle returns the largest group of files that all reach one another, in order.
func (g fileGraph) largestCycle() (largest []string) {
	reaches := map[string]map[string]bool{}
	for file := range g {
		reaches[file] = g.reachable(file, map[string]bool{})
	}
	for file, others := range reaches {
		cycle := slices.DeleteFunc(slices.Sorted(maps.Keys(others)), func(other string) bool { return !reaches[other][file] })
		if len(cycle) > len(largest) {
			largest = cycle
		}
	}
	return largest
}

func TestLargestCycle(t *testing.T) {
	g := fileGraph{"top": {"a": "A"}, "a": {"b": "B"}, "b": {"c": "C"}, "c": {"a": "A", "x": "X"}, "x": {"y": "Y"}, "y": {"x": "X"}}
	if got := g.largestCycle(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("got %v", got)
	}
}

// A type holds what it needs, never its owner, so the files of a package can be read in order.
func TestFilesFormNoLargeCycle(t *testing.T) {
	packages, fset := listPackages(t), token.NewFileSet()
	imports := importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) { return os.Open(packages[path].Export) })
	if packages[module+"/mcp"].GoFiles == nil {
		t.Fatal("package mcp is not listed")
	}
	for path, p := range packages {
		if !strings.HasPrefix(path, module+"/") {
			continue
		}
		graph := usesBetweenFiles(t, p, fset, imports)
		cycle := graph.largestCycle()
		if len(cycle) <= maxCycle {
			continue
		}
		t.Errorf("%s has a cycle of %d files, want at most %d:", path, len(cycle), maxCycle)
		for _, from := range cycle {
			for _, to := range cycle {
				if name := graph[from][to]; name != "" {
					t.Logf("%s uses %s of %s", from, name, to)
				}
			}
		}
	}
}
