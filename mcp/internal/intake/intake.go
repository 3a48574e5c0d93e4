// Package intake counts what a client reads for a server's request against that server's memory
// and the caller's share. A context carries the Meter, so the client needs to know no server.
package intake

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync/atomic"

	"github.com/tenon/tenon/internal/limit/budget"
)

// ErrNoRoom reports a message that was dropped. The request that it answers has run.
var ErrNoRoom = errors.New("no memory came free for the reply (Limits.MaxHeldBytes)")

// A Room is the memory of a request's reply.
type Room interface {
	// Resize sets how much the request of ctx holds. It waits if that is more than before.
	Resize(ctx context.Context, bytes int) error
	// Size returns how much the request of ctx has. It may be more than it has asked for.
	Size(ctx context.Context) int
	// Limit returns the memory of all replies together.
	Limit() int
}

// RoomKey holds the Room in the context of a server's request.
type RoomKey struct{}

// RoomOf returns the Room of a request, or nil.
func RoomOf(ctx context.Context) Room {
	room, _ := ctx.Value(RoomKey{}).(Room)
	return room
}

type sourceKey struct{}

// From returns a context whose replies come from the named server. They need not wait behind another's.
func From(ctx context.Context, source string) context.Context {
	return context.WithValue(ctx, sourceKey{}, source)
}

// SourceOf returns the name that From has set, or "".
func SourceOf(ctx context.Context) string {
	source, _ := ctx.Value(sourceKey{}).(string)
	return source
}

// A Meter sizes the buffer of one message at a time. A nil Meter counts nothing.
type Meter struct {
	room  Room
	alone bool
	held  atomic.Int64
}

type meterKey struct{}

// Count returns a context whose replies are counted in room, unless that is nil. Its requests
// must be sent one after the other. alone says that their connection serves no other caller.
func Count(ctx context.Context, room Room, alone bool) context.Context {
	if room == nil {
		return ctx
	}
	return context.WithValue(ctx, meterKey{}, &Meter{room: room, alone: alone})
}

// Uncounted returns a context with no Meter, for a request that may outlive the one of ctx.
func Uncounted(ctx context.Context) context.Context { return context.WithValue(ctx, meterKey{}, nil) }

// MeterOf returns the Meter that Count has set, or nil.
func MeterOf(ctx context.Context) *Meter {
	m, _ := ctx.Value(meterKey{}).(*Meter)
	return m
}

const (
	// copies is a buffer, and one of these at a time: its predecessor, its decoded value, or
	// the reply that is encoded from that.
	copies = 2
	// A message is believed to be large once it has passed smallMessage. If its length is
	// unknown, it then takes room for likelyMessage at once. Messages so finish in turn, where
	// small steps would fill the memory with their starts.
	smallMessage, likelyMessage = 64 << 10, 4 << 20
	// trustedLength is the most that is allocated on the word of a header.
	trustedLength = 64 << 20
)

// Grow returns buf with space for more bytes, once there is room. Until then the peer waits to
// send them. length is that of the whole message, or negative if it is unknown.
func (m *Meter) Grow(ctx context.Context, buf []byte, more int, length int64) ([]byte, error) {
	need := len(buf) + more
	if need <= cap(buf) {
		return buf, nil
	}
	size := nextSize(need, cap(buf))
	// The extra byte lets a read find the end.
	exact := length >= 0 && int64(need)-1 <= length && (length < int64(size) || size > smallMessage && length <= trustedLength)
	if exact {
		size = int(length) + 1
	}
	if m != nil && size > budget.Free {
		room := size
		if has := m.room.Size(ctx) / copies; !exact && has >= need {
			size = min(size, has)
			room = size
		} else if size > smallMessage && !exact {
			room = max(size, min(likelyMessage, m.room.Limit()/24))
		}
		if err := m.reserve(ctx, copies*room); err != nil {
			return nil, err
		}
	}
	return append(make([]byte, 0, size), buf...), nil
}

// nextSize doubles a buffer, and grows it by half once it is large.
func nextSize(need, size int) int {
	switch {
	case need <= budget.Free:
		return min(max(need, 2*size), budget.Free)
	case need <= smallMessage:
		return smallMessage
	case size < likelyMessage:
		return max(need, 2*size)
	}
	return max(need, size/2*3)
}

func (m *Meter) reserve(ctx context.Context, bytes int) error {
	if int64(bytes) <= m.held.Load() {
		return nil
	}
	m.held.Store(int64(bytes))
	if m.room.Resize(ctx, bytes) != nil { // Its error has a code that would make a caller repeat the request.
		m.Keep(ctx, nil)
		return cmp.Or(ctx.Err(), ErrNoRoom)
	}
	return nil
}

// Admit waits for room for a reply that came whole, on a stream that carries every call. It calls
// pause if the stream should not be read meanwhile. A stream that other callers share must go
// on, so there the reply counts from when it is encoded.
func (m *Meter) Admit(ctx context.Context, reply []byte, pause func() (resume func())) error {
	if m.Keep(ctx, reply); m == nil || !m.alone || len(reply) <= budget.Free {
		return nil
	}
	defer pause()()
	return m.reserve(ctx, copies*len(reply))
}

// Keep gives back all room but that of a whole message, which may be nil.
func (m *Meter) Keep(ctx context.Context, message []byte) {
	if bytes := copies * cap(message); m != nil && int64(bytes) < m.held.Load() {
		m.held.Store(int64(bytes))
		_ = m.room.Resize(ctx, bytes) // Shrinking does not wait.
	}
}

// ReadAll reads a body that is one message, in place of the last one. length is as for Grow.
func (m *Meter) ReadAll(ctx context.Context, body io.Reader, length int64) (data []byte, err error) {
	m.Keep(ctx, nil)
	more := 512
	if length >= 0 {
		more = int(min(length, budget.Free-1)) + 1
	}
	for ; ; more = 1 {
		if data, err = m.Grow(ctx, data, more, length); err != nil {
			return nil, err
		}
		n, err := body.Read(data[len(data):cap(data)])
		switch data = data[:len(data)+n]; {
		case err == io.EOF:
			m.Keep(ctx, data)
			return data, nil
		case err != nil:
			m.Keep(ctx, nil)
			return nil, err
		}
	}
}
