package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// Subscribe asks for changes, in either era, and returns once the server has
// agreed. The subscription lasts until it is closed, ctx ends, or the connection
// is lost; it is not renewed, since changes may have been missed by then.
func (c *Client) Subscribe(ctx context.Context, filter protocol.SubscriptionFilter) (*Subscription, error) {
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	sub := &Subscription{
		id: s.composer.newID(), modern: s.server.Version.Has(protocol.Stateless), filter: filter,
		acknowledged: make(chan protocol.SubscriptionFilter, 1),
		changes:      make(chan Change, maxUnread),
		done:         make(chan struct{}),
	}
	sub.ctx, sub.end = context.WithCancelCause(ctx)
	s.inbox.subscriptions.Store(sub.id, sub)
	go func() {
		defer close(sub.done)
		defer s.inbox.subscriptions.Delete(sub.id)
		defer context.AfterFunc(s.ctx, func() { sub.end(context.Cause(s.ctx)) })()
		if sub.modern {
			sub.end(s.listen(sub))
		} else {
			sub.end(s.watch(sub))
		}
	}()
	select {
	case sub.Accepted = <-sub.acknowledged:
	case <-sub.ctx.Done():
		if len(sub.acknowledged) == 0 {
			return nil, fmt.Errorf("subscribing: %w", context.Cause(sub.ctx))
		}
		sub.Accepted = <-sub.acknowledged
	}
	return sub, nil
}

// listen holds a modern subscription open.
func (s *session) listen(sub *Subscription) error {
	params, _ := jsonx.Marshal(protocol.ListenParams{Notifications: sub.filter})
	_, err := s.request(sub.ctx, s.server.Version, sub.id, protocol.MethodListen, params, &CallOptions{})
	return cmp.Or(err, io.EOF)
}

// watch does the same with a legacy session's notifications.
func (s *session) watch(sub *Subscription) error {
	offers := s.server.Capabilities
	resources := cmp.Or(offers.Resources, &protocol.ListCapability{})
	accepted := protocol.SubscriptionFilter{
		ToolsListChanged:     sub.filter.ToolsListChanged && offers.Tools != nil && offers.Tools.ListChanged,
		PromptsListChanged:   sub.filter.PromptsListChanged && offers.Prompts != nil && offers.Prompts.ListChanged,
		ResourcesListChanged: sub.filter.ResourcesListChanged && resources.ListChanged,
	}
	s.awaitListening(sub.ctx)
	defer func() {
		ctx, cancel := context.WithTimeout(s.ctx, farewellTimeout)
		defer cancel()
		for _, uri := range accepted.ResourceSubscriptions {
			_ = s.countWatcher(ctx, uri, -1) // At worst the server sends what nobody reads.
		}
	}()
	for _, uri := range sub.filter.ResourceSubscriptions {
		if !resources.Subscribe {
			break
		}
		err := s.checkExpiry(sub.ctx, protocol.MethodSubscribe, s.countWatcher(sub.ctx, uri, +1))
		if err == nil {
			accepted.ResourceSubscriptions = append(accepted.ResourceSubscriptions, uri)
		} else if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code == 0 {
			return err
		}
	}
	sub.acknowledged <- accepted
	<-sub.ctx.Done()
	return nil
}

// countWatcher subscribes for a URI's first watcher, and unsubscribes for its last.
func (s *session) countWatcher(ctx context.Context, uri string, delta int) error {
	s.watching.Lock()
	defer s.watching.Unlock()
	switch before := s.watchers[uri]; {
	case before == 0:
		if err := s.exchange(ctx, s.server.Version, protocol.MethodSubscribe, protocol.URIParams{URI: uri}, nil); err != nil {
			return err
		}
	case before+delta == 0:
		delete(s.watchers, uri)
		return s.exchange(ctx, s.server.Version, protocol.MethodUnsubscribe, protocol.URIParams{URI: uri}, nil)
	}
	s.watchers[uri] += delta
	return nil
}
