package openapi

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// An argument is one top-level argument of a tool.
type argument struct {
	name        string // In the tool.
	key         string // In the request.
	in          location
	required    bool
	description string
	schema      *schema // Nil once the tool is made, so that the document can be freed.
	types       types   // Those of the schema.

	style    style
	media    string    // The media type of a parameter's content, or of a part.
	binary   bool      // The argument is base64, and the API gets the bytes.
	filename *argument // Names the file, in a multipart body.

	hidden bool
	fixed  func(context.Context) (any, error)
}

// arguments are in the order in which a tool lists them.
type arguments []*argument

func (list arguments) named(name string) *argument {
	return list.find(func(a *argument) bool { return a.name == name })
}

func (list arguments) parameter(in location, key string) *argument {
	return list.find(func(a *argument) bool {
		return a.in == in && (a.key == key || in == inHeader && strings.EqualFold(a.key, key))
	})
}

func (list arguments) find(matches func(*argument) bool) *argument {
	if i := slices.IndexFunc(list, matches); i >= 0 {
		return list[i]
	}
	return nil
}

// A binding is an argument with its value in one call.
type binding struct {
	*argument
	value value
}

func (b binding) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("argument %q: %w", b.name, err)
}

// expand writes a binding for a path or a header.
func (b binding) expand(escape func(string) string) (string, error) {
	if isJSON(b.media) {
		return escape(string(compact(b.value))), nil
	}
	text, err := b.style.expand(b.key, b.value, escape)
	return text, b.blame(err)
}
