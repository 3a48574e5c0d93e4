package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/jsonrpc"
)

const (
	sealPurpose = "session"
	maxIDBytes  = 4096
)

// ErrEnded is why the work of an ended session, connection or task stops.
var ErrEnded = errors.New("the client ended it")

// An Identity is the hash that stands for a caller. The zero Identity is anonymous.
type Identity = [sha256.Size]byte

// A Manager is safe for concurrent use.
type Manager struct {
	db       *kv.DB
	sealer   *seal.Sealer
	ttl      time.Duration
	quota    *kv.Quota
	changing changeSlots
}

// NewManager returns a Manager whose session ids last for ttl, and that gives each
// caller a quota in bytes for the settings of its sessions.
func NewManager(db *kv.DB, sealer *seal.Sealer, ttl time.Duration, quota int) *Manager {
	m := &Manager{db: db, sealer: sealer, ttl: ttl, changing: newChangeSlots()}
	m.quota = db.NewQuota("session settings", quota, m.evictSettings)
	return m
}

// Seal returns the id of a caller's new session. Nothing is stored.
func (m *Manager) Seal(who Identity, h *Handshake) string {
	plain, _ := jsonx.Marshal(h) // It was all parsed from JSON.
	return m.sealer.Seal(sealPurpose, who[:], plain, time.Now().Add(m.ttl))
}

// Gone is the error for a session that cannot be used.
func Gone(reason error) *jsonrpc.Error {
	return jsonrpc.Errorf(rpcerr.CodeSessionNotFound, "session not found: %v; send initialize to start a new one", reason)
}

// Open returns the handshake in a session id, if the session is this caller's and
// has neither expired nor ended.
func (m *Manager) Open(ctx context.Context, who Identity, sealed string) (*Handshake, *jsonrpc.Error) {
	if len(sealed) > maxIDBytes {
		return nil, Gone(seal.ErrInvalid)
	}
	plain, expires, err := m.sealer.Open(sealPurpose, who[:], sealed)
	h := &Handshake{Expires: expires}
	if err == nil {
		err = jsonx.Unmarshal(plain, h)
	}
	if err == nil && m.HasEnded(ctx, h.ID) {
		err = ErrEnded
	}
	if err != nil {
		return nil, Gone(err)
	}
	return h, nil
}

// Ended sessions are remembered in 32,768 buckets of 8, picked by the start of
// the random id. A full bucket forgets its oldest.
const (
	endedBucketChars = 3
	endedBucketSize  = 8
)

type endedSession struct {
	ID      string `json:"id"`
	Expires int64  `json:"expires"` // Unix seconds.
}

func (m *Manager) endedKey(id string) string {
	return m.db.Key("ended", id[:min(len(id), endedBucketChars)])
}

// HasEnded is false while the Store is down: an id is no credential.
func (m *Manager) HasEnded(ctx context.Context, id string) (ended bool) {
	m.db.IfUp(ctx, func(ctx context.Context) {
		if bucket, _ := kv.Load[[]endedSession](ctx, m.db, m.endedKey(id)); bucket != nil {
			ended = slices.ContainsFunc(*bucket, func(e endedSession) bool { return e.ID == id })
		}
	})
	return ended
}

// End makes every replica refuse a session from now on.
func (m *Manager) End(ctx context.Context, h *Handshake) error {
	_, err := kv.Update(ctx, m.db, m.endedKey(h.ID), func(old *[]endedSession) (*[]endedSession, time.Duration, error) {
		now := time.Now().Unix()
		bucket := slices.DeleteFunc(*cmp.Or(old, new([]endedSession)), func(e endedSession) bool { return e.Expires < now })
		bucket = append(bucket[max(0, len(bucket)+1-endedBucketSize):], endedSession{h.ID, h.Expires.Unix()})
		last := slices.MaxFunc(bucket, func(a, b endedSession) int { return cmp.Compare(a.Expires, b.Expires) })
		return &bucket, time.Until(time.Unix(last.Expires+1, 0)), nil
	})
	return err
}
