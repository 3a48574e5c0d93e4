package openapi

import (
	"errors"
	"fmt"
	"slices"
)

// settleTwin applies the author's changes to the twin. A file is no way around an argument
// that the author has fixed or hidden.
func (r *route) settleTwin() {
	if r.body.twin == nil {
		return
	}
	barred := r.arguments.find(func(a *argument) bool {
		return a.part == nil && !a.partOnly && (a.in == inField && a.fixed != nil || a.in == inBody && a.hidden)
	}) != nil
	takesFile := false
	for _, a := range r.arguments {
		if part := a.part; part != nil {
			a.hidden = a.hidden || barred && (a.partOnly || a.binary) || a.rival != nil && a.rival.hidden
			part.name, part.fixed, part.hidden, part.schema = a.name, a.fixed, part.hidden || a.hidden, nil
			if part.filename != nil {
				takesFile = takesFile || !part.hidden && !barred || part.fixed != nil
				part.filename.hidden = part.filename.hidden || part.hidden && part.fixed == nil
			}
		}
	}
	r.body.twin.dropIdleRules()
	if !takesFile {
		r.body.twin, r.arguments = nil, slices.DeleteFunc(r.arguments, func(a *argument) bool { return a.partOnly })
	}
}

// usage says how an argument of the body depends on a file. required reports whether
// calls need it both with and without one.
func (b *body) usage(a *argument) (note string, required bool) {
	if b.twin == nil || a.in != inField && a.in != inBody {
		return "", a.required
	}
	isPart := a.part != nil && !a.part.hidden
	switch withFile := isPart && a.part.required; {
	case a.required && withFile:
		return "", true
	case a.required && !isPart:
		return "Required without a file, and not taken with one.", false
	case a.required:
		return "Required without a file.", false
	case !isPart:
		return "Not taken with a file.", false
	case a.binary:
		return "", false
	case a.partOnly && withFile:
		return "Required with a file, and not taken without one.", false
	case a.partOnly:
		return "Taken only with a file.", false
	case withFile:
		return "Required with a file.", false
	}
	return "", false
}

// chooseForm returns the form of the body that a call takes, and the bindings for it.
func (r *route) chooseForm(bindings []binding) (*body, []binding, error) {
	if r.body.twin == nil {
		return &r.body, bindings, nil
	}
	file := slices.IndexFunc(bindings, func(b binding) bool { return b.part != nil && binding{b.part, b.value}.holdsFile(bindings) })
	var sent []binding
	for _, b := range bindings {
		switch {
		case b.in != inField && b.in != inBody:
		case file < 0 && b.partOnly:
			if b.fixed == nil && !isUndefined(b.value) {
				return nil, nil, b.blame(errors.New("the API takes it only with a file"))
			}
			continue
		case file < 0:
		case b.part != nil && (!b.part.hidden || b.fixed != nil):
			b.argument = b.part
		case isUndefined(b.value):
			continue
		case !r.body.twin.open || r.body.twin.othersAreFiles || r.arguments.named(b.name) != nil:
			return nil, nil, b.blame(fmt.Errorf("the API does not take it together with %q", bindings[file].name))
		}
		sent = append(sent, b)
	}
	if file < 0 {
		return &r.body, sent, nil
	}
	return r.body.twin, sent, nil
}
