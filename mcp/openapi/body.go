package openapi

import (
	"fmt"
	"slices"
)

// An encoding is how a request's body is written. Of several, the lowest is chosen.
type encoding int

const (
	noBody encoding = iota
	asJSON
	asForm
	asMultipart
	asSequence
	asText
	asBytes
)

// A body describes the body of an operation's requests.
type body struct {
	encoding encoding
	media    string // That of bytes may be a list of ranges.
	fileless string // The JSON type that a multipart body has if it holds no file, if it can have one.
	required bool
	open     bool    // Arguments that the tool does not list are further fields.
	others   *schema // Their schema. Nil once the tool is made.

	othersAreFiles bool
	subjects       []string // The properties that a JSON body requires, in any of its alternatives.

	minFields int
	rules     []fieldRule
}

// otherField returns an argument for a field that the document does not name.
func (b *body) otherField(name, key string) *argument {
	return &argument{name: name, key: key, in: inField, format: format{style: fieldStyle}, binary: b.othersAreFiles}
}

// checkFields refuses a body that lacks fields, or has some that exclude each other.
func (b *body) checkFields(declared arguments, fields []binding) error {
	missing := func(a *argument) bool {
		return !slices.ContainsFunc(fields, func(field binding) bool { return field.argument == a })
	}
	for _, a := range declared {
		if a.in == inField && a.required && !a.hidden && missing(a) {
			return fmt.Errorf("argument %q is required with the other fields of the body", a.name)
		}
	}
	if len(fields) < b.minFields {
		return fmt.Errorf("the body needs at least %d of its fields", b.minFields)
	}
	for _, rule := range b.rules {
		given := 0
		for _, set := range rule.sets {
			if !slices.ContainsFunc(set, missing) {
				given++
			}
		}
		if given == 0 || given > 1 && rule.exactlyOne {
			return fmt.Errorf("the body needs %s", rule)
		}
	}
	return nil
}
