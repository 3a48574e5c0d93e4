package gateway

import (
	"context"
	"slices"
	"time"
)

const (
	// laneWidth is how many requests for one page may be open while they are in time. With two,
	// one lost reply holds up nobody else. One more is sent when both are late.
	laneWidth = 2
	// maxFlightsOfOne bounds one caller's requests that are in time. Other callers wait behind
	// them at an upstream that makes one list at a time. As many again may be late.
	maxFlightsOfOne = 8
)

// A lane is one page of a list on one connection.
type lane struct {
	line *line
	ask
}

// A flight is a request for a page. It outlives its waiters, so that the gateway learns how long
// the upstream takes.
type flight struct {
	lane
	number int64
	caller owner // With no session.
	cancel context.CancelCauseFunc
	sent   time.Time
	since  time.Time // When it was sent, or when the upstream last answered an earlier request.
}

// traffic is the open requests for one list of an upstream. It decides when to ask, and how long
// to wait. Its queue's lock guards it.
type traffic struct {
	opts    *Options
	flights []*flight     // Oldest first.
	slowest time.Duration // Of the recent pages.
}

// allowance returns how long a list waits for a page.
func (t *traffic) allowance() time.Duration {
	return min(max(t.opts.ListTimeout, 3*t.slowest), t.opts.longestListWait())
}

func (t *traffic) where(is func(*flight) bool) (flights []*flight) {
	for _, f := range t.flights {
		if is(f) {
			flights = append(flights, f)
		}
	}
	return flights
}

func (t *traffic) in(l lane) []*flight {
	return t.where(func(f *flight) bool { return f.lane == l })
}

func (t *traffic) of(caller owner) []*flight {
	return t.where(func(f *flight) bool { return f.caller == caller })
}

// isLate reports whether a page is late, and has been asked for again.
func (t *traffic) isLate(l lane) bool {
	open := t.in(l)
	return len(open) > 1 && time.Since(open[0].since) >= t.allowance()
}

// giveUp reports whether a caller has waited long enough for a page. Time behind requests that
// are being answered counts only against the longest wait.
func (t *traffic) giveUp(l lane, caller owner, came time.Time) bool {
	ahead := append(t.in(l), t.of(caller)...)
	if len(ahead) > 0 && min(time.Since(came), time.Since(ahead[0].since)) >= t.allowance() {
		t.slowest = 0 // Waiting longer has not helped.
		return true
	}
	return time.Since(came) >= t.opts.longestListWait()
}

// hasRoom reports whether to send a request for a caller. A reply may have been lost, so another
// goes just before the caller would give up. The patient wait longer for a third, since a slow
// upstream may work through them all.
func (t *traffic) hasRoom(l lane, caller owner, w want) bool {
	doubt := t.allowance() / 10 * 9
	inTime := t.where(func(f *flight) bool { return f.caller == caller && time.Since(f.since) < doubt })
	switch open := t.in(l); {
	case len(inTime) >= maxFlightsOfOne:
		return false
	case len(open) == 0:
		return true
	case len(open) < laneWidth && open[len(open)-1].number <= w.after:
		return true
	case len(open) >= laneWidth && w.patient:
		return time.Since(open[len(open)-1].since) >= 4*doubt
	default:
		return time.Since(open[len(open)-1].since) >= doubt
	}
}

// add drops a late request if the lane or the caller has too many. The oldest stay, or a slow
// upstream would never finish one.
func (t *traffic) add(f *flight) {
	if open := t.in(f.lane); len(open) > laneWidth {
		t.drop(func(other *flight) bool { return other == open[laneWidth] })
	}
	if own := t.of(f.caller); len(own) >= 2*maxFlightsOfOne {
		t.drop(func(other *flight) bool { return other == own[maxFlightsOfOne] })
	}
	f.sent, f.since = time.Now(), time.Now()
	t.flights = append(t.flights, f)
}

// remove ends a flight, and reports false if it had been dropped. An answer makes the earlier
// requests for its page needless.
func (t *traffic) remove(f *flight, answered bool) bool {
	i := slices.Index(t.flights, f)
	if i < 0 {
		return false
	}
	if answered {
		if f.cursor == "" { // Earlier pages count less with each pass over the list.
			t.slowest /= 2
		}
		t.slowest = max(t.slowest, time.Since(f.sent))
		for _, later := range t.flights[i+1:] {
			later.since = time.Now()
		}
	}
	t.drop(func(other *flight) bool {
		return other == f || answered && other.lane == f.lane && other.number < f.number
	})
	return true
}

func (t *traffic) drop(needless func(*flight) bool) {
	t.flights = slices.DeleteFunc(t.flights, func(f *flight) bool {
		if needless(f) {
			f.cancel(nil)
		}
		return needless(f)
	})
}
