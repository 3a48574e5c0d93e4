// Package replay keeps the latest events of a legacy request's stream in the Store, so
// that a client can resume the stream on any replica.
package replay

import (
	"context"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/jsonrpc"
)

// A Record is the end of one stream. Its earlier events are in parts under their own
// keys, so that an event does not rewrite all that came before it.
type Record struct {
	Request jsonrpc.ID        `json:"request"`
	Sent    int               `json:"sent"` // The number of the last event, from 1.
	Events  []json.RawMessage `json:"events"`
	Done    bool              `json:"done,omitzero"`
	// Dropped is the number of the last event that is no longer kept. The parts are
	// numbered from FirstPart up to, but not including, NextPart.
	Dropped   int `json:"dropped,omitzero"`
	FirstPart int `json:"firstPart,omitzero"`
	NextPart  int `json:"nextPart,omitzero"`
	// LargeBytes is the length of the last event, if that is too large to be in the record.
	LargeBytes int `json:"largeBytes,omitzero"`
}

// Split reports whether a reader that knows nothing of parts would miss the last event.
func (r *Record) Split() bool { return r.LargeBytes > 0 }

// A Store is safe for concurrent use. A stream's name must hold no colon.
type Store struct {
	db     *kv.DB
	window time.Duration
	quota  *kv.Quota

	writers sync.Map // Its keys are the Writers that have more to store.
}

// New returns a Store whose streams can be resumed for window, and that gives each
// caller a quota in bytes.
func New(db *kv.DB, window time.Duration, quota int) *Store {
	s := &Store{db: db, window: window}
	s.quota = db.NewQuota("resumable streams", quota, s.evict)
	return s
}

func (s *Store) key(stream string) string { return s.db.Key("replay", stream) }

func (s *Store) partKey(stream string, part int) string {
	return s.key(stream + "-" + strconv.Itoa(part))
}

// Load returns nil if the stream is unknown or has expired. It fails instead while the
// stream's Writer may have yet to store it again.
func (s *Store) Load(ctx context.Context, stream string) (*Record, error) {
	return s.load(ctx, s.key(stream))
}

func (s *Store) load(ctx context.Context, key string) (*Record, error) {
	r, err := kv.Load[Record](ctx, s.db, key)
	if r == nil && err == nil && s.db.MayHaveLost() {
		return nil, kv.Unreachable()
	}
	return r, err
}

// Since passes send the events that are kept and come after the one numbered seen.
func (s *Store) Since(ctx context.Context, stream string, r *Record, seen int, send func(number int, event []byte)) error {
	seen = max(seen, r.Dropped)
	parts := []*Record{r}
	for n := r.NextPart - 1; n >= r.FirstPart && parts[0].Sent-len(parts[0].Events) > seen; n-- {
		part, err := s.load(ctx, s.partKey(stream, n))
		if err != nil {
			return err
		}
		if part != nil {
			parts = append([]*Record{part}, parts...)
		}
	}
	for _, part := range parts {
		for i, event := range part.Events {
			if number := part.Sent - len(part.Events) + 1 + i; number > seen {
				send(number, event)
			}
		}
	}
	return nil
}

// evict deletes a stream whose reply has been delivered, and reports whether the stream
// is gone.
func (s *Store) evict(ctx context.Context, item kv.Item) bool {
	stream := item.ID
	r, err := kv.Load[Record](ctx, s.db, s.key(stream)) // A lost record takes no room.
	if r == nil || !r.Done || item.InUse {
		return r == nil && err == nil
	}
	for n := r.FirstPart; n < r.NextPart; n++ {
		_ = s.db.Delete(ctx, s.partKey(stream, n)) // Otherwise it expires.
	}
	return s.db.Delete(ctx, s.key(stream)) == nil
}

// NoteReader records that a client is reading a resumed stream, and will be for a while.
func (s *Store) NoteReader(ctx context.Context, stream string, while time.Duration) {
	s.db.IfUp(ctx, func(ctx context.Context) {
		_ = kv.Put(ctx, s.db, s.db.Key("reader", stream), &struct{}{}, while+s.window) // The next note tries again.
	})
}

// HadReader reports whether a client has read a resumed stream within the window. In
// doubt it says yes.
func (s *Store) HadReader(ctx context.Context, stream string) bool {
	value, err := s.db.Get(ctx, s.db.Key("reader", stream))
	return value != nil || err != nil || s.db.MayHaveLost()
}
