// Package redisstore keeps what the replicas of a server share in Redis or Valkey.
//
// Give every replica the same name, the same key and a Store on the same Redis, and
// any of them serves any request, with no sticky routing. The client is yours to
// configure and to close, after the server has shut down.
//
// A server's keys and its channel start with "tenon:". Besides the usual connection
// commands, the Store uses EVAL, EVALSHA, GET, SET, DEL, PUBLISH, SUBSCRIBE and PING.
package redisstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tenon/tenon/mcp"
)

const (
	// commandTimeout ends a command's retries well before its receipt expires.
	commandTimeout = 10 * time.Second
	receiptTTL     = 30 * time.Second
)

// The client sends a command again when its reply is lost. So each write leaves a
// receipt, which a second try finds.
const (
	// As a script, a read is never answered by a cache or a lagging replica.
	getScript = `return redis.call('GET', KEYS[1])`

	swapScript = `
local receipt, key = KEYS[1], KEYS[2]
local receiptTTL, old, new, ttl = unpack(ARGV)
local swapped = redis.call('GET', receipt)
if swapped then return swapped end
swapped = '0'
if (redis.call('GET', key) or '') == old then
	if new == '' then redis.call('DEL', key) else redis.call('SET', key, new, 'PX', ttl) end
	swapped = '1'
end
redis.call('SET', receipt, swapped, 'PX', receiptTTL)
return swapped`

	// With pcall, messages still flow when Redis has no room for a receipt.
	publishScript = `
local receipt = KEYS[1]
local receiptTTL, topic, message = unpack(ARGV)
if not redis.call('GET', receipt) then
	redis.call('PUBLISH', topic, message)
	redis.pcall('SET', receipt, '1', 'PX', receiptTTL)
end
return '1'`
)

// New returns a Store on client, for [mcp.Options]. It does not connect until used.
//
// Whatever the client's timeouts and retries, a method returns when its context
// ends or after 10 seconds, and a write takes effect at most once. A subscription
// ends when its connection breaks or is silent for 5 seconds, or when 4096 messages
// wait unread.
func New(client redis.UniversalClient) mcp.Store {
	if client == nil {
		panic("redisstore: New needs a client")
	}
	return &store{client, redis.NewScript(getScript), redis.NewScript(swapScript), redis.NewScript(publishScript)}
}

type store struct {
	client             redis.UniversalClient
	get, swap, publish *redis.Script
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
	swapped, err := s.run(ctx, s.swap, []string{newReceipt(key), key},
		receiptTTL.Milliseconds(), string(old), string(next), max(ttl.Milliseconds(), 1))
	if err != nil {
		return false, fmt.Errorf("redisstore: swap: %w", err)
	}
	return swapped == "1", nil
}

func (s *store) Publish(ctx context.Context, topic string, message []byte) error {
	if _, err := s.run(ctx, s.publish, []string{newReceipt(topic)}, receiptTTL.Milliseconds(), topic, string(message)); err != nil {
		return fmt.Errorf("redisstore: publish: %w", err)
	}
	return nil
}

// newReceipt names a receipt. The braces put it on the same shard as name.
func newReceipt(name string) string { return "tenon:receipt:{" + name + "}" + rand.Text() }

// run waits on a goroutine, because the client ignores ctx once it is on a socket.
// The client's pool bounds how many are left behind. args must not be changed later.
func (s *store) run(ctx context.Context, script *redis.Script, keys []string, args ...any) (string, error) {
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
		text, err := script.Run(ctx, s.client, keys, args...).Text()
		replied <- reply{text, err}
	}()
	select {
	case r := <-replied:
		return r.text, r.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
