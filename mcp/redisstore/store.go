// Package redisstore keeps what the replicas of a server share in Redis or Valkey.
//
// Give every replica the same name, the same key and a Store on the same Redis, and
// any of them serves any request, with no sticky routing. The client is yours to
// configure and to close, after the server has shut down.
//
// The Store works on a single server, through Sentinel and on a cluster, and follows
// a failover within seconds. A server's keys and channels start with "tenon:".
// Stores on different database numbers share nothing.
// docs/replicas.md lists the rights that its Redis user needs.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/mcp"
)

const (
	// commandTimeout ends a command's retries well before its receipt expires.
	commandTimeout = 10 * time.Second
	receiptTTL     = 30 * time.Second
)

// New returns a Store on client, for [mcp.Options]. It does not connect until used.
//
// Whatever the client's timeouts and retries, a method returns when its context
// ends or after 10 seconds, and a write takes effect at most once. A subscription
// ends when its connection breaks or is silent for 5 seconds, when a failover leaves
// it on a server that publishers no longer reach, or when 4096 messages wait unread.
//
// A Swap that Redis refuses for lack of memory still gives the old value the new
// lifetime. So the lease of a running task does not expire while Redis is full.
func New(client redis.UniversalClient) mcp.Store {
	if client == nil {
		panic("redisstore: New needs a client")
	}
	return &store{
		client:  client,
		get:     redis.NewScript(getScript),
		swap:    redis.NewScript(swapScript),
		publish: redis.NewScript(publishScript),
		probe:   redis.NewScript(probeScript),
	}
}

type store struct {
	client                    redis.UniversalClient
	get, swap, publish, probe *redis.Script
	database                  atomic.Pointer[string] // Its number, once that is known.
}

func (s *store) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := s.run(ctx, s.get, []string{key})
	switch {
	case errors.Is(err, redis.Nil):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("redisstore: get: %w", err)
	}
	return []byte(value), nil
}

func (s *store) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	receipt := newName("receipt", key)
	args := []any{string(old), string(next), max(ttl.Milliseconds(), 1), receiptTTL.Milliseconds()}
	swapped, err := s.await(ctx, func(ctx context.Context) (string, error) {
		swapped, err := s.swap.Run(ctx, s.client, []string{key, receipt}, args...).Text()
		if slotIsMigrating(err) {
			return s.swapWithoutReceipt(ctx, key, receipt, args)
		}
		return swapped, err
	})
	if err != nil {
		return false, fmt.Errorf("redisstore: swap: %w", err)
	}
	return swapped == "1", nil
}

func (s *store) Publish(ctx context.Context, topic string, message []byte) error {
	channel, err := s.channel(ctx, topic)
	if err == nil {
		_, err = s.run(ctx, s.publish, []string{newName("receipt", channel)}, channel, string(message), receiptTTL.Milliseconds())
	}
	if err != nil {
		return fmt.Errorf("redisstore: publish: %w", err)
	}
	return nil
}

// newName returns a unique key or channel. The braces put it on the same shard as owner.
func newName(kind, owner string) string { return "tenon:" + kind + ":{" + owner + "}" + rand.Text() }

// run runs a script. args must not be changed later.
func (s *store) run(ctx context.Context, script *redis.Script, keys []string, args ...any) (string, error) {
	return s.await(ctx, func(ctx context.Context) (string, error) { return script.Run(ctx, s.client, keys, args...).Text() })
}

// await runs command on a goroutine, because the client ignores ctx once it is on a
// socket. The client's pool bounds how many are left behind.
func (s *store) await(ctx context.Context, command func(context.Context) (string, error)) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	type reply struct {
		text string
		err  error
	}
	replied := make(chan reply, 1)
	go func() {
		text, err := command(ctx)
		replied <- reply{text, err}
	}()
	var r reply
	select {
	case r = <-replied:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	s.reloadSlotsAfter(ctx, r.err)
	return r.text, r.err
}
