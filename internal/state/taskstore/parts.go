package taskstore

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
)

// maxInline is the most bytes of arguments, or of a result, in a task's own record.
// Larger ones have a key of their own, so that looking at a task stays cheap.
const maxInline = 4 << 10

func (s *Store) argumentsKey(id string) string { return s.key(id + "-arguments") }
func (s *Store) resultKey(t *Task) string      { return s.key(t.ID + "-result" + t.ResultSuffix) }

// makeRoom charges a task to its caller's quota, moves its large parts to their own
// keys, and then calls write. leaving is the length of arguments that are yet to be deleted,
// and admitted says that the change follows from work that was let in.
func (s *Store) makeRoom(ctx context.Context, t *Task, leaving int, admitted bool, write func() error) error {
	parts := map[string][]byte{}
	if len(t.Arguments) > maxInline {
		parts[s.argumentsKey(t.ID)], t.ArgumentBytes, t.Arguments = t.Arguments, len(t.Arguments), nil
	}
	if len(t.Result) > maxInline {
		if t.Restartable && t.Reruns+t.Deaths > 0 { // A run that died may have written a result of its own.
			sum := sha256.Sum256(t.Result)
			t.ResultSuffix = fmt.Sprintf("-%x", sum[:16])
		}
		parts[s.resultKey(t)], t.ResultBytes, t.Result = t.Result, len(t.Result), nil
	}
	record, err := kv.Encode(t)
	if err != nil {
		return err
	}
	item := kv.Item{ID: t.ID, Bytes: len(record) + t.ArgumentBytes + t.ResultBytes + leaving, Expires: t.Expires, Tag: t.ShareTag, InUse: !t.spent(), IsResult: admitted}
	err = s.quota.Charge(ctx, t.Caller, item, func() error {
		for key, value := range parts {
			if err := s.db.PutBytes(ctx, key, value, time.Until(t.Expires)); err != nil {
				return err
			}
		}
		return write()
	})
	if err != nil && t.Status.Done() && item.Bytes-leaving <= maxInline {
		return write() // A task can always end, even if another replica has counted it.
	}
	return err
}

// evict deletes a task whose outcome has been read on any replica, and reports whether
// the task is gone.
func (s *Store) evict(ctx context.Context, item kv.Item) bool {
	id, isSteps := strings.CutSuffix(item.ID, stepsSuffix)
	t, err := s.Get(ctx, id)
	switch {
	case errors.Is(err, ErrNotFound):
		t = &Task{ID: id}
	case err != nil || !t.Status.Done() || !isSteps && !t.spent():
		return false
	}
	if isSteps {
		return deleteSteps(ctx, s.db, id) == nil
	}
	if s.db.Delete(ctx, s.key(id)) != nil {
		return false
	}
	s.unindex(ctx, t)
	// A write that failed can leave parts that no record names.
	return s.db.DeleteBytes(ctx, s.resultKey(t), item.Bytes) == nil && s.db.DeleteBytes(ctx, s.argumentsKey(id), item.Bytes) == nil
}

// Arguments returns a task's arguments, wherever they are stored.
func (s *Store) Arguments(ctx context.Context, t *Task) (json.RawMessage, error) {
	if t.ArgumentBytes == 0 {
		return t.Arguments, nil
	}
	return s.loadPart(ctx, s.argumentsKey(t.ID), t.ArgumentBytes)
}

// LoadResult fills in a result that is stored apart.
func (s *Store) LoadResult(ctx context.Context, t *Task) (err error) {
	if t.ResultBytes > 0 {
		t.Result, err = s.loadPart(ctx, s.resultKey(t), t.ResultBytes)
	}
	return err
}

func (s *Store) loadPart(ctx context.Context, key string, size int) ([]byte, error) {
	value, err := s.db.LoadBytes(ctx, key, size)
	if value == nil && err == nil {
		err = ErrNotFound
	}
	return value, err
}
