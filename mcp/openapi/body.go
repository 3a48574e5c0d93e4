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
	twin     *body  // The multipart form of JSON or a form, for the calls that have a file.
	required bool
	open     bool    // Arguments that the tool does not list are further fields.
	others   *schema // Their schema. Nil once the tool is made.

	othersAreFiles bool
	subjects       []string // The properties with a credential's usual name that a JSON body requires.

	needed    arguments // The required fields.
	minFields int
	rules     []fieldRule
}

// otherField returns an argument for a field that the document does not name.
func (b *body) otherField(name, key string) *argument {
	return &argument{name: name, key: key, in: inField, format: format{style: fieldStyle}, binary: b.othersAreFiles}
}

func (b *body) describeRules(subject string) (text string) {
	for _, rule := range b.rules {
		text += " " + subject + " needs " + rule.String() + "."
	}
	return text
}

func (b *body) dropIdleRules() {
	b.rules = slices.DeleteFunc(b.rules, func(rule fieldRule) bool { return !rule.applies() })
}

// checkFields refuses a body that lacks fields, or has some that exclude each other.
func (b *body) checkFields(fields []binding) error {
	present := map[*argument]bool{}
	for _, field := range fields {
		present[field.argument] = true
	}
	missing := func(a *argument) bool { return !present[a] }
	if a := b.needed.find(func(a *argument) bool { return !a.hidden && missing(a) }); a != nil {
		return fmt.Errorf("argument %q is required with the other fields of the body", a.name)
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
