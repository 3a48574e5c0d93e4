package mcp

import (
	"context"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

// A Store holds what the replicas of a server share: expiring values and a
// broadcast. Package mcp/redisstore has one, and package mcp/mcptest tests one.
//
// Its methods are called concurrently, return soon after ctx ends, and neither
// keep nor later change a slice that they are given or return. Values and
// messages are never empty. A Store is trusted: what it holds is not sealed.
type Store interface {
	// Get returns a key's value, or nil if it has none.
	Get(ctx context.Context, key string) ([]byte, error)
	// Swap sets a key to next, which expires after ttl, if its value is old, and
	// reports whether it did. A nil old stands for no value, and a nil next deletes.
	Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error)
	// Publish sends a message to the topic's current subscribers.
	Publish(ctx context.Context, topic string, message []byte) error
	// Subscribe returns once the subscription is in effect. The channel yields each
	// publisher's messages in order, and is closed when ctx ends or as soon as a
	// message may have been missed.
	Subscribe(ctx context.Context, topic string) (<-chan []byte, error)
}

// NewMemoryStore returns a Store like the default one, for servers in one process
// to share, as in a test. Each kind of record (a key up to its last colon) may take
// 128 MiB; past that, nothing is lost, and a write fails if it adds a key or grows a
// value beyond 1 KiB.
func NewMemoryStore() Store { return kv.NewMemory() }
