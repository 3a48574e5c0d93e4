// Package due keeps a list in the Store of work that some replica must look at, ordered by
// time. An entry is only a reminder. Several replicas may be given the same one, so the
// work's own record decides which of them acts.
package due

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

// An Entry asks for a look at one piece of work.
type Entry struct {
	At time.Time
	// ID names the work, and has no hyphen. Turn tells its entries apart.
	ID, Turn string
	// Lane groups work that may be slow together, so that it holds up no other. Within a lane,
	// owners take turns.
	Lane, Owner string
}

type record struct {
	Lane  string `json:"lane,omitzero"`
	Owner string `json:"owner,omitzero"`
}

func (e Entry) name() string { return fmt.Sprintf("%015d-%s-%s", e.At.UnixMilli(), e.ID, e.Turn) }

// Is reports whether two entries are one.
func (e Entry) Is(other Entry) bool { return e.name() == other.name() }

func parse(stored kv.Entry) (e Entry, ok bool) {
	at, rest, _ := strings.Cut(stored.Name, "-")
	ms, err := strconv.ParseInt(at, 10, 64)
	r, unreadable := kv.Decode[record](stored.Value)
	if err != nil || unreadable != nil || r == nil {
		return e, false
	}
	e.ID, e.Turn, _ = strings.Cut(rest, "-")
	e.At, e.Lane, e.Owner = time.UnixMilli(ms), r.Lane, r.Owner
	return e, true
}

// Put adds an entry that lasts until expires, unless it is there.
func (q *Queue) Put(ctx context.Context, e Entry, expires time.Time) error {
	value, err := kv.Encode(record{e.Lane, e.Owner})
	if err == nil {
		_, err = q.db.Swap(ctx, q.list+"/"+e.name(), nil, value, time.Until(expires))
	}
	if err == nil && !e.At.After(time.Now()) {
		select {
		case q.wake <- struct{}{}:
		default:
		}
	}
	return err
}

// Delete removes an entry. If that fails, the entry is handed out again.
func (q *Queue) Delete(ctx context.Context, e Entry) {
	if value, err := kv.Encode(record{e.Lane, e.Owner}); err == nil {
		_, _ = q.db.Swap(ctx, q.list+"/"+e.name(), value, nil, 0)
	}
}
