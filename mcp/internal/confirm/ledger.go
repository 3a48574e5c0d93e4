package confirm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/seal"
)

const (
	purpose = "confirmation"
	// onceShare is how many times Limits.MaxAnswerBytes a record may take, as for a waiting task.
	onceShare = 4
)

// Limits are those of mcp.Limits that bound confirmations.
type Limits struct{ MaxRounds, MaxAnswerBytes, MaxStoredBytes int }

// A Ledger issues values and redeems them. It is safe for concurrent use.
//
// A value has a record from its issue until its use. A mark made at its use would not do:
// a Store that lost the mark would let the value work again.
type Ledger struct {
	db     *kv.DB
	sealer *seal.Sealer
	quota  *kv.Quota
	limits Limits
}

// NewLedger returns a server's Ledger. Past a caller's quota, its oldest values stop working.
func NewLedger(db *kv.DB, sealer *seal.Sealer, limits Limits) *Ledger {
	quota := db.NewQuota("confirmations", limits.MaxStoredBytes, func(ctx context.Context, item kv.Item) bool {
		return db.DeleteBytes(ctx, item.ID, item.Bytes) == nil
	})
	return &Ledger{db: db, sealer: sealer, quota: quota, limits: limits}
}

// A Binding is the call that a value works for.
type Binding struct {
	Caller    kv.Owner
	CallerTag string
	Tool      string
	Arguments []byte // Validated, so that lenient forms are mended.
}

func (b Binding) bytes() []byte {
	sorted, _ := jsonx.Sorted(b.Arguments) // They have been parsed.
	return fmt.Appendf(nil, "%x %q %q %s", b.Caller, b.CallerTag, b.Tool, sorted)
}

func (l *Ledger) key(value string) string {
	sum := sha256.Sum256([]byte(value))
	return l.db.Key("confirm", fmt.Sprintf("%x", sum[:16]))
}

// Issue takes the open questions of c, and returns them with the value that answers them.
func (l *Ledger) Issue(ctx context.Context, c *Call, b Binding, expires time.Time) (*Notice, error) {
	h, notice := c.end()
	if h.Round > l.limits.MaxRounds {
		return nil, fmt.Errorf("the call needs more than %d rounds of questions (Limits.MaxRounds)", l.limits.MaxRounds)
	}
	record, err := kv.Encode(h)
	if err != nil {
		return nil, err
	}
	if most := min(l.limits.MaxAnswerBytes, math.MaxInt/onceShare) * onceShare; len(record) > most {
		return nil, fmt.Errorf("a confirmation may keep at most %d bytes of results of Once (%d times Limits.MaxAnswerBytes)", most, onceShare)
	}
	notice.Value = l.sealer.Seal(purpose, b.bytes(), nil, expires)
	item := kv.Item{ID: l.key(notice.Value), Bytes: len(record), Expires: expires.Add(time.Second)} // A seal rounds up.
	return notice, l.quota.Charge(ctx, b.Caller, item, func() error {
		_, err := l.db.Swap(ctx, item.ID, nil, record, time.Until(item.Expires))
		return err
	})
}

// Redeem uses up the value of c, if it has one, and gives c what the value stands for. A value
// that does not count is no error: c then asks again, and says why.
func (l *Ledger) Redeem(ctx context.Context, c *Call, b Binding) error {
	sent := c.takeValue()
	if sent == nil {
		return nil
	}
	value, _ := jsonx.String(sent)
	switch _, _, err := l.sealer.Open(purpose, b.bytes(), value); {
	case errors.Is(err, seal.ErrExpired):
		c.refuse("it has expired")
		return nil
	case err != nil:
		c.refuse("this server did not give it out for this user, tool and arguments")
		return nil
	}
	h, err := l.take(ctx, l.key(value))
	switch {
	case err != nil:
		return err
	case h != nil:
		c.resume(h)
	case l.db.Shared():
		c.refuse("it has been used, or the server no longer has it")
	default:
		c.refuse("it has been used, or another process gave it out and the server has no mcp.Options.Store")
	}
	return nil
}

// take returns a record to the one call that deletes it, and nil to any other.
func (l *Ledger) take(ctx context.Context, key string) (*handover, error) {
	record, err := l.db.Get(ctx, key)
	if record == nil || err != nil {
		return nil, err
	}
	h, err := kv.Decode[handover](record)
	if err != nil {
		return nil, err
	}
	if deleted, err := l.db.Swap(ctx, key, record, nil, 0); !deleted || err != nil {
		return nil, err
	}
	l.quota.Forget(key)
	return h, nil
}
