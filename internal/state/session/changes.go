package session

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
)

const maxChangeWait = 10 * time.Second

// changeSlots let one change to a session's settings run at a time on this replica. Changes
// that raced would each hold several copies of the record, and all but one would start again.
// Sessions share the slots by the hash of their id.
type changeSlots [64]chan struct{}

func newChangeSlots() (slots changeSlots) {
	for i := range slots {
		slots[i] = make(chan struct{}, 1)
	}
	return slots
}

// takeSlot fails early if the change ahead has found the Store down, so that timeouts do
// not add up.
func (m *Manager) takeSlot(ctx context.Context, owner string) (release func(), err error) {
	slot := m.changing[crc32.ChecksumIEEE([]byte(owner))%uint32(len(m.changing))]
	release = func() { <-slot }
	select {
	case slot <- struct{}{}:
		return release, nil
	default:
	}
	select {
	case slot <- struct{}{}:
		if m.db.BreakerOpen() {
			release()
			return nil, kv.Unreachable()
		}
		return release, nil
	case <-ctx.Done():
	case <-time.After(maxChangeWait):
	}
	return nil, rpcerr.Unavailable("too many requests change a session's settings at once")
}
