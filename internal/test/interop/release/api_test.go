package release_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

var record = flag.Bool("record", false, "write the current API to internal/test/api/, if CHANGELOG.md names every break")

// An api maps the import path of each public package to its description.
type api map[string]string

// code is the checkout's packages, and all that they import.
type code struct {
	public []*types.Package
	all    map[string]*types.Package
}

func TestAPI(t *testing.T) {
	now := loadCode(t)
	dir := folder{dir: filepath.Join(harness.Root(), "internal", "test", "api")}
	recorded := api{}
	for _, file := range apiFiles(t, dir) {
		text, err := os.ReadFile(file)
		must(t, err)
		recorded[tenon+"/"+strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".txt"), ".", "/")] = string(text)
	}
	if len(recorded) == 0 {
		t.Fatal("no API is recorded; see internal/test/api/README.md")
	}
	changelog, err := os.ReadFile(filepath.Join(harness.Root(), "CHANGELOG.md"))
	must(t, err)
	changes := now.changesSince(t, recorded)
	for _, c := range changes {
		t.Logf("since the last release: %s", c.Message)
	}
	for _, c := range unnamed(changes, string(changelog)) {
		t.Errorf("incompatible: %s; give the upgrade step for `%s` in the first section of CHANGELOG.md", c.Message, c.names[0])
	}
	if !*record {
		return
	}
	if t.Failed() {
		t.Fatal("nothing was recorded, since that would hide these breaks")
	}
	fresh := now.describe(t)
	for _, file := range apiFiles(t, dir) {
		must(t, os.Remove(file))
	}
	for path, text := range fresh {
		dir.write(t, strings.ReplaceAll(strings.TrimPrefix(path, tenon+"/"), "/", ".")+".txt", []byte(text))
	}
}

// The check is only as good as the record, so that must lose nothing.
func TestAPIRecordIsFaithful(t *testing.T) {
	now := loadCode(t)
	fresh := now.describe(t)
	if changes := now.changesSince(t, fresh); len(changes) > 0 {
		t.Fatalf("a fresh record differs from the code: %v", changes)
	}
	const path = tenon + "/mcp"
	for _, c := range []struct {
		name, now, before string
		compatible        bool
	}{
		{"function added", "func ClientLogger(", "func clientLogger(", true},
		{"function removed", "func ClientLogger(", "func Gone()\nfunc ClientLogger(", false},
		{"parameter removed", "func ClientLogger(", "func ClientLogger(n int, ", false},
		{"field removed", "type Options struct {", "type Options struct {\nGone int", false},
		{"method added to an interface", "Info() ToolInfo", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := maps.Clone(fresh)
			before[path] = strings.Replace(fresh[path], c.now, c.before, 1)
			if changes := now.changesSince(t, before); len(changes) != 1 || changes[0].Compatible != c.compatible {
				t.Errorf("changes = %v, want one with Compatible = %t", changes, c.compatible)
			}
		})
	}
}

func apiFiles(t *testing.T, f folder) []string {
	files, err := filepath.Glob(filepath.Join(f.dir, "*.txt"))
	must(t, err)
	return files
}

func loadCode(t *testing.T) code {
	public := publicPackages(t)
	mode := packages.NeedName | packages.NeedTypes | packages.NeedImports | packages.NeedDeps
	loaded, err := packages.Load(&packages.Config{Mode: mode, Dir: harness.Root()}, public...)
	must(t, err)
	c := code{all: map[string]*types.Package{}}
	for p := range packages.Postorder(loaded) {
		for _, err := range p.Errors {
			t.Fatal(err)
		}
		c.all[p.PkgPath] = p.Types
		if slices.Contains(public, p.PkgPath) {
			c.public = append(c.public, p.Types)
		}
	}
	return c
}

func (c code) describe(t *testing.T) api {
	a := api{}
	for _, p := range c.public {
		a[p.Path()] = string(describe(t, p))
	}
	return a
}

// A change is a difference from the record, with the names that a changelog may give it.
type change struct {
	apidiff.Change
	names []string
}

func (c code) changesSince(t *testing.T, before api) []change {
	old := before.read(t, c.all)
	shared := func(pkg, typ, member string) bool {
		return slices.ContainsFunc(slices.Concat(old, c.public), func(p *types.Package) bool {
			named := p.Scope().Lookup(typ)
			if named == nil || p.Name() == pkg {
				return false
			}
			found, _, _ := types.LookupFieldOrMethod(named.Type(), true, p, member)
			return found != nil
		})
	}
	var changes []change
	for _, was := range old { // One at a time, since a message about a promoted method does not say where it is used.
		now := slices.DeleteFunc(slices.Clone(c.public), func(p *types.Package) bool { return p.Path() != was.Path() })
		report := apidiff.ModuleChanges(&apidiff.Module{Path: tenon, Packages: []*types.Package{was}}, &apidiff.Module{Path: tenon, Packages: now})
		for _, found := range report.Changes {
			changes = append(changes, change{found, spellings(was.Name(), found.Message, shared)})
		}
	}
	return changes
}

// read returns the recorded packages, which take their other imports from others.
func (a api) read(t *testing.T, others map[string]*types.Package) []*types.Package {
	r := reader{api: a, others: others, read: map[string]*types.Package{}}
	var all []*types.Package
	for _, path := range slices.Sorted(maps.Keys(a)) {
		p, err := r.Import(path)
		must(t, err)
		all = append(all, p)
	}
	return all
}

// A reader is a types.Importer that takes Tenon's packages from a record.
type reader struct {
	api          api
	others, read map[string]*types.Package
}

func (r reader) Import(path string) (*types.Package, error) {
	text, recorded := r.api[path]
	switch {
	case r.read[path] != nil:
		return r.read[path], nil
	case !recorded && r.others[path] != nil:
		return r.others[path], nil
	case !recorded:
		return nil, fmt.Errorf("the recorded API uses %s, which the code no longer imports", path)
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, path, text, parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			f.Body = &ast.BlockStmt{} // A generic function must have one.
		}
	}
	config := &types.Config{Importer: r, IgnoreFuncBodies: true, Error: func(error) {}} // Go on after an error.
	r.read[path], err = config.Check(path, fset, []*ast.File{file}, nil)
	if slices.ContainsFunc(file.Imports, r.dropped) {
		err = nil // What used that import has an invalid type, and so counts as changed.
	}
	return r.read[path], err
}

// dropped reports whether the code no longer has a package that the record imports.
func (r reader) dropped(spec *ast.ImportSpec) bool {
	path := strings.Trim(spec.Path.Value, `"`)
	return r.api[path] == "" && r.others[path] == nil
}
