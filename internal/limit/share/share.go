// Package share says how much of a limit one caller, and one tenant, may take.
package share

import "math"

// A Holder is whom something is counted for: an authenticated caller, or an anonymous
// client's connection. The zero Holder stands for everyone else, and may take all.
type Holder struct {
	Issuer, Subject, Tenant, Conn string
	// Tag names one of the callers of a gateway, or an anonymous session. A client can have any
	// number of them, so it only divides the share of the Whole.
	Tag string
}

// Whole returns the holder with all of its tags.
func (h Holder) Whole() Holder {
	h.Tag = ""
	return h
}

// A Percent is how much a Holder may take of what the others have left. At 75, one
// holder alone gets three quarters and two get three sevenths each, so a newcomer
// finds room however many are busy. From 100 there is no share.
type Percent int

// UsedUp reports whether a holder has its whole share, given what is still free.
func (p Percent) UsedUp(h Holder, own, free int) bool {
	return h != Holder{} && p < 100 && float64(own)*float64(100-p) >= float64(free)*float64(p)
}

// LeftTo returns how much of what is free a holder's tenant may still take, given what the
// tenant has. A tenant has a share as a holder does, and its holders share that in turn. A
// holder with no tenant may draw on all that is free.
func (p Percent) LeftTo(h Holder, tenantHas, free int) int {
	if h.Tenant == "" {
		return free
	}
	return p.Left(tenantHas, free)
}

// LeftToTags returns how much of what is free a holder's tags may still take together, given what
// the Whole has. Each tag has a share of that.
func (p Percent) LeftToTags(h Holder, wholeHas, free int) int {
	if h.Whole() == (Holder{}) {
		return free
	}
	return p.Left(wholeHas, free)
}

// Left returns what remains of a share, given what is taken of it and what is free.
func (p Percent) Left(has, free int) int {
	if p >= 100 {
		return free
	}
	return int(math.Ceil((float64(free)*float64(p) - float64(has)*float64(100-p)) / 100))
}
