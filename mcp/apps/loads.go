package apps

import (
	"regexp"
	"slices"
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
	specifier string // Only the start, if the script computes the rest.
	json      bool
	// optional is set if the script may not get here, or goes on after a failure.
	optional bool
}

// loadsIn returns the imports and workers of a script.
func loadsIn(text string) (loads []load) {
	if !strings.Contains(text, "import") && !strings.Contains(text, "export") && !strings.Contains(text, "Worker") {
		return nil
	}
	tree, err := js.Parse(parse.NewInputString(text), js.Options{})
	if err != nil {
		return leadingImports(text)
	}
	js.Walk(loadFinder{loads: &loads}, tree)
	return loads
}

type loadFinder struct {
	loads    *[]load
	optional bool
}

func (f loadFinder) Enter(node js.INode) js.IVisitor {
	switch n := node.(type) {
	case *js.ImportStmt:
		*f.loads = append(*f.loads, importOf(n.Module))
	case *js.ExportStmt:
		if n.Module != nil {
			*f.loads = append(*f.loads, importOf(n.Module))
		}
	case *js.CallExpr:
		if isImportCall(n) {
			json := len(n.Args.List) > 1 && jsonType.MatchString(n.Args.List[1].String())
			f.add(load{kind: dynamicImport, json: json}, n.Args.List[0].Value)
		}
	case *js.NewExpr:
		if url := constructed(n, "Worker", "SharedWorker"); url != nil {
			f.add(load{kind: worker}, url)
		}
	case *js.FuncDecl, *js.ArrowFunc, *js.MethodDecl, *js.ClassDecl, *js.IfStmt, *js.SwitchStmt, *js.TryStmt, *js.CondExpr:
		f.optional = true
	case *js.BinaryExpr:
		f.optional = f.optional || n.Op != js.EqToken
	case *js.DotExpr:
		f.optional = f.optional || n.Y.String() == "catch"
	case *js.ExprStmt: // Nothing waits for the result of such a call.
		f.optional = f.optional || isImportCall(n.Value)
	}
	return f
}

func (loadFinder) Exit(js.INode) {}

var (
	jsonType = regexp.MustCompile("[\"'`]json[\"'`]")
	// knownSite matches the start of a specifier whose rest cannot change where it is loaded from.
	knownSite = regexp.MustCompile(`^(data:|(\w+:)?//[^/]+/|/?[^/:]+/)`)
)

// add notes a load whose specifier is an expression, if enough of that is written out.
func (f loadFinder) add(l load, specifier js.IExpr) {
	written, whole := leadingString(specifier)
	if written == "" {
		return
	}
	l.written, l.specifier, l.optional = written, unquote(written), f.optional || !whole
	if whole || knownSite.MatchString(l.specifier) {
		*f.loads = append(*f.loads, l)
	}
}

// leadingString returns the literal that an expression's value starts with, or "".
func leadingString(expr js.IExpr) (literal string, whole bool) {
	switch n := expr.(type) {
	case *js.LiteralExpr:
		if n.TokenType == js.StringToken {
			return string(n.Data), true
		}
	case *js.TemplateExpr:
		if n.Tag == nil && len(n.List) == 0 {
			return string(n.Tail), true
		} else if n.Tag == nil {
			return strings.TrimSuffix(string(n.List[0].Value), "${") + "`", false
		}
	case *js.GroupExpr:
		return leadingString(n.X)
	case *js.BinaryExpr:
		if n.Op != js.AddToken {
			break
		}
		if literal, whole = leadingString(n.X); whole && unquote(literal) == "" {
			return leadingString(n.Y)
		}
		return literal, false
	case *js.DotExpr:
		if n.Y.String() == "href" {
			return leadingString(n.X)
		}
	case *js.NewExpr: // Bundlers write new URL("a.js", import.meta.url) for a file beside the script.
		if url := constructed(n, "URL"); url != nil && (len(n.Args.List) == 1 || strings.Contains(n.Args.List[1].String(), "import.meta")) {
			return leadingString(url)
		}
	}
	return "", false
}

func isImportCall(expr js.IExpr) bool {
	call, ok := expr.(*js.CallExpr)
	if !ok || len(call.Args.List) == 0 {
		return false
	}
	callee, ok := call.X.(*js.LiteralExpr)
	return ok && callee.TokenType == js.ImportToken
}

// constructed returns the first argument of a new expression for one of the browser's classes.
func constructed(n *js.NewExpr, classes ...string) js.IExpr {
	class, ok := n.X.(*js.Var)
	if !ok || n.Args == nil || len(n.Args.List) == 0 {
		return nil
	}
	for class.Link != nil {
		class = class.Link
	}
	if class.Decl != js.NoDecl || !slices.Contains(classes, string(class.Data)) {
		return nil
	}
	return n.Args.List[0].Value
}

func importOf(literal []byte) load {
	return load{kind: staticImport, written: string(literal), specifier: unquote(string(literal))}
}

// leadingImports reads the declarations at the start of a script whose syntax is newer
// than the parser, as import attributes are. The rest is left for the browser to judge.
func leadingImports(text string) (loads []load) {
	lexer := js.NewLexer(parse.NewInputString(text))
	previous, inDeclaration, inAttributes := js.ErrorToken, false, false
	for {
		kind, data := lexer.Next()
		switch {
		case kind == js.WhitespaceToken || kind == js.LineTerminatorToken || kind == js.CommentToken || kind == js.CommentLineTerminatorToken:
			continue
		case kind == js.ErrorToken:
			return loads
		case inAttributes:
			loads[len(loads)-1].json = loads[len(loads)-1].json || jsonType.Match(data)
			inAttributes = kind != js.CloseBraceToken
		case inDeclaration && kind == js.StringToken && (previous == js.FromToken || previous == js.ImportToken):
			loads, inDeclaration = append(loads, importOf(data)), false
		case inDeclaration && (js.IsIdentifierName(kind) || len(data) == 1 && strings.Contains("{},*", string(data))):
		case kind == js.ImportToken || kind == js.ExportToken:
			inDeclaration = true
		case kind == js.WithToken && len(loads) > 0:
			inAttributes = true
		case kind == js.SemicolonToken || kind == js.StringToken: // A string is a directive, such as "use client".
			inDeclaration = false
		default:
			return loads
		}
		previous = kind
	}
}

var stringEscape = regexp.MustCompile(`(?s)\\(?:x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|u\{[[:xdigit:]]+\}|.)`)

// unquote returns the value of a string literal that holds a URL.
func unquote(literal string) string {
	return stringEscape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(escape string) string {
		if code, err := strconv.ParseInt(strings.Trim(escape[2:], "{}"), 16, 32); err == nil {
			return string(rune(code))
		}
		return strings.TrimSuffix(escape[1:], "\n")
	})
}
