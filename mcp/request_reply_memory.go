package mcp

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/limit/budget"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// ReserveReply waits until the caller of ctx has room for bytes that a handler is about to
// load for its result, within Limits.MaxHeldBytes. They stay counted until the reply is
// sent, or the task's result is stored. Call it again with a larger total as more arrives.
// The totals of nested calls that run at once add up.
//
// It fails if ctx ends, or if no memory comes free for a minute. It does nothing outside a
// request, and for 16 KiB or less.
func ReserveReply(ctx context.Context, bytes int) error {
	r := requestFrom(ctx)
	if r == nil || bytes <= budget.Free {
		return nil
	}
	for own := r.out.reserved.Load(); own < int64(bytes); own = r.out.reserved.Load() {
		if r.out.reserved.CompareAndSwap(own, int64(bytes)) {
			r.wire.out.reservedInAll.Add(int64(bytes) - own)
		}
	}
	bytes = int(r.wire.out.reservedInAll.Load())
	var err error
	if j := storedJob(ctx); j != nil {
		want := budget.Want{Holder: j.run.req.from.memoryHolder(), Bytes: bytes, Patience: replyPatience}
		err = j.room.Reserve(ctx, want, func() (*budget.Hold, error) { return j.srv.memory.Replies.Take(ctx, want) })
	} else {
		err = r.wire.takeReplyRoom(ctx, bytes, false)
	}
	if errors.Is(err, budget.ErrStalled) {
		return errNoMemory()
	}
	return err
}

// replyRoom is the intake.Room of every request.
type replyRoom struct{ pool *budget.Pool }

func (m replyRoom) Limit() int { return m.pool.Limit() }

func (replyRoom) Size(ctx context.Context) int {
	if r := requestFrom(ctx); r != nil && storedJob(ctx) == nil {
		return r.wire.out.room.Size() - int(r.wire.out.reservedInAll.Load()-r.out.reserved.Load())
	}
	return 0
}

func (replyRoom) Resize(ctx context.Context, bytes int) error {
	r := requestFrom(ctx)
	if r == nil {
		return nil
	}
	if int64(bytes) > r.out.reserved.Load() {
		// Only a room that holds something can overdraw, which a large reply may have to.
		if err := ReserveReply(ctx, min(bytes, budget.Free+1)); err != nil {
			return err
		}
		return ReserveReply(ctx, bytes)
	}
	room := &r.wire.out.room
	if j := storedJob(ctx); j != nil {
		room = &j.room
	}
	room.Shrink(int(r.wire.out.reservedInAll.Add(int64(bytes) - r.out.reserved.Swap(int64(bytes)))))
	return nil
}

// storedJob returns the job of ctx if that has become a task.
func storedJob(ctx context.Context) *job {
	if j, _ := ctx.Value(jobKey{}).(*job); j != nil && j.isStored() {
		return j
	}
	return nil
}

// awaitEncoding waits for room to encode a result.
func (r *request) awaitEncoding(ctx context.Context, result protocol.Result) error {
	bytes := estimateReply(result)
	if bytes <= budget.Free {
		return nil
	}
	if r.takeReplyRoom(ctx, bytes, true) != nil {
		return rpcerr.Internal("the request ran, but its result of about %d bytes was dropped: the server had no memory free for it (Limits.MaxHeldBytes)", bytes)
	}
	return nil
}

func (r *request) takeReplyRoom(ctx context.Context, bytes int, inMemory bool) error {
	if r.out.ctx == nil {
		return nil
	}
	want := budget.Want{Holder: r.from.memoryHolder(), Source: intake.SourceOf(ctx), Bytes: bytes, Parked: inMemory, Patience: replyPatience}
	if r.batchFull != nil { // The members that have finished hold their room until this one has.
		want.Patience = admitPatience
	}
	err := r.out.room.Reserve(ctx, want, func() (*budget.Hold, error) {
		if hold := r.srv.memory.TakeAhead(ctx, want, r.Name); hold != nil {
			return hold, nil
		}
		if hold := r.srv.memory.Replies.TryTake(want); hold != nil {
			return hold, nil
		}
		if conn := r.from.conn; conn != nil {
			conn.unsent.Add(bytes)
			defer conn.unsent.Done(bytes)
		}
		return r.srv.memory.Replies.Take(ctx, want)
	})
	if r.batchFull != nil && errors.Is(err, budget.ErrStalled) {
		r.batchFull.Store(true) // Its other members would wait in vain too.
	}
	return err
}

// holdUntilSent counts a large reply until the transport has sent it, and then calls
// afterWrite, if that is set.
func (r *request) holdUntilSent(ex *transport.Exchange, reply []byte, afterWrite func()) {
	room := r.out.room.Close()
	switch {
	case len(reply) <= budget.Free || ex.AfterReply == nil:
		room.Release()
		return
	case room == nil:
		room = r.srv.memory.Replies.Force(r.from.memoryHolder(), len(reply))
	default:
		room.Resize(len(reply))
	}
	held := room // A copy, so that a small reply allocates nothing here.
	ex.AfterReply(func() {
		held.Release()
		if afterWrite != nil {
			afterWrite()
		}
	})
}

// estimateReply adds up the parts of a result that can be large. The reply is counted
// at its true size once it is encoded.
func estimateReply(result protocol.Result) (bytes int) {
	switch result := result.(type) {
	case *protocol.CallToolResult:
		bytes = 2 * len(result.StructuredContent) // It is sent as text too.
		for _, c := range result.Content {
			bytes += contentSize(c)
		}
	case *protocol.ReadResourceResult:
		for _, c := range result.Contents {
			bytes += contentsSize(c)
		}
	case *protocol.GetPromptResult:
		for _, m := range result.Messages {
			bytes += contentSize(m.Content)
		}
	}
	return bytes
}

func contentSize(c protocol.Content) int {
	bytes := len(c.Text) + len(c.Data)/3*4
	if c.Resource != nil {
		bytes += contentsSize(*c.Resource)
	}
	return bytes
}

func contentsSize(c protocol.ResourceContents) int { return len(c.Text) + len(c.Blob)/3*4 }
