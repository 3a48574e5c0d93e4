package kv

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"sync"
	"time"
)

const (
	// PartBytes is the most that one key of a Blob holds.
	PartBytes = 64 << 10
	// partsAtOnce are written or read together, so that they share a round trip and a commit.
	partsAtOnce = 8
	// minStreak is how many parts are read in order before any is read ahead. A page takes fewer.
	minStreak = 4
)

// A Blob is a value that never changes, and is stored in parts so that a reader can load a
// few of them. The first part is under Key, and part N under Key-N.
type Blob struct {
	DB   *DB
	Key  string
	Size int
	Gone error // What reading it returns if it was never written, or has expired.
}

func (b Blob) parts() int { return max((b.Size+PartBytes-1)/PartBytes, 1) }

func (b Blob) key(part int) string {
	if part == 0 {
		return b.Key
	}
	return b.Key + "-" + strconv.Itoa(part)
}

// Put writes a value of b.Size bytes. The first part comes last, so only a whole value opens.
func (b Blob) Put(ctx context.Context, value []byte, ttl time.Duration) error {
	if b.parts() == 1 {
		return b.DB.PutBytes(ctx, b.Key, value, ttl)
	}
	put := func(ctx context.Context, part int) error {
		start := part * PartBytes
		_, err := b.DB.Swap(ctx, b.key(part), nil, append([]byte{FormatSplit}, value[start:min(start+PartBytes, b.Size)]...), ttl)
		return err
	}
	if err := b.eachLaterPart(ctx, put); err != nil {
		return err
	}
	return put(ctx, 0)
}

// Delete removes all that Put has written.
func (b Blob) Delete(ctx context.Context) error {
	remove := func(ctx context.Context, part int) error {
		return b.DB.DeleteBytes(ctx, b.key(part), min(b.Size, PartBytes))
	}
	if err := remove(ctx, 0); err != nil {
		return err
	}
	return b.eachLaterPart(ctx, remove)
}

// eachLaterPart starts no more work after an error. It lets the rest finish, since a
// cancelled write could take effect later.
func (b Blob) eachLaterPart(ctx context.Context, do func(context.Context, int) error) error {
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
		last    int
		failure error
	)
	next := func(err error) (part int, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		last, failure = last+1, cmp.Or(failure, err)
		return last, failure == nil && last < b.parts()
	}
	for range min(partsAtOnce, b.parts()-1) {
		workers.Go(func() {
			for part, ok := next(nil); ok; {
				part, ok = next(do(ctx, part))
			}
		})
	}
	workers.Wait()
	return failure
}

// Open loads the first part, and returns a reader that loads others as they are needed. It
// also opens a value of any size that PutBytes wrote. firstBytes bounds what is under b.Key.
func (b Blob) Open(ctx context.Context, firstBytes int) (*io.SectionReader, error) {
	first, err := b.DB.GetLarge(ctx, b.Key, firstBytes)
	switch {
	case err != nil:
		return nil, err
	case len(first) == 0:
		return nil, b.Gone
	case first[0] != Format && first[0] != FormatSplit:
		return nil, unreadable(first)
	}
	return io.NewSectionReader(&blobReader{Blob: b, ctx: ctx, first: first[1:]}, 0, int64(b.Size)), nil
}

type blobReader struct {
	Blob
	ctx   context.Context
	first []byte

	mu     sync.Mutex // It is held while parts load.
	ahead  window     // The furthest parts that were loaded.
	behind window     // An earlier part, for a reader that looks back.
	streak int        // How many loads in a row have gone on from the last.
}

// A window holds consecutive parts as they are stored.
type window struct {
	start int
	parts [][]byte
}

func (w window) end() int { return w.start + len(w.parts) }

func (r *blobReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		rest, err := r.from(int(offset) + n)
		if err != nil {
			return n, err
		}
		n += copy(p[n:], rest)
	}
	return n, nil
}

// from returns the bytes from an offset to the end of their part.
func (r *blobReader) from(offset int) ([]byte, error) {
	if offset < len(r.first) {
		return r.first[offset:], nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	stored, err := r.part(offset / PartBytes)
	if err != nil {
		return nil, cmp.Or(r.ctx.Err(), err)
	}
	if at := 1 + offset%PartBytes; at < len(stored) {
		return stored[at:], nil
	}
	return nil, r.Gone
}

// part loads several parts at once for a reader that has gone through many in order, since
// a round trip for each would take longer than a search of it.
func (r *blobReader) part(number int) ([]byte, error) {
	for _, w := range []window{r.ahead, r.behind} {
		if w.start <= number && number < w.end() {
			return w.parts[number-w.start], nil
		}
	}
	into, count := &r.ahead, 1
	switch {
	case number == r.ahead.end():
		r.streak++
	case number == r.behind.end() && r.streak < minStreak || number > r.ahead.end():
		r.streak = 0
	default:
		into = &r.behind
	}
	if into == &r.ahead && r.streak >= minStreak {
		count = min(partsAtOnce, r.parts()-number)
	}
	loaded, failures := window{number, make([][]byte, count)}, make([]error, count)
	var loads sync.WaitGroup
	for i := range count {
		loads.Go(func() { loaded.parts[i], failures[i] = r.DB.GetLarge(r.ctx, r.key(number+i), PartBytes) })
	}
	loads.Wait()
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	*into = loaded
	return loaded.parts[0], nil
}
