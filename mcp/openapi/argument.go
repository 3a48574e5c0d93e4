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

	format
	fields   map[string]format // Of the members of a value that is a whole form.
	binary   bool              // The argument is base64, and the API gets the bytes.
	filename *argument         // Names a file in a multipart body, and makes one of a value that may be text.

	// These are for a body that has a twin.
	part     *argument // What it is in a call with a file. Nil if the twin lacks it.
	partOnly bool      // A call without a file cannot have it.
	rival    *argument // Has the same key and another meaning, in a call without a file.

	hidden bool
	fixed  func(context.Context) (any, error)
}

// A format is how the value of a parameter or a field is written.
type format struct {
	style    style
	media    string // Of a parameter's content, or of a part. That of a file may be a list of ranges.
	itemwise bool   // Each item of a list has the media type, and not the list as a whole.
}

// jsonTexts returns the texts of a value whose media type is JSON.
func (f format) jsonTexts(v value) []string {
	items := []value{v}
	if f.itemwise {
		items = itemsOf(v)
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, string(compact(item)))
	}
	return texts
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

func (list arguments) fieldsByKey() map[string]*argument {
	fields := map[string]*argument{}
	for _, a := range list {
		if a.in == inField {
			fields[a.key] = a
		}
	}
	return fields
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
