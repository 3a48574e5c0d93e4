package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// enforceFormat makes n, the node of a field or of its elements, refuse what is not of
// the format that the field's tag names. A result is not held to it, since a zero
// value fits few formats.
func (reg *registry) enforceFormat(n *node, name string, fieldType reflect.Type, use Use) error {
	t := reg.leafType(fieldType)
	custom := reg.custom[t]
	if t == timeType && name != "date" && name != "date-time" && custom.marshalers == nil && custom.unmarshalers == nil {
		return fmt.Errorf("a time.Time is a date or a date-time; use a string for the format %q", name)
	}
	f := reg.formatFor(t, name)
	switch {
	case use == Output && name == "date" && reg.writesOnlyTimestamps(t):
		return fmt.Errorf("%v cannot write a date; use time.Time", t)
	case use == Output:
		n.format = nil
		return nil
	case f == nil:
		return checkFormatSpelling(name)
	case n.target().kinds&kindString == 0:
		return fmt.Errorf("%q suits a string, not %v", name, n)
	case n.ref != nil && !n.written:
		return errors.New("it cannot change the schema of a type that is recursive or supplies its own")
	case name == "date" && reg.readsOnlyTimestamps(t):
		return fmt.Errorf("%v cannot read a date; use time.Time", t)
	}
	n.separate()
	n.format = f
	return nil
}

// formatFor returns the format of a name for strings that are decoded into t, or nil.
func (reg *registry) formatFor(t reflect.Type, name string) *format {
	if t == timeType && name == "date-time" && reg.custom[t].unmarshalers == nil {
		return goTime
	}
	return formats[name]
}

// leafType returns the type of the values within t's lists and maps, or else of t's own.
func (reg *registry) leafType(t reflect.Type) reflect.Type {
	t = valueType(t)
	for seen := []reflect.Type{}; reg.elementType(t) != nil && !slices.Contains(seen, t); t = valueType(t.Elem()) {
		seen = append(seen, t)
	}
	return t
}

// readsOnlyTimestamps is true of most types that wrap a time.Time.
func (reg *registry) readsOnlyTimestamps(t reflect.Type) bool {
	reads := func(value string) bool { return reg.Unmarshal([]byte(value), reflect.New(t).Interface()) == nil }
	return t != nil && !reads(`"2006-01-02"`) && reads(`"2006-01-02T00:00:00Z"`)
}

// writesOnlyTimestamps is true of most such types too. Only the clock of a time.Time itself is cut.
func (reg *registry) writesOnlyTimestamps(t reflect.Type) bool {
	if t == nil || t == timeType && reg.custom[t].marshalers == nil {
		return false
	}
	defer func() { _ = recover() }() // A result's type need not work as a zero value.
	v := reflect.New(t).Interface()
	if reg.Unmarshal([]byte(`"2006-01-02"`), v) != nil && reg.Unmarshal([]byte(`"2006-01-02T00:00:00Z"`), v) != nil {
		return false
	}
	data, err := reg.Marshal(v)
	return err == nil && mayHoldTimestamp(data)
}

// checkFormatSpelling refuses a name such as "datetime", which would not be enforced.
func checkFormatSpelling(name string) error {
	bare := strings.NewReplacer("-", "", "_", "", " ", "")
	for known := range formats {
		if strings.EqualFold(bare.Replace(name), bare.Replace(known)) {
			return fmt.Errorf("%q is not enforced; did you mean %q?", name, known)
		}
	}
	return nil
}
