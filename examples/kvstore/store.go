package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/mcp"
)

// A store is safe for concurrent use.
type store struct {
	maxKeys int // Bounds memory, with the limits on length in the schema of set.
	changed func(key string)

	mu      sync.Mutex
	entries map[string]entry
	writes  int
}

type entry struct {
	value   string
	version int // No two writes have the same.
}

func newStore(maxKeys int, changed func(key string)) *store {
	return &store{maxKeys: maxKeys, changed: changed, entries: map[string]entry{}}
}

func (s *store) get(key string) (entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, ok := s.entries[key]
	if !ok {
		return e, fmt.Errorf("key %q: %w", key, mcp.ErrNotFound)
	}
	return e, nil
}

func (s *store) set(key, value string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.entries[key]; !ok && len(s.entries) >= s.maxKeys {
		return fmt.Errorf("the store is full at %d keys; delete one first", s.maxKeys)
	}
	s.writes++
	s.entries[key] = entry{value, s.writes}
	s.changed(key)
	return nil
}

// delete removes a key if it is still at that version.
func (s *store) delete(key string, version int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.entries[key].version != version {
		return fmt.Errorf("key %q has just changed", key)
	}
	delete(s.entries, key)
	s.changed(key)
	return nil
}

// keys returns the keys that start with prefix, sorted.
func (s *store) keys(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := []string{}
	for key := range s.entries {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
