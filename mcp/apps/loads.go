package apps

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2"
	"github.com/tdewolff/parse/v2/js"
)

type loadKind int

const (
	staticImport loadKind = iota
	dynamicImport
	worker
)

// A load is a place where a script names other code.
type load struct {
	kind      loadKind
	written   string // As in the source, with its quotes.
	specifier string // Only the start, if computed is set.
	computed  bool
	json      bool
	optional  bool // The script may never get here.
	caught    bool // The script goes on after a failure.
}

var (
	// importAttributes matches a specifier and its attributes, which the parser lacks.
	importAttributes = regexp.MustCompile(`("[^"\n]*"|'[^'\n]*')\s*with\s*(\{[^{}]*\})`)
	jsonType         = regexp.MustCompile("[\"'`]json[\"'`]")
)

// loadsIn returns the imports and workers of a script. One that surely runs may also be there as optional.
func loadsIn(text string) (loads []load) {
	if !strings.Contains(text, "import") && !strings.Contains(text, "export") && !strings.Contains(text, "Worker") {
		return nil
	}
	isJSON := map[string]bool{}
	tree, err := js.Parse(parse.NewInputString(text), js.Options{})
	if err != nil {
		for _, m := range importAttributes.FindAllStringSubmatch(text, -1) {
			isJSON[m[1]] = jsonType.MatchString(m[2])
		}
		text = importAttributes.ReplaceAllString(text, "$1")
		tree, err = js.Parse(parse.NewInputString(text), js.Options{})
	}
	if err != nil {
		loads = leadingImports(text)
	} else {
		js.Walk(loadFinder{constants: constantsOf(tree), loads: &loads, called: map[js.INode]bool{}, left: new(bool)}, tree)
	}
	for i, l := range loads {
		loads[i].json = l.json || isJSON[l.written]
	}
	return loads
}

type loadFinder struct {
	constants constants
	loads     *[]load
	called    map[js.INode]bool // The functions that surely run.
	left      *bool             // The present function may have returned.

	optional, caught bool // As in a load.
}

func (f loadFinder) Enter(node js.INode) js.IVisitor {
	f.optional = f.optional || *f.left
	switch n := node.(type) {
	case *js.ImportStmt:
		*f.loads = append(*f.loads, importOf(n.Module))
	case *js.ExportStmt:
		if n.Module != nil {
			*f.loads = append(*f.loads, importOf(n.Module))
		}
	case *js.CallExpr:
		f.caught = f.caught || catchesImport(n)
		if isImportCall(n) {
			json := len(n.Args.List) > 1 && jsonType.MatchString(n.Args.List[1].String())
			f.add(load{kind: dynamicImport, json: json}, n.Args.List[0].Value)
		} else {
			f.call(f.constants.functionOf(n.X))
		}
	case *js.NewExpr:
		if url := constructed(n, "Worker", "SharedWorker"); url != nil {
			f.add(load{kind: worker}, url)
		} else {
			f.call(f.constants.functionOf(n.X))
		}
	case *js.FuncDecl, *js.ArrowFunc, *js.MethodDecl, *js.ClassDecl:
		f.optional, f.left = true, new(bool)
	case *js.IfStmt, *js.SwitchStmt, *js.CondExpr, *js.ForStmt, *js.ForInStmt, *js.ForOfStmt, *js.WhileStmt, *js.LabelledStmt:
		f.optional = true
	case *js.BinaryExpr:
		f.optional = f.optional || n.Op != js.EqToken
	case *js.TryStmt:
		f.caught = f.caught || n.Catch != nil
	}
	return f
}

func (f loadFinder) Exit(node js.INode) {
	switch node.(type) {
	case *js.ReturnStmt, *js.ThrowStmt:
		*f.left = true
	}
}

// call reads the body of a function again, if it surely runs. function may be nil.
func (f loadFinder) call(function js.INode) {
	if f.optional || f.caught || f.called[function] {
		return
	}
	f.called[function], f.left = true, new(bool)
	switch n := function.(type) {
	case *js.ArrowFunc:
		js.Walk(f, &n.Body)
	case *js.FuncDecl:
		if !n.Generator {
			js.Walk(f, &n.Body)
		}
	}
}

// knownSite matches the start of a specifier whose rest cannot change where it is loaded from.
var knownSite = regexp.MustCompile(`^(data:|(\w+:)?//[^/]+/|/?[^/:]+/)`)

// add notes a load whose specifier is an expression, if enough of that is known.
func (f loadFinder) add(l load, specifier js.IExpr) {
	known := f.constants.textOf(specifier)
	if !known.whole && !knownSite.MatchString(known.start) {
		return
	}
	l.written, l.specifier, l.computed, l.optional, l.caught = strconv.Quote(known.start), known.start, !known.whole, f.optional, f.caught
	if template, ok := specifier.(*js.TemplateExpr); ok && len(template.List) == 0 {
		l.written = string(template.Tail)
	}
	*f.loads = append(*f.loads, l)
}

// catchesImport reports whether a call handles the failure of a chain that starts with import().
func catchesImport(call *js.CallExpr) bool {
	method, ok := call.X.(*js.DotExpr)
	if !ok || method.Y.String() != "catch" && (method.Y.String() != "then" || len(call.Args.List) < 2) {
		return false
	}
	for ok && !isImportCall(method.X) {
		if call, ok = method.X.(*js.CallExpr); ok {
			method, ok = call.X.(*js.DotExpr)
		}
	}
	return ok
}

func isImportCall(expr js.IExpr) bool {
	call, ok := expr.(*js.CallExpr)
	if !ok || len(call.Args.List) == 0 {
		return false
	}
	callee, ok := call.X.(*js.LiteralExpr)
	return ok && callee.TokenType == js.ImportToken
}

func importOf(literal []byte) load {
	return load{kind: staticImport, written: string(literal), specifier: unquote(string(literal))}
}

// leadingImports reads the declarations at the start of a script whose syntax is newer
// than the parser, as "using" is. The rest is left for the browser to judge.
func leadingImports(text string) (loads []load) {
	lexer := js.NewLexer(parse.NewInputString(text))
	previous, inDeclaration := js.ErrorToken, false
	for {
		kind, data := lexer.Next()
		switch {
		case kind == js.WhitespaceToken || kind == js.LineTerminatorToken || kind == js.CommentToken || kind == js.CommentLineTerminatorToken:
			continue
		case kind == js.ErrorToken:
			return loads
		case inDeclaration && kind == js.StringToken && (previous == js.FromToken || previous == js.ImportToken):
			loads, inDeclaration = append(loads, importOf(data)), false
		case inDeclaration && (js.IsIdentifierName(kind) || len(data) == 1 && strings.Contains("{},*", string(data))):
		case kind == js.ImportToken || kind == js.ExportToken:
			inDeclaration = true
		case kind == js.SemicolonToken || kind == js.StringToken: // A string is a directive, such as "use client".
			inDeclaration = false
		default:
			return loads
		}
		previous = kind
	}
}
