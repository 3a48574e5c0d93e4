package apps

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// maxJoinedBytes bounds what constants that repeat each other can make of a small script.
const maxJoinedBytes = 2 << 10

// A knownText is what is known of a string before its script runs.
type knownText struct {
	start string
	whole bool
}

func (t knownText) join(next knownText) knownText {
	if !t.whole || t.start != "" && len(t.start)+len(next.start) > maxJoinedBytes {
		return knownText{start: t.start}
	}
	return knownText{t.start + next.start, next.whole}
}

// constants are the strings and the functions that a script gives fixed names.
type constants struct {
	texts     map[*js.Var]knownText
	functions map[*js.Var]js.INode
}

func constantsOf(tree *js.AST) constants {
	c := constants{map[*js.Var]knownText{}, map[*js.Var]js.INode{}}
	js.Walk(c, tree)
	return c
}

func (c constants) Enter(node js.INode) js.IVisitor {
	switch n := node.(type) {
	case *js.FuncDecl:
		if n.Name != nil {
			c.functions[declared(n.Name)] = n
		}
	case *js.VarDecl:
		for _, b := range n.List {
			if name, ok := b.Binding.(*js.Var); ok && n.TokenType == js.ConstToken {
				c.texts[declared(name)], c.functions[declared(name)] = c.textOf(b.Default), c.functionOf(b.Default)
			}
		}
	}
	return c
}

func (constants) Exit(js.INode) {}

// functionOf returns the function that an expression stands for, or nil.
func (c constants) functionOf(expr js.IExpr) js.INode {
	switch n := expr.(type) {
	case *js.FuncDecl, *js.ArrowFunc:
		return n
	case *js.GroupExpr:
		return c.functionOf(n.X)
	case *js.Var:
		return c.functions[declared(n)]
	}
	return nil
}

func (c constants) textOf(expr js.IExpr) knownText {
	switch n := expr.(type) {
	case *js.LiteralExpr:
		if n.TokenType == js.StringToken {
			return knownText{unquote(string(n.Data)), true}
		}
	case *js.Var:
		return c.texts[declared(n)]
	case *js.TemplateExpr:
		t := knownText{whole: n.Tag == nil}
		for _, part := range n.List {
			t = t.join(knownText{unquote(strings.TrimSuffix(string(part.Value), "{")), true}).join(c.textOf(part.Expr))
		}
		return t.join(knownText{unquote(string(n.Tail)), true})
	case *js.GroupExpr:
		return c.textOf(n.X)
	case *js.BinaryExpr:
		if n.Op == js.AddToken {
			return c.textOf(n.X).join(c.textOf(n.Y))
		}
	case *js.DotExpr:
		if n.Y.String() == "href" {
			return c.textOf(n.X)
		}
	case *js.NewExpr: // Bundlers write new URL("a.js", import.meta.url) for a file beside the script.
		if url := constructed(n, "URL"); url != nil && (len(n.Args.List) == 1 || strings.Contains(n.Args.List[1].String(), "import.meta")) {
			return c.textOf(url)
		}
	}
	return knownText{}
}

// declared returns the variable that a use refers to.
func declared(v *js.Var) *js.Var {
	for v.Link != nil {
		v = v.Link
	}
	return v
}

// constructed returns the first argument of a new expression for one of the browser's classes.
func constructed(n *js.NewExpr, classes ...string) js.IExpr {
	class, ok := n.X.(*js.Var)
	if !ok || n.Args == nil || len(n.Args.List) == 0 || declared(class).Decl != js.NoDecl || !slices.Contains(classes, string(class.Name())) {
		return nil
	}
	return n.Args.List[0].Value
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
