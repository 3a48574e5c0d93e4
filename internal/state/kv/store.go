package kv

import (
	"context"
	"time"
)

// A Store is the twin of mcp.Store, which states the contract.
type Store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error)
	Publish(ctx context.Context, topic string, message []byte) error
	Subscribe(ctx context.Context, topic string) (<-chan []byte, error)
}

const (
	// Timeout bounds one operation of a shared Store.
	Timeout = 3 * time.Second
	// QuickTimeout bounds a step that a request can do without.
	QuickTimeout = 500 * time.Millisecond
)
