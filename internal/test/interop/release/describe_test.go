package release_test

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"
)

// describe writes a package's API as Go declarations without bodies, in order of
// name. People can review that, and go/types can read it back for apidiff.
func describe(t *testing.T, pkg *types.Package) []byte {
	d := describer{pkg: pkg, imports: map[string]bool{}}
	decls := map[string]string{}
	queue := slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
	for ; len(queue) > 0; queue = queue[1:] {
		obj := pkg.Scope().Lookup(queue[0])
		if obj == nil || decls[obj.Name()] != "" {
			continue
		}
		decls[obj.Name()] = d.declare(obj)
		// An unexported type is part of the API if a declaration mentions it.
		file, err := parser.ParseFile(token.NewFileSet(), obj.Name(), "package p\n"+decls[obj.Name()], 0)
		must(t, err)
		for _, id := range file.Unresolved {
			queue = append(queue, id.Name)
		}
	}

	text := "package " + pkg.Name() + "\n\n"
	for _, path := range slices.Sorted(maps.Keys(d.imports)) {
		text += fmt.Sprintf("import %q\n", path)
	}
	for _, name := range slices.Sorted(maps.Keys(decls)) {
		text += "\n" + decls[name] + "\n"
	}
	formatted, err := format.Source([]byte(text))
	must(t, err)
	return formatted
}

type describer struct {
	pkg     *types.Package
	imports map[string]bool
}

func (d describer) qualify(other *types.Package) string {
	if other == d.pkg {
		return ""
	}
	d.imports[other.Path()] = true
	return other.Name()
}

func (d describer) typ(t types.Type) string { return types.TypeString(t, d.qualify) }

func (d describer) declare(obj types.Object) string {
	if c, ok := obj.(*types.Const); ok {
		value := c.Val().ExactString()
		basic, _ := c.Type().(*types.Basic)
		if c.Val().Kind() == constant.Float {
			value = "1.0 * " + value // The exact form is a fraction of integers.
		}
		if basic != nil && basic.Info()&types.IsUntyped != 0 {
			return fmt.Sprintf("const %s = %s", c.Name(), value)
		}
		return fmt.Sprintf("const %s %s = %s", c.Name(), d.typ(c.Type()), value)
	}
	named, ok := obj.Type().(*types.Named)
	if !ok || named.Obj() != obj {
		return types.ObjectString(obj, d.qualify)
	}
	text := fmt.Sprintf("type %s %s", d.typ(named), d.underlying(named.Underlying()))
	methods := slices.SortedFunc(named.Methods(), func(a, b *types.Func) int { return strings.Compare(a.Name(), b.Name()) })
	for _, m := range methods {
		if m.Exported() || d.seals(m) {
			text += fmt.Sprintf("\nfunc (%s) %s", d.typ(m.Signature().Recv().Type()), d.method(m))
		}
	}
	return text
}

func (d describer) method(m *types.Func) string {
	return m.Name() + strings.TrimPrefix(d.typ(m.Type()), "func")
}

// seals reports whether an exported interface has an unexported method of m's name.
func (d describer) seals(m *types.Func) bool {
	return slices.ContainsFunc(d.pkg.Scope().Names(), func(name string) bool {
		t := d.pkg.Scope().Lookup(name).Type()
		found, _, _ := types.LookupFieldOrMethod(t, false, d.pkg, m.Name())
		return ast.IsExported(name) && types.IsInterface(t) && found != nil
	})
}

func (d describer) underlying(t types.Type) string {
	var lines []string
	switch t := t.(type) {
	case *types.Interface:
		for e := range t.EmbeddedTypes() {
			lines = append(lines, d.typ(e))
		}
		for m := range t.ExplicitMethods() {
			lines = append(lines, d.method(m))
		}
		return "interface {\n" + strings.Join(lines, "\n") + "\n}"
	case *types.Struct:
		// Of its hidden fields, all that matters is whether == works.
		hidden := ""
		for f := range t.Fields() {
			switch {
			case f.Embedded():
				lines = append(lines, d.typ(f.Type()))
			case f.Exported():
				lines = append(lines, f.Name()+" "+d.typ(f.Type()))
			case !types.Comparable(f.Type()):
				hidden = "_ func() // hidden fields, not comparable"
			case hidden == "":
				hidden = "_ struct{} // hidden fields"
			}
		}
		return "struct {\n" + strings.TrimSpace(strings.Join(append(lines, hidden), "\n")) + "\n}"
	}
	return d.typ(t)
}
