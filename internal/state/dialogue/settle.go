package dialogue

import (
	"errors"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/protocol"
)

// A Raw round is questions and state that a handler made itself.
type Raw struct {
	Requests Round
	State    string
}

// WantsAnswers reports whether a run with open questions failed for want of them.
// A handler may have reworded the error, so any failure counts but a final one.
func WantsAnswers(result protocol.Result, err error) bool {
	if err == nil {
		called, ok := result.(*protocol.CallToolResult)
		return ok && called.IsError
	}
	for _, final := range []error{ErrDeclined, ErrDismissed, ErrInvalidAnswer, ErrAnswerTimeout, ErrNotSupported, errKeyReused} {
		if errors.Is(err, final) {
			return false
		}
	}
	return rpcerr.Coded(err) == nil
}

// Asks reports whether a question is open whose key has the prefix.
func (d *Dialogue) Asks(prefix string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return hasKeyWith(d.pending, prefix)
}

// Waits is Asks that also counts outside work.
func (d *Dialogue) Waits(prefix string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return hasKeyWith(d.pending, prefix) || hasKeyWith(d.outside, prefix)
}

func hasKeyWith[V any](m map[string]V, prefix string) bool {
	for key := range m {
		if strings.HasPrefix(key, prefix) {
			return true
		}
	}
	return false
}

// AwaitOutside notes that the run cannot end before some outside work has.
func (d *Dialogue) AwaitOutside(key string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	set(&d.outside, key, true)
}

// Discard forgets the questions of a run that has ended without needing their
// answers: those whose keys have the prefix. It returns the keys that were open.
func (d *Dialogue) Discard(prefix string) (open []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key := range d.digests {
		if !strings.HasPrefix(key, prefix) {
			continue
		}
		if _, isOpen := d.pending[key]; isOpen {
			open = append(open, key)
		}
		delete(d.pending, key)
		delete(d.digests, key)
	}
	for key := range d.outside {
		if strings.HasPrefix(key, prefix) {
			open = append(open, key)
			delete(d.outside, key)
		}
	}
	slices.Sort(open)
	return open
}

// NextRound ends a run that needs answers. It returns the open questions together
// with those of raw, which may be nil. The round is nil if there is neither, and
// empty if the handler only has to run again.
func (d *Dialogue) NextRound(raw *Raw, maxRounds int) (Round, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	pending, digests := d.pending, d.digests
	d.pending, d.digests = nil, nil
	if raw == nil && len(pending) == 0 {
		return nil, nil
	}
	d.memo.Round++
	if d.memo.Round > maxRounds {
		return nil, rpcerr.Internal("the request needs more than %d rounds of questions (Limits.MaxRounds)", maxRounds)
	}
	d.used, d.memo.Asked = true, map[string]asked{}
	round := Round{}
	for key, q := range pending {
		round[key], d.memo.Asked[key] = q, asked{q.Method, digests[key]}
		delete(d.memo.Answers, key)
	}
	if raw == nil {
		return round, nil
	}
	d.memo.State, d.memo.Responses = raw.State, nil
	for key, q := range raw.Requests {
		err := d.failed[key]
		if err == nil {
			round[key], err = d.client.ShapeQuestion(q)
		}
		if err != nil {
			return nil, Named(key, err)
		}
		d.memo.Asked[key] = asked{Method: q.Method}
	}
	return round, nil
}
