package openapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// An Operation is an operation that is about to become a tool. Options.Edit may
// change it, and must not keep it.
//
// Its methods take the name of an argument as the tool would list it. Naming one that
// the operation lacks makes [Load] fail.
type Operation struct {
	// ID, Method and Path are as in the document. Changing them has no effect.
	ID, Method, Path string
	// Tool has the name, title, description, tags and annotations that the document
	// gives. Change them, or set Scopes or Timeout. The schemas are set afterwards.
	Tool mcp.ToolInfo
	// Keep, if set, trims a JSON response to these fields. A dot goes into an object,
	// and lists are looked through: "id", "user.login", "items.title".
	Keep []string
	// Trim, if set, replaces the body of a successful response, after Keep. It is
	// called concurrently. A tool with Keep or Trim has no output schema.
	Trim func(body []byte) ([]byte, error)

	route    *route
	mistakes []error
}

// Has reports whether the operation has an argument of this name.
func (op *Operation) Has(name string) bool { return op.route.arguments.named(name) != nil }

// Rename gives an argument another name. The API still gets its own.
func (op *Operation) Rename(name, to string) {
	a := op.argument(name)
	switch {
	case !argumentName.MatchString(to):
		op.refuse("%q cannot name an argument: use 1 to 64 letters, digits, dots, _ and -", to)
	case to != name && op.Has(to):
		op.refuse("it already has an argument %q", to)
	default:
		a.name = to
	}
}

// Describe replaces an argument's description.
func (op *Operation) Describe(name, description string) { op.argument(name).description = description }

// Hide removes an argument. The API does not get it, unless Options.Prepare adds it.
func (op *Operation) Hide(name string) { op.argument(name).hidden = true }

// Fix removes an argument, and always sends this value for it. The value is encoded
// with encoding/json.
func (op *Operation) Fix(name string, value any) {
	encoded, err := json.Marshal(value)
	if err != nil {
		op.refuse("the value of %q: %w", name, err)
	}
	op.FixFunc(name, func(context.Context) (any, error) { return json.RawMessage(encoded), nil })
}

// FixFunc is like [Operation.Fix], with a value for each call, such as the caller's
// tenant. The function is called concurrently, and its error ends the call.
func (op *Operation) FixFunc(name string, value func(ctx context.Context) (any, error)) {
	a := op.argument(name)
	a.hidden, a.fixed = true, value
}

// argument returns a spare argument for an unknown name, and records the mistake.
func (op *Operation) argument(name string) *argument {
	if a := op.route.arguments.named(name); a != nil {
		return a
	}
	var names []string
	for _, a := range op.route.arguments {
		names = append(names, a.name)
	}
	op.refuse("it has no argument %q, only %q", name, names)
	return &argument{}
}

func (op *Operation) refuse(format string, args ...any) {
	op.mistakes = append(op.mistakes, fmt.Errorf(format, args...))
}

// edit applies the author's function, and returns the author's mistakes.
func (op *Operation) edit(edit func(*Operation)) error {
	if edit == nil {
		return nil
	}
	edit(op)
	for _, a := range op.route.arguments {
		if a.in == inPath && a.hidden && a.fixed == nil {
			op.refuse("%q is part of the path, so it can be fixed but not hidden", a.name)
		}
	}
	return errors.Join(op.mistakes...)
}

func newOperation(e *endpoint, r *route) *Operation {
	return &Operation{ID: e.id, Method: e.method, Path: e.path, Tool: describe(e), route: r}
}

func describe(e *endpoint) mcp.ToolInfo {
	summary, details := e.summary, e.description
	paragraphs := []string{summary, details}
	if strings.HasPrefix(details, summary) {
		paragraphs = paragraphs[1:]
	}
	if summary+details == "" {
		paragraphs = []string{e.method + " " + e.path}
	}
	if e.deprecated {
		paragraphs = append(paragraphs, "Deprecated.")
	}
	info := mcp.ToolInfo{
		Name:        e.name,
		Description: strings.Join(slices.DeleteFunc(paragraphs, func(p string) bool { return p == "" }), "\n\n"),
		Annotations: annotate(e.method),
		Tags:        e.tags,
	}
	if len(summary) <= 100 && !strings.Contains(summary, "\n") {
		info.Title = summary
	}
	return info
}

func annotate(method string) *protocol.ToolAnnotations {
	if reads(method) {
		return &protocol.ToolAnnotations{ReadOnlyHint: new(true), DestructiveHint: new(false), IdempotentHint: new(true)}
	}
	hints := &protocol.ToolAnnotations{ReadOnlyHint: new(false), IdempotentHint: new(method == "PUT" || method == "DELETE")}
	if method != "POST" { // A POST may only add, or may do anything.
		hints.DestructiveHint = new(true)
	}
	return hints
}
