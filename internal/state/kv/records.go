package kv

import (
	"context"
	"errors"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
)

// The first byte of every stored value and broadcast message is its format.
const (
	Format = '1'
	// FormatSplit marks a record that has parts under other keys. A release that would
	// miss those parts refuses the record.
	FormatSplit = 'S'
)

const maxSwapAttempts = 1000

// Encode returns the stored form of a record.
func Encode(record any) ([]byte, error) {
	encoded, err := jsonx.Marshal(record)
	if err != nil {
		return nil, rpcerr.Internal("a record cannot be encoded: %.300v", err)
	}
	format := byte(Format)
	if r, ok := record.(interface{ Split() bool }); ok && r.Split() {
		format = FormatSplit
	}
	return append([]byte{format}, encoded...), nil
}

// Decode returns nil for no value.
func Decode[T any](value []byte) (*T, error) {
	if len(value) == 0 {
		return nil, nil
	}
	record := new(T)
	if value[0] != Format && value[0] != FormatSplit || jsonx.Unmarshal(value[1:], record) != nil {
		return nil, unreadable(value)
	}
	return record, nil
}

// Load returns a record, or nil if there is none.
func Load[T any](ctx context.Context, db *DB, key string) (*T, error) {
	value, err := db.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return Decode[T](value)
}

// ErrUnchanged makes Update write nothing, and succeed.
var ErrUnchanged = errors.New("unchanged")

// Update replaces a record atomically, and returns it as it then is. change may
// run many times; it gets nil if there is no record, and returns nil to delete.
func Update[T any](ctx context.Context, db *DB, key string, change func(*T) (*T, time.Duration, error)) (*T, error) {
	for range maxSwapAttempts {
		if record, done, err := tryUpdate(ctx, db, key, change); done || err != nil {
			return record, err
		}
	}
	return nil, rpcerr.Unavailable("too many requests change the same record at once")
}

func tryUpdate[T any](ctx context.Context, db *DB, key string, change func(*T) (*T, time.Duration, error)) (_ *T, done bool, _ error) {
	old, err := db.Get(ctx, key)
	if err != nil {
		return nil, false, err
	}
	current, err := Decode[T](old)
	if err != nil {
		return nil, false, err
	}
	record, ttl, err := change(current)
	var next []byte
	if err == nil && record != nil {
		next, err = Encode(record)
	}
	switch {
	case errors.Is(err, ErrUnchanged) || err == nil && old == nil && next == nil:
		return current, true, nil
	case err != nil:
		return nil, false, err
	}
	swapped, err := db.Swap(ctx, key, old, next, ttl)
	return record, swapped, err
}

// Put writes a record, whatever was there; nil deletes it.
func Put[T any](ctx context.Context, db *DB, key string, record *T, ttl time.Duration) error {
	_, err := Update(ctx, db, key, func(*T) (*T, time.Duration, error) { return record, ttl, nil })
	return err
}

func unreadable(value []byte) error {
	return rpcerr.Internal("a stored record of format %q cannot be read by this release", value[0])
}

// PutBytes writes a value that never changes, as it is. It leaves a key that has one.
func (db *DB) PutBytes(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	_, err := db.Swap(ctx, key, nil, append([]byte{Format}, value...), ttl)
	return err
}

// LoadBytes returns what PutBytes wrote, or nil if there is nothing. size is its length.
func (db *DB) LoadBytes(ctx context.Context, key string, size int) ([]byte, error) {
	return unwrapBytes(db.GetLarge(ctx, key, size))
}

func unwrapBytes(value []byte, err error) ([]byte, error) {
	switch {
	case len(value) == 0 || err != nil:
		return nil, err
	case value[0] != Format:
		return nil, unreadable(value)
	}
	return value[1:], nil
}

// TakeBytes is LoadBytes for a value that is read once. It deletes the key if it can.
func (db *DB) TakeBytes(ctx context.Context, key string, size int) ([]byte, error) {
	value, err := db.GetLarge(ctx, key, size)
	if value != nil && err == nil {
		_, _ = db.Swap(ctx, key, value, nil, 0) // Otherwise it expires.
	}
	return unwrapBytes(value, err)
}
