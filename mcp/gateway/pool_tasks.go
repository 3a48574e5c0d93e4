package gateway

import (
	"context"
	"time"

	"github.com/tenon/tenon/protocol"
)

// taskKey names an upstream's task for the one identity that may wait for it, in any session.
func taskKey(ctx context.Context, id string) string {
	return string(callerTag(ctx)) + id
}

// keepForTask notes that the caller's own process has a task, which would end with it.
func (p *pool) keepForTask(ctx context.Context, task *protocol.Task) {
	key, o := taskKey(ctx, task.TaskID), ownerOf(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.leases[o]; l != nil && p.isLocal() && p.leaseOfTask(key) == nil {
		l.unread.add(key, task)
	}
}

// releaseTask notes that the caller has learned how a task ended.
func (p *pool) releaseTask(ctx context.Context, id string) {
	key := taskKey(ctx, id)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l := p.leaseOfTask(key); l != nil {
		delete(l.unread, key)
		p.closeIfEnded(l)
	}
}

// connOfTask returns the connection that has a task of the caller's, or nil. It keeps that
// open until ctx ends.
func (p *pool) connOfTask(ctx context.Context, id string) *conn {
	key := taskKey(ctx, id)
	p.mu.Lock()
	defer p.mu.Unlock()
	l := p.leaseOfTask(key)
	if l == nil {
		return nil
	}
	// A legacy upstream's questions for a session that goes on could reach another person.
	if cl := l.up.Load(); cl != nil && l.bridges(cl) && !l.ended && l.owner.identity == (identity{}) {
		return nil
	}
	p.holdLocked(ctx, l)
	return l.conn
}

// leaseOfTask may return nil. The caller holds the lock.
func (p *pool) leaseOfTask(key string) *lease {
	for _, l := range p.leases {
		if time.Now().Before(l.unread[key]) {
			return l
		}
	}
	return nil
}
