package mcp

import (
	"context"
	"sync/atomic"
)

// FailRequest is for an access rule that cannot decide, as when Options.Visible cannot
// reach its database. Pass it the rule's context, and return false. The client then gets
// err, as from a [Source], and is not told that the item does not exist. A notification
// that the rule was asked about is tried again later. A nil err does nothing.
func FailRequest(ctx context.Context, err error) {
	if f, ok := ctx.Value(ruleFailureKey{}).(*ruleFailure); ok && err != nil {
		f.first.CompareAndSwap(nil, &err)
	}
}

// A ruleFailure takes the error of FailRequest. Each request has one, and so has each
// access check, since a stream or a task outlasts many checks.
type ruleFailure struct{ first atomic.Pointer[error] }

type ruleFailureKey struct{}

// err returns nil for a nil ruleFailure.
func (f *ruleFailure) err() error {
	if f == nil || f.first.Load() == nil {
		return nil
	}
	return *f.first.Load()
}
