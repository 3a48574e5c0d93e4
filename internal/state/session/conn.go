package session

import (
	"context"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

const (
	connTTL = time.Minute
	// ConnRenewal is how often the holder of a connection should store it again.
	ConnRenewal = connTTL / 3
)

// A Conn is the record that lets other replicas take an HTTP+SSE connection's posts.
type Conn struct {
	Caller    Identity   `json:"caller"`
	Handshake *Handshake `json:"handshake,omitzero"`
	// Fetches is always true. Release 40d73a0 reads it, to learn that the holder takes large
	// messages from the Store.
	Fetches bool `json:"fetches,omitzero"`
}

// PutConn stores a connection; nil deletes it. A failure is only logged, since the
// next renewal or the expiry corrects it.
func (m *Manager) PutConn(ctx context.Context, id string, c *Conn) {
	_ = kv.Put(ctx, m.db, m.db.Key("conn", id), c, connTTL)
}

// FindConn returns a caller's connection that another replica holds, or nil. It fails
// while the holder may have yet to store it again: told nil, a client drops its stream.
func (m *Manager) FindConn(ctx context.Context, who Identity, id string) (*Conn, error) {
	if !m.db.Shared() || !kv.ValidID(id) {
		return nil, nil
	}
	c, err := kv.Load[Conn](ctx, m.db, m.db.Key("conn", id))
	switch {
	case c != nil && c.Caller == who:
		return c, nil
	case err == nil && m.db.MayHaveLost():
		return nil, kv.Unreachable()
	}
	return nil, err
}
