package openapi

import "math"

const (
	// stepsPerByte is the work that one attempt to write a schema may take, for each byte of its limit.
	stepsPerByte = 4
	// leastSteps keeps a small limit from cutting a schema that fits it.
	leastSteps = 64 << 10
	// visitSteps is the work of a visit to a loaded schema, such as a field that is then left out.
	visitSteps = 8
	// mergedWeight multiplies the steps of an object that is merged from a field's declarations.
	// Any other schema serves all tools, but each level of these can have combinations of its own.
	mergedWeight = 32
)

// An effort is the work of loading a schema. A step is about one node of the document.
type effort struct {
	steps  int
	paidBy *allowance
}

func effortOf(s *schema, parts []node, subtypes int, isMerged bool) *effort {
	steps := len(parts)*(1+len(s.choices)) + len(s.properties)
	for _, part := range parts {
		for _, key := range []string{"properties", "required", "enum", "allOf", "prefixItems"} {
			if n := part.get(key); n.exists() {
				steps += len(n.Content)
			}
		}
	}
	if isMerged && len(s.properties) > 0 {
		steps = (steps + subtypes) * mergedWeight
	}
	return &effort{steps: steps}
}

func (e *effort) size() int {
	if e == nil {
		return 0
	}
	return e.steps
}

// An allowance bounds the work that adds no bytes to a published schema.
type allowance struct{ left int }

func allowanceFor(limit int) *allowance {
	return &allowance{max(leastSteps, min(limit, math.MaxInt/stepsPerByte)*stepsPerByte)}
}

// spend counts a visit to s, and returns it. The first visit pays for loading s even if another
// tool has loaded it, so that a tool's schema does not depend on which others are served.
func (a *allowance) spend(s *schema) *schema {
	a.left -= visitSteps
	if e := s.effort; e != nil && e.paidBy != a {
		a.left, e.paidBy = a.left-e.steps, a
	}
	return s
}
