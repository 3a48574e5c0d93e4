package session

import (
	"cmp"
	"context"
	"time"

	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/protocol"
)

const (
	// settingsTTL runs from the last change or renewal. Subscriptions last as long as a
	// session id does, but may give way once they have been idle for this long.
	settingsTTL = 24 * time.Hour
	// SettingsRenewal is how often an open stream should renew its settings.
	SettingsRenewal = time.Hour

	claimTTL = 30 * time.Second
)

// Settings are what a legacy client has set in its session or connection, whose
// id is their owner.
type Settings struct {
	LogLevel      protocol.LogLevel `json:"logLevel,omitzero"`
	Subscriptions []string          `json:"subscriptions,omitzero"`
	// Relisted says, for each of Mark.Lists, that the client may hold another list by now.
	Relisted [3]bool `json:"relisted,omitzero"`
	// Used is the time of the last change or renewal, in Unix seconds.
	Used int64 `json:"used,omitzero"`

	// UnknownFields keeps what a later release has added.
	UnknownFields protocol.Fields `json:",embed"` //nolint:staticcheck // It is an option of JSON v2.
}

func (m *Manager) settingsKey(owner string) string { return m.db.Key("settings", owner) }

// Settings returns none, and false, while the Store is down.
func (m *Manager) Settings(ctx context.Context, owner string) (found Settings, read bool) {
	m.db.IfUp(ctx, func(ctx context.Context) {
		stored, err := kv.Load[Settings](ctx, m.db, m.settingsKey(owner))
		read = err == nil
		if stored != nil {
			found = *stored
		}
	})
	return found, read
}

// touch notes that settings are in use, and returns how long they now last.
func (m *Manager) touch(set *Settings) time.Duration {
	set.Used = time.Now().Unix()
	if len(set.Subscriptions) > 0 {
		return max(settingsTTL, m.ttl)
	}
	return settingsTTL
}

// ChangeSettings stores a change, which may run many times. It fails if the caller's
// quota is full of subscriptions that are in use.
func (m *Manager) ChangeSettings(ctx context.Context, who Identity, owner string, change func(*Settings) error) error {
	release, err := m.takeSlot(ctx, owner)
	if err != nil {
		return err
	}
	defer release()
	_, err = kv.Update(ctx, m.db, m.settingsKey(owner), func(old *Settings) (*Settings, time.Duration, error) {
		next := cmp.Or(old, &Settings{})
		if err := change(next); err != nil {
			return nil, 0, err
		}
		ttl := m.touch(next)
		encoded, err := kv.Encode(next)
		if err != nil {
			return nil, 0, err
		}
		now := time.Now()
		item := kv.Item{ID: owner, Bytes: len(encoded), Expires: now.Add(ttl), Lapses: now.Add(settingsTTL), InUse: len(next.Subscriptions) > 0}
		return next, ttl, m.quota.Charge(ctx, who, item, nil)
	})
	return err
}

// RenewSettings puts off their expiry. A failure is only logged, since there are
// many renewals in a lifetime.
func (m *Manager) RenewSettings(ctx context.Context, owner string) {
	_, _ = kv.Update(ctx, m.db, m.settingsKey(owner), func(set *Settings) (*Settings, time.Duration, error) {
		if set == nil {
			return nil, 0, nil
		}
		ttl := m.touch(set)
		m.quota.Renew(owner, time.Now().Add(ttl))
		return set, ttl, nil
	})
}

// DropSettings deletes them if the Store is up. Otherwise they expire.
func (m *Manager) DropSettings(ctx context.Context, owner string) {
	m.quota.Forget(owner)
	m.db.IfUp(ctx, func(ctx context.Context) { _ = m.db.Delete(ctx, m.settingsKey(owner)) })
}

// evictSettings deletes settings that have no subscriptions, or only idle ones. Those end
// their session, so that a client which returns knows that it must subscribe again.
func (m *Manager) evictSettings(ctx context.Context, item kv.Item) (gone bool) {
	set, err := kv.Load[Settings](ctx, m.db, m.settingsKey(item.ID))
	if set == nil {
		return err == nil
	}
	if len(set.Subscriptions) > 0 {
		if time.Since(time.Unix(set.Used, 0)) < settingsTTL || m.End(ctx, &Handshake{ID: item.ID, Expires: time.Now().Add(m.ttl)}) != nil {
			return false
		}
	}
	return m.db.Delete(ctx, m.settingsKey(item.ID)) == nil
}

// ClaimNotice keeps a session's streams on two replicas from both sending a
// notice. It reports whether to send, and in doubt says yes.
func (m *Manager) ClaimNotice(ctx context.Context, owner, noticeID string) bool {
	won := true
	if noticeID != "" {
		m.db.IfUp(ctx, func(ctx context.Context) {
			swapped, err := m.db.Swap(ctx, m.db.Key("claim", owner+"-"+noticeID), nil, []byte{kv.Format}, claimTTL)
			won = swapped || err != nil
		})
	}
	return won
}
