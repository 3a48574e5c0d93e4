package config

import (
	"errors"
	"slices"
	"strings"
)

// A reader takes typed values from a file. It collects mistakes, so that one run reports
// them all.
type reader struct {
	faults   []error
	warnings []error
}

func (r *reader) err() error { return errors.Join(r.faults...) }

func (r *reader) fail(v Value, format string, args ...any) {
	r.faults = addOnce(r.faults, v.Errorf(format, args...))
}

func (r *reader) warn(v Value, format string, args ...any) {
	r.warnings = addOnce(r.warnings, v.Errorf(format, args...))
}

const cannotEnforce = "this looks like a restriction, and it cannot be enforced here; remove it to go on without it"

// maxReports bounds the mistakes, and the warnings, of one reader.
const maxReports = 100

func addOnce(list []error, err error) []error {
	if err == nil || len(list) == maxReports || slices.ContainsFunc(list, func(e error) bool { return e.Error() == err.Error() }) {
		return list
	}
	return append(list, err)
}

func read[T any](r *reader, v Value) (value T) {
	r.faults = addOnce(r.faults, v.decode(&value))
	return value
}

// text returns a string as it is written.
func (r *reader) text(v Value) string { return read[string](r, v) }

func (r *reader) list(v Value) []Value {
	if v.isSet() && v.kind() != '[' {
		r.fail(v, "want a list")
		return nil
	}
	return v.children()
}

func (r *reader) object(v Value) []Value {
	if v.isSet() && v.kind() != '{' {
		r.fail(v, "want an object")
		return nil
	}
	return v.children()
}

// one returns the member of v that has one of several names for the same setting.
func (r *reader) one(v Value, keys ...string) Value {
	found := v.all(keys...)
	if len(found) == 0 {
		return v.Get(keys[0])
	}
	for _, other := range found[1:] {
		if !sameJSON(other, found[0]) {
			r.fail(other, "%q sets the same thing; keep one", found[0].key())
		}
	}
	return found[0]
}

func sameJSON(a, b Value) bool {
	return strings.TrimSpace(a.node.String()) == strings.TrimSpace(b.node.String())
}
