package client

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/uritmpl"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// maxUnread bounds the changes that a subscription holds.
const maxUnread = 4096

// A Change is one notification of a [Subscription].
type Change struct {
	// Method is [protocol.NotifyToolsChanged] or one of its siblings.
	Method string
	URI    string         // With [protocol.NotifyResourceUpdated]. It may be below a URI of the filter.
	Task   *protocol.Task // With [protocol.NotifyTask].
}

// A Subscription receives a server's changes. Equal changes that are still unread
// count as one, and more than 4,096 unread end it.
type Subscription struct {
	// Accepted is the part of the filter that the server agreed to.
	Accepted protocol.SubscriptionFilter

	id           jsonrpc.ID
	modern       bool
	filter       protocol.SubscriptionFilter
	acknowledged chan protocol.SubscriptionFilter
	ctx          context.Context
	end          context.CancelCauseFunc
	done         chan struct{}

	changes chan Change
	unread  sync.Map // The set of what is in changes.
}

// Next returns the next change. After the last it says why the subscription
// ended, which is [io.EOF] if either side closed it in good order.
func (sub *Subscription) Next(ctx context.Context) (Change, error) {
	var change Change
	select {
	case change = <-sub.changes:
	case <-ctx.Done():
		return Change{}, ctx.Err()
	case <-sub.ctx.Done():
		select {
		case change = <-sub.changes:
		default:
			return Change{}, context.Cause(sub.ctx)
		}
	}
	sub.unread.Delete(change)
	return change, nil
}

// Close ends the subscription, and tells the server.
func (sub *Subscription) Close() error {
	sub.end(io.EOF)
	<-sub.done
	return nil
}

// offer takes a notification if it is meant for this subscription.
func (sub *Subscription) offer(m *jsonrpc.Message) {
	var id jsonrpc.ID
	if sub.modern && (id.UnmarshalJSON(jsonx.Member(m.Param("_meta"), protocol.MetaSubscriptionID)) != nil || asSent(id) != sub.id) {
		return
	}
	change, wanted := Change{Method: m.Method}, false
	switch m.Method {
	case protocol.NotifyAcknowledged:
		var ack protocol.ListenParams
		if sub.modern && jsonx.Unmarshal(m.Params, &ack) == nil {
			select {
			case sub.acknowledged <- ack.Notifications:
			default:
			}
		}
	case protocol.NotifyToolsChanged:
		wanted = sub.filter.ToolsListChanged
	case protocol.NotifyPromptsChanged:
		wanted = sub.filter.PromptsListChanged
	case protocol.NotifyResourcesChanged:
		wanted = sub.filter.ResourcesListChanged
	case protocol.NotifyResourceUpdated:
		change.URI, _ = jsonx.String(m.Param("uri"))
		wanted = sub.modern || slices.ContainsFunc(sub.filter.ResourceSubscriptions, func(uri string) bool {
			return uritmpl.Within(uritmpl.Fold(change.URI), uritmpl.Fold(uri))
		})
	case protocol.NotifyTask:
		wanted = sub.modern && jsonx.Unmarshal(m.Params, &change.Task) == nil
	}
	if !wanted {
		return
	}
	if _, waiting := sub.unread.LoadOrStore(change, true); waiting {
		return
	}
	select {
	case sub.changes <- change:
	default:
		sub.end(fmt.Errorf("more than %d changes were left unread", maxUnread))
	}
}
