package replay

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/jsonrpc"
)

const (
	// A stream keeps its latest events within these bounds, and always the last one.
	maxEvents = 64
	maxBytes  = 256 << 10
	// At either of these, the record's events become a part.
	partEvents = 4
	partBytes  = 4 << 10
)

// A Writer records one stream. It renews the record until the last event, so the
// record's expiry tells of a dead replica. It lets the call go on while the Store is
// down, and tries again. It is safe for concurrent use.
type Writer struct {
	store  *Store
	owner  kv.Owner
	stream string

	mu      sync.Mutex
	record  Record
	parts   []part // From record.FirstPart on.
	dropped int    // The parts from this number up to record.FirstPart are yet to be deleted.
	sizes   []int  // Of the events that are kept.
	bytes   int
	renew   *time.Timer
	ended   time.Time
	// delivered says that the last event was written to a client that was still there.
	delivered bool
}

type part struct {
	Record
	saved time.Time
}

// Start begins a caller's stream. Nothing is stored until Save or Add.
func (s *Store) Start(owner kv.Owner, stream string, request jsonrpc.ID) *Writer {
	w := &Writer{store: s, owner: owner, stream: stream, record: Record{Request: request}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.renew = time.AfterFunc(s.period(), w.Save)
	s.writers.Store(w, nil)
	return w
}

// Refresh stores each running stream again, whole, since the Store may have lost it. It
// does not block.
func (s *Store) Refresh() {
	for w := range s.writers.Range {
		go w.(*Writer).saveWhole()
	}
}

func (w *Writer) saveWhole() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.parts {
		w.parts[i].saved = time.Time{}
	}
	w.save()
}

func (s *Store) period() time.Duration { return max(s.window/3, time.Millisecond) }

// Add records an event, if it is not nil, and returns the number of the latest.
func (w *Writer) Add(event []byte, last bool) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	if event != nil {
		w.append(event)
	}
	if last {
		w.record.Done, w.ended = true, time.Now()
	}
	w.save()
	return w.record.Sent
}

func (w *Writer) append(event []byte) {
	r, size := &w.record, 0
	for _, e := range r.Events {
		size += len(e)
	}
	if len(r.Events) >= partEvents || size >= partBytes {
		w.closePart()
	}
	r.Sent, r.Events = r.Sent+1, append(r.Events, bytes.Clone(event))
	w.sizes, w.bytes = append(w.sizes, len(event)), w.bytes+len(event)
	for len(w.sizes) > maxEvents || len(w.sizes) > 1 && w.bytes > maxBytes {
		w.sizes, w.bytes, r.Dropped = w.sizes[1:], w.bytes-w.sizes[0], r.Dropped+1
	}
	r.Events = r.Events[max(0, len(r.Events)-len(w.sizes)):]
	for len(w.parts) > 0 && w.parts[0].Sent <= r.Dropped {
		w.parts[0], w.parts, r.FirstPart = part{}, w.parts[1:], r.FirstPart+1
	}
	r.LargeBytes = 0
	if len(event) > maxBytes { // A reader can then set memory aside before it loads the event.
		r.LargeBytes = len(event)
		w.closePart()
	}
}

func (w *Writer) closePart() {
	r := &w.record
	if len(r.Events) > 0 {
		w.parts = append(w.parts, part{Record: Record{Sent: r.Sent, Events: r.Events}})
		r.Events, r.NextPart = nil, r.NextPart+1
	}
}

// NoteDelivered lets a stream that has ended give way to its caller's newer ones.
func (w *Writer) NoteDelivered() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.delivered = true
	w.store.quota.Release(w.stream)
}

// Save stores the stream as it is.
func (w *Writer) Save() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.save()
}

// save writes the record, and sets the time of the next write.
func (w *Writer) save() {
	s, ttl, saved, refused := w.store, w.store.window, false, false
	if w.record.Done {
		ttl -= time.Since(w.ended)
	}
	s.db.IfUp(context.Background(), func(ctx context.Context) {
		item := kv.Item{ID: w.stream, Bytes: w.bytes, Expires: time.Now().Add(ttl), InUse: !w.delivered}
		err := s.quota.Charge(ctx, w.owner, item, func() error { return w.write(ctx, ttl) })
		saved, refused = err == nil, err != nil && !rpcerr.IsOutage(rpcerr.From(err))
	})
	switch {
	case w.record.Done && (saved || refused || ttl <= 0):
		w.renew.Stop()
		s.writers.Delete(w)
	case saved:
		w.renew.Reset(s.period())
	default:
		w.renew.Reset(min(s.period(), kv.BreakerPause))
	}
}

// write renews a part at an age of at most two periods, so it outlives the record.
func (w *Writer) write(ctx context.Context, ttl time.Duration) error {
	s := w.store
	for i := range w.parts {
		if p := &w.parts[i]; time.Since(p.saved) >= s.period() {
			if err := kv.Put(ctx, s.db, s.partKey(w.stream, w.record.FirstPart+i), &p.Record, 2*s.window); err != nil {
				return err
			}
			p.saved = time.Now()
		}
	}
	if err := kv.Put(ctx, s.db, s.key(w.stream), &w.record, ttl); err != nil {
		return err
	}
	for ; w.dropped < w.record.FirstPart && ctx.Err() == nil; w.dropped++ {
		_ = s.db.Delete(ctx, s.partKey(w.stream, w.dropped)) // Otherwise it expires.
	}
	return nil
}
