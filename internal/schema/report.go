package schema

import (
	"errors"
	"fmt"
	"slices"
)

var (
	errEnoughFaults = errors.New("more faults are not shown")
	// errAborted ends a check whose last fault says why.
	errAborted = errors.New("the check was abandoned")
)

// A report knows where a check has got to, and collects its faults.
type report struct {
	path       []step
	faults     faults
	faultCount int    // In the current trial, or else reported.
	note       string // Follows each fault.
	trial      trial
}

// leave goes one step up.
func (r *report) leave() { r.path = r.path[:len(r.path)-1] }

func (r *report) endsAtFirstFault() bool { return r.trial.patience == 1 }

// fault records what is wrong with the current value. A trial only weighs it.
func (r *report) fault(format string, args ...any) error {
	r.faultCount++
	if t := &r.trial; t.patience > 0 {
		if len(r.path) <= t.depth+1 {
			t.distance += nearFault
		}
		if r.faultCount >= t.patience {
			return errEnoughFaults
		}
		return nil
	}
	if r.faultCount > maxFaults {
		return errEnoughFaults
	}
	line := located(r.path, fmt.Sprintf(format, args...))
	if r.note != "" {
		line += " (" + r.note + ")"
	}
	if !slices.Contains(r.faults, line) {
		r.faults = append(r.faults, line)
	}
	return nil
}

func (r *report) childFault(at step, format string, args ...any) error {
	r.path = append(r.path, at)
	defer r.leave()
	return r.fault(format, args...)
}

// unexpected records a value of the wrong type, or one that is not in an enum.
func (r *report) unexpected(n *node, got []byte) error {
	if r.trial.patience > 0 {
		r.trial.weigh(n, r.path, got)
		return r.fault("")
	}
	return r.fault("expected %v, got %s", n, excerpt(got))
}

// abort refuses the whole value, from within a trial too.
func (r *report) abort(format string, args ...any) error {
	r.faults = append(r.faults, located(r.path, fmt.Sprintf(format, args...)))
	return errAborted
}
