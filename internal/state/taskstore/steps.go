package taskstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/protocol"
)

const (
	// maxStepBytes keeps a step's key and result within one entry of a list.
	maxStepBytes = 4_000_000
	// stepsCredit is charged ahead, since a quota never refuses a slight growth.
	stepsCredit = 2 << 10
	// stepsPage entries are read at once, with the time for stepsPageBytes.
	stepsPage, stepsPageBytes = 256, 32 << 20

	stepsSuffix = "-steps"
)

// ErrReplaced reports that a later run has the task.
var ErrReplaced = errors.New("another run has taken over the task")

// A stepEntry with no steps is a fence: the first entry of every run but the task's first.
type stepEntry struct {
	Run   int             `json:"run"`
	Steps protocol.Fields `json:"steps,omitzero"`
}

// Steps is one run's end of the log of a task's finished steps. Entries have consecutive
// numbers, and each is written once. A new run puts a fence at the next number, which is the
// one that an earlier run would write, so that run can add nothing. It is not safe for
// concurrent use.
type Steps struct {
	db    *kv.DB
	quota *kv.Quota
	list  string
	owner kv.Owner
	item  kv.Item // As it is charged.
	run   int
	next  int
	bytes int
}

func stepsList(db *kv.DB, id string) string { return db.Key("steps", id) }

func newSteps(db *kv.DB, quota *kv.Quota, t *Task) *Steps {
	item := kv.Item{ID: t.ID + stepsSuffix, Expires: t.Expires, Tag: t.ShareTag, InUse: true, IsResult: true}
	return &Steps{db: db, quota: quota, list: stepsList(db, t.ID), owner: t.Caller, item: item, run: t.Reruns}
}

// Resume fences off the earlier runs, and returns the steps that they finished.
func (l *Steps) Resume(ctx context.Context) (protocol.Fields, error) {
	finished, after := protocol.Fields{}, ""
	fence, err := kv.Encode(stepEntry{Run: l.run})
	for l.bytes = 0; err == nil; {
		err = eachStepEntry(ctx, l.db, l.list, after, func(stored kv.Entry, e *stepEntry) error {
			number, err := strconv.Atoi(stored.Name)
			if err != nil || e.Run > l.run {
				return ErrReplaced
			}
			maps.Copy(finished, e.Steps)
			after, l.next, l.bytes = stored.Name, number+1, l.bytes+len(stored.Value)
			return nil
		})
		if err != nil {
			break
		}
		var fenced bool
		if fenced, err = l.db.Swap(ctx, l.key(), nil, fence, time.Until(l.item.Expires)); fenced {
			l.next++
			return finished, nil
		}
	}
	return nil, err
}

func (l *Steps) key() string { return fmt.Sprintf("%s/%010d", l.list, l.next) }

// stepBytes allows for JSON that escapes each byte of the key.
func stepBytes(key string, result []byte) int { return 6*len(key) + len(result) + len(`"":,`) }

// CheckStep refuses a step that is too large to store.
func CheckStep(key string, result []byte) error {
	if stepBytes(key, result) > maxStepBytes {
		return rpcerr.Internal("the result of step %.100q has %d bytes, and a restartable task can store %d", key, len(result), maxStepBytes)
	}
	return nil
}

// Commit stores finished steps. After an error it can be called again.
func (l *Steps) Commit(ctx context.Context, steps protocol.Fields) error {
	batch, size := protocol.Fields{}, 0
	for key, result := range steps {
		if err := CheckStep(key, result); err != nil {
			return err
		}
		own := stepBytes(key, result)
		if size += own; size > maxStepBytes {
			if err := l.add(ctx, batch); err != nil {
				return err
			}
			batch, size = protocol.Fields{}, own
		}
		batch[key] = result
	}
	if len(batch) == 0 {
		return nil
	}
	return l.add(ctx, batch)
}

func (l *Steps) add(ctx context.Context, steps protocol.Fields) error {
	entry, err := kv.Encode(stepEntry{l.run, steps})
	if err != nil {
		return err
	}
	size := len(l.key()) + len(entry)
	if grown := l.item; l.bytes+size > grown.Bytes {
		grown.Bytes = l.bytes + size + stepsCredit
		if err := l.quota.Charge(ctx, l.owner, grown, nil); err != nil {
			return err
		}
		l.item = grown
	}
	for ; ; l.next++ {
		written, err := l.db.Swap(ctx, l.key(), nil, entry, time.Until(l.item.Expires))
		if err == nil && !written {
			written, err = l.wasWritten(ctx, entry)
		}
		if err != nil {
			return err
		}
		if written {
			l.next, l.bytes = l.next+1, l.bytes+size
			return nil
		}
	}
}

// wasWritten looks at an entry that is in the way. A write of this run that reported an
// error may have put it there.
func (l *Steps) wasWritten(ctx context.Context, entry []byte) (bool, error) {
	value, err := l.db.GetLarge(ctx, l.key(), maxStepBytes)
	if err != nil || bytes.Equal(value, entry) {
		return err == nil, err
	}
	if e, err := kv.Decode[stepEntry](value); err != nil || e == nil || e.Run != l.run {
		return false, ErrReplaced
	}
	return false, nil
}

// Discard deletes the steps of a task that could not be made restartable. Otherwise they expire.
func (l *Steps) Discard(ctx context.Context) {
	if deleteSteps(ctx, l.db, strings.TrimSuffix(l.item.ID, stepsSuffix)) == nil {
		l.quota.Forget(l.item.ID)
	}
}

func eachStepEntry(ctx context.Context, db *kv.DB, list, after string, visit func(kv.Entry, *stepEntry) error) error {
	for {
		page, err := db.List(ctx, list, after, stepsPage, stepsPageBytes)
		for _, stored := range page {
			e, err := kv.Decode[stepEntry](stored.Value)
			if err == nil {
				err = visit(stored, e)
			}
			if err != nil {
				return err
			}
			after = stored.Name
		}
		if len(page) < stepsPage {
			return err
		}
	}
}

// deleteSteps leaves the fences to expire, since a paused run may yet wake.
func deleteSteps(ctx context.Context, db *kv.DB, id string) error {
	list := stepsList(db, id)
	return eachStepEntry(ctx, db, list, "", func(stored kv.Entry, e *stepEntry) (err error) {
		if len(e.Steps) > 0 {
			_, err = db.Swap(ctx, list+"/"+stored.Name, stored.Value, nil, 0)
		}
		return err
	})
}
