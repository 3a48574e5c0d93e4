package mcp

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
)

// Once runs f as the step that key names. On a later run, after a question or a restart, it
// returns the same result without running f. The result must survive JSON, in the form that
// Options.Types gives it. An error is not remembered. While a question is open or outside work
// goes on, Once returns [ErrPending] and f waits for a later run, since it may use the answer.
//
// In a restartable task the result, of at most 4 MB, is stored before Once returns.
//
// It is no exactly-once guarantee: a step that is cut off runs again, a client can send the same
// request twice, and a reply can be lost. See [IdempotencyKey].
func Once[T any](ctx context.Context, key string, f func() (T, error)) (T, error) {
	rn := runFrom(ctx)
	if rn == nil {
		return f()
	}
	var value, fresh T
	types := typesFrom(ctx).Reversible()
	if saved := rn.dialogue.Recall(rn.keyPrefix + key); saved != nil {
		err := decodeSaved(types, saved, &value)
		if err == nil {
			return value, nil
		}
		err = fmt.Errorf("the saved result of step %q no longer fits its type: %w", key, err)
		if rn.job != nil {
			rn.job.fail(err)
		}
		return fresh, err
	}
	if rn.dialogue.Waits(rn.keyPrefix) || rn.confirms.Waits(rn.keyPrefix) {
		return value, fmt.Errorf("step %q: %w", key, ErrPending)
	}
	var failed error
	err := rn.step(rn.keyPrefix+key, func() ([]byte, error) {
		if fresh, failed = f(); failed != nil {
			return nil, failed
		}
		encoded, err := types.Marshal(&fresh)
		if err != nil {
			return nil, fmt.Errorf("the result of step %q cannot be kept: %w", key, err)
		}
		// Decoding on the first run too shows at once what JSON does not keep.
		if err := types.Unmarshal(encoded, &value); err != nil {
			return nil, fmt.Errorf("the result of step %q cannot be read back: %w", key, err)
		}
		return encoded, nil
	})
	if failed != nil {
		return fresh, failed
	}
	return value, err
}

// step runs f, and remembers its result for later runs.
func (rn *run) step(key string, f func() ([]byte, error)) error {
	if rn.job != nil {
		return rn.job.step(key, f)
	}
	result, err := f()
	if err == nil {
		rn.dialogue.Remember(key, result)
	}
	return err
}

// decodeSaved refuses a value that the type would hold only in part, as after a field was
// renamed. A field that is new stays zero.
func decodeSaved[T any](types *schema.Types, saved []byte, value *T) error {
	if err := types.Unmarshal(saved, value); err != nil {
		return err
	}
	again, err := types.Marshal(value)
	if err != nil {
		return err
	}
	if path, lost := lostMember(saved, again); lost {
		return fmt.Errorf("it has no field for %.200q", path)
	}
	return nil
}

// lostMember returns the path of a member of saved that kept lacks, unless it is empty.
func lostMember(saved, kept []byte) (path string, lost bool) {
	switch {
	case bytes.Equal(saved, kept):
	case jsonx.IsObject(saved):
		members := fieldsOf(kept)
		for name, value := range jsonx.Members(saved) {
			if path, lost := lostMember(value, members[string(name)]); lost {
				return "/" + string(name) + path, true
			}
		}
	case kept == nil:
		return "", !emptyJSON[string(saved)]
	case saved[0] == '[':
		before, after := jsonx.Elements(saved), jsonx.Elements(kept)
		for i := range min(len(before), len(after)) {
			if path, lost := lostMember(before[i], after[i]); lost {
				return "/" + strconv.Itoa(i) + path, true
			}
		}
	}
	return "", false
}

var emptyJSON = map[string]bool{"null": true, "false": true, "0": true, `""`: true, "[]": true}

// IdempotencyKey returns a UUID for the step that key names, with which an outside system can
// recognize a repeat. It is the same in every run of a call or a task, and differs between
// calls. Outside a handler it is random.
func IdempotencyKey(ctx context.Context, key string) string {
	seed := rand.Text()
	if rn := runFrom(ctx); rn != nil {
		seed, key = rn.dialogue.Seed(seed), rn.confirms.FirstKey(rn.keyPrefix+key)
	}
	sum := sha256.Sum256([]byte(seed + " " + key))
	sum[6], sum[8] = sum[6]&0x0f|0x40, sum[8]&0x3f|0x80 // Some APIs take only version 4.
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
