package kv

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"time"
)

const (
	memoryBudget   = 128 << 20 // For each kind of record.
	memoryOverhead = 128       // Counted for each key.
	memoryReserve  = 1 << 10   // A key that exists always has this much room, so that a task can end.
	memoryBacklog  = 4096      // Messages waiting for a subscriber.
	sweepEvery     = time.Minute
	sweepWhenFull  = time.Second
)

var errFull = errors.New("the memory store is full")

// NewMemory returns a Store in memory, with the limits that mcp.NewMemoryStore states.
func NewMemory() Store {
	return &memoryStore{values: map[string]storedValue{}, used: map[string]int{}, subscribers: map[chan []byte]string{}}
}

type memoryStore struct {
	mu          sync.RWMutex
	values      map[string]storedValue
	used        map[string]int
	swept       time.Time
	subscribers map[chan []byte]string
}

type storedValue struct {
	data    []byte
	expires time.Time
}

func (m *memoryStore) Get(ctx context.Context, key string) ([]byte, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return bytes.Clone(m.live(key)), ctx.Err()
}

func (m *memoryStore) live(key string) []byte {
	if v, ok := m.values[key]; ok && time.Now().Before(v.expires) {
		return v.data
	}
	return nil
}

func (m *memoryStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil || !bytes.Equal(m.live(key), old) {
		return false, ctx.Err()
	}
	fits := func() bool {
		return old != nil && len(next) <= max(len(old), memoryReserve) ||
			m.used[kindOfKey(key)]+cost(key, next)-cost(key, m.values[key].data) <= memoryBudget
	}
	if since := time.Since(m.swept); since > sweepEvery || since > sweepWhenFull && !fits() {
		m.sweep()
	}
	if !fits() {
		return false, errFull
	}
	m.remove(key)
	if next != nil {
		m.values[key] = storedValue{bytes.Clone(next), time.Now().Add(ttl)}
		m.used[kindOfKey(key)] += cost(key, next)
	}
	return true, nil
}

func kindOfKey(key string) string { return key[:strings.LastIndexByte(key, ':')+1] }

func cost(key string, data []byte) int {
	if data == nil {
		return 0
	}
	return len(key) + len(data) + memoryOverhead
}

func (m *memoryStore) remove(key string) {
	kind := kindOfKey(key)
	if m.used[kind] -= cost(key, m.values[key].data); m.used[kind] == 0 {
		delete(m.used, kind)
	}
	delete(m.values, key)
}

// sweep runs on writes, so that a store needs no goroutine and no Close.
func (m *memoryStore) sweep() {
	m.swept = time.Now()
	for key, v := range m.values {
		if !m.swept.Before(v.expires) {
			m.remove(key)
		}
	}
}

func (m *memoryStore) Publish(ctx context.Context, topic string, message []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for messages, followed := range m.subscribers {
		if followed != topic {
			continue
		}
		select {
		case messages <- bytes.Clone(message):
		default:
			m.unsubscribe(messages)
		}
	}
	return nil
}

func (m *memoryStore) Subscribe(ctx context.Context, topic string) (<-chan []byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	messages := make(chan []byte, memoryBacklog)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers[messages] = topic
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsubscribe(messages)
	})
	return messages, nil
}

func (m *memoryStore) unsubscribe(messages chan []byte) {
	if _, ok := m.subscribers[messages]; ok {
		delete(m.subscribers, messages)
		close(messages)
	}
}
