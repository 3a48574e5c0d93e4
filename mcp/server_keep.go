package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
)

// inParts comes before the length in the id of a value that has several parts. An id holds
// both facts so that memory can be set aside before anything is read.
const inParts = "0"

// Keep puts a value in the server's Store for the caller of ctx, and returns an id that
// cannot be guessed and is safe in a URI. The value is not sealed. It lasts for ttl. A
// value that would take the caller past Limits.MaxStoredBytes is refused.
func (s *Server) Keep(ctx context.Context, value []byte, ttl time.Duration) (id string, err error) {
	if ttl <= 0 {
		return "", errors.New("mcp: Keep needs a positive ttl")
	}
	length := strconv.Itoa(len(value))
	if len(value) > kv.PartBytes {
		length = inParts + length
	}
	id = rand.Text() + "-" + length
	who := callerOf(ctx).identity()
	blob, deleted := s.keptBlob(who, id, len(value)), false
	item := kv.Item{ID: blob.Key, Bytes: len(value), Expires: time.Now().Add(ttl), InUse: true}
	if r := requestFrom(ctx); r != nil {
		item.Tag = r.from.tag
	}
	err = s.kept.Charge(ctx, who, item, func() error {
		err := blob.Put(ctx, value, ttl)
		if err != nil && len(value) > kv.PartBytes { // Parts that stay give way to the caller's next value.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), kv.Timeout)
			defer cancel()
			deleted = blob.Delete(ctx) == nil
		}
		return err
	})
	if deleted {
		s.kept.Forget(item.ID)
	}
	if refusal := rpcerr.Coded(err); refusal != nil && rpcerr.IsFull(refusal) {
		// Wrapped, it is a tool error. A 503 would invite a retry of a handler that has run.
		return "", fmt.Errorf("no room until an earlier value expires: %w", err)
	} else if err != nil {
		return "", err
	}
	return id, nil
}

// Kept returns what [Server.Keep] stored, on any replica. It returns [ErrNotFound] if
// the value is gone or is another caller's. Anonymous clients count as one caller.
func (s *Server) Kept(ctx context.Context, id string) ([]byte, error) {
	kept, err := s.OpenKept(ctx, id)
	if err == nil {
		err = ReserveReply(ctx, int(kept.Size()))
	}
	if err != nil {
		return nil, err
	}
	value := make([]byte, kept.Size())
	if _, err := io.ReadFull(kept, value); err != nil {
		return nil, err
	}
	return value, nil
}

// OpenKept is [Server.Kept] for reading parts of a large value. The reader loads only what
// it is asked for, 64 KiB at a time, until ctx ends. It fails with [ErrNotFound] if the value
// expires meanwhile. Call [ReserveReply] before reading much of it into memory.
func (s *Server) OpenKept(ctx context.Context, id string) (*io.SectionReader, error) {
	random, length, _ := strings.Cut(id, "-")
	size, err := strconv.ParseUint(length, 10, 30)
	if err != nil || !kv.ValidID(random) {
		return nil, ErrNotFound
	}
	first := kv.PartBytes
	if !strings.HasPrefix(length, inParts) && size > kv.PartBytes { // Earlier releases stored it under one key.
		first = int(size)
		if err := ReserveReply(ctx, 2*first); err != nil {
			return nil, err
		}
	}
	return s.keptBlob(CallerFrom(ctx).identity(), id, int(size)).Open(ctx, first)
}

func (s *Server) keptBlob(who identity, id string, size int) kv.Blob {
	return kv.Blob{DB: s.db, Key: s.db.Key("kept", fmt.Sprintf("%x-%s", who[:16], id)), Size: size, Gone: ErrNotFound}
}
