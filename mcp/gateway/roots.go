package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

const (
	rootsKey = "gateway-roots"
	// rootsWait is how long an upstream's request waits for roots, and how long a call
	// waits for the upstream to fetch them.
	rootsWait = 2 * time.Second
	// rootsGrace lets the upstream put roots into effect, which it does not acknowledge.
	rootsGrace = 100 * time.Millisecond
)

// roots serves a legacy upstream that asks for roots outside any call, as many do on
// connecting. A caller can be asked only within a request. So its next call asks first,
// and then tells the upstream that the roots have changed.
type roots struct {
	sharing atomic.Int32  // Calls that wait for the upstream to fetch the roots.
	fetched chan struct{} // The upstream was given the roots.

	mu      sync.Mutex
	asked   bool            // The upstream has asked at some time.
	value   json.RawMessage // Nil until the caller has answered, and after a change.
	given   chan struct{}   // Closed and replaced when value is set.
	waiting int
}

func (r *roots) init() { r.fetched, r.given = make(chan struct{}, 1), make(chan struct{}) }

// answer replies to the upstream's request.
func (r *roots) answer(ctx context.Context) (json.RawMessage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.asked = true; r.value == nil {
		given := r.given
		r.waiting++
		r.mu.Unlock()
		select {
		case <-given:
		case <-ctx.Done():
		case <-time.After(rootsWait):
		}
		r.mu.Lock()
		r.waiting--
	}
	if r.value == nil {
		return nil, errors.New("the gateway has no roots yet, and will say when it has")
	}
	select {
	case r.fetched <- struct{}{}:
	default:
	}
	return r.value, nil
}

func (r *roots) areWanted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.asked && r.value == nil
}

// set stores the caller's roots, or nil, and reports whether a request is waiting for them.
func (r *roots) set(value json.RawMessage) (awaited bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.value = value; value != nil {
		select {
		case <-r.fetched: // That was of the roots before.
		default:
		}
		close(r.given)
		r.given = make(chan struct{})
	}
	return r.waiting > 0
}
