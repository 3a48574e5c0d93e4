package overflow

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	// ForwardTag, among a tool's Tags, says that the tool returns the result of one
	// [mcp.Server.CallTool] on its own server. The budget and the output schema of the
	// called tool then apply in place of its own.
	ForwardTag = "overflow:forward"

	defaultTTL    = time.Hour
	defaultBudget = 24_000
)

// Options configure [Install]. The zero value is safe.
type Options struct {
	// Budget is the most characters (Unicode code points) in a result's text, links and
	// structured content together. The default is 24,000, and the least is 1,000.
	Budget int
	// ToolBudget, if set, gives a tool a budget of its own. Zero means Budget, a negative
	// value lifts the limit, and any other is at least 1,000. It is called concurrently,
	// and must not change tool.
	ToolBudget func(tool *mcp.ToolInfo) int
	// TTL is how long a result is kept. The default is 1 hour. For a task's result it starts
	// when the task expires. While a caller's results fill mcp.Limits.MaxStoredBytes,
	// its new ones get a preview which says that the rest is unavailable.
	TTL time.Duration
}

// Install holds the results of all of srv's tools to a budget, and adds the tool
// read_result and a resource template under "result://". Visible rules must allow both.
// The middleware of [mcp.Server.UseTools] sees whole results, so what it redacts is not
// kept. opts may be nil.
//
// It fails, and changes nothing, on a bad option or if srv already has a read_result.
func Install(srv *mcp.Server, opts *Options) error {
	o := *cmp.Or(opts, &Options{})
	o.Budget = cmp.Or(o.Budget, defaultBudget)
	switch {
	case o.Budget < minBudget:
		return fmt.Errorf("overflow: Options.Budget is %d characters, and the least is %d", o.Budget, minBudget)
	case o.TTL < 0:
		return fmt.Errorf("overflow: Options.TTL is %v, and must not be negative", o.TTL)
	}
	l := &limiter{opts: o, archive: newArchive(srv)}
	err := srv.Update(mcp.Changes{Tools: []mcp.Tool{l.archive.readTool(l.pageBudget)}, Resources: []mcp.Resource{l.archive.resource()}})
	if err != nil {
		return fmt.Errorf("overflow: %w", err)
	}
	srv.UseResults(l.wrap)
	srv.AddExtension(callertag.Key, nil)
	return nil
}

type limiter struct {
	opts    Options
	archive *archive
}

// budget returns a tool's budget, which is negative if it is lifted.
func (l *limiter) budget(tool *mcp.ToolInfo) int {
	if l.opts.ToolBudget == nil {
		return l.opts.Budget
	}
	budget := cmp.Or(l.opts.ToolBudget(tool), l.opts.Budget)
	if budget < 0 {
		return budget
	}
	return max(budget, minBudget)
}

// pageBudget returns the budget of read_result, which cannot be lifted.
func (l *limiter) pageBudget(tool *mcp.ToolInfo) int {
	if budget := l.budget(tool); budget > 0 {
		return budget
	}
	return l.opts.Budget
}

// ttl returns how long to keep the running tool's result. A task's outlasts the task, whose
// preview a client may fetch hours later.
func (l *limiter) ttl(ctx context.Context) time.Duration {
	ttl := cmp.Or(l.opts.TTL, defaultTTL)
	if left := time.Until(l.archive.srv.TaskExpiry(ctx)); left > 0 {
		return max(ttl, ttl+(left+time.Minute-1).Truncate(time.Minute)) // The sum can overflow.
	}
	return ttl
}

// A call is one run of a tool. It is the tool's context, so that it takes one allocation.
type call struct {
	context.Context
	budget    int         // Negative if the result goes out whole.
	forwards  bool        // The tool has ForwardTag, and its result goes to a client.
	forwarded atomic.Bool // The tool that it called has held the result to its own budget.
}

type callKey struct{}

func (c *call) Value(key any) any {
	if key == (callKey{}) {
		return c
	}
	return c.Context.Value(key)
}

// Budget returns how many characters the result of the running tool can have before a
// preview replaces it, so that a tool can choose what to leave out. It returns 0 if there
// is no limit.
func Budget(ctx context.Context) int {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return max(c.budget, 0)
	}
	return 0
}

func (l *limiter) wrap(next mcp.ToolHandler) mcp.ToolHandler {
	return func(ctx context.Context, tool *mcp.ToolInfo, args json.RawMessage) (*protocol.CallToolResult, error) {
		req := mcp.RequestFrom(ctx)
		var forwarder *call
		if req.Nested() {
			if forwarder, _ = ctx.Value(callKey{}).(*call); forwarder == nil || !forwarder.forwards {
				return next(&call{Context: ctx, budget: -1}, tool, args)
			}
		}
		c := &call{Context: ctx, budget: l.budget(tool), forwards: slices.Contains(tool.Tags, ForwardTag)}
		result, err := next(c, tool, args)
		if forwarder != nil {
			forwarder.forwarded.Store(true)
		}
		m := newMeter(tool, req.Version)
		switch {
		case c.budget < 0 || err == nil && c.forwarded.Load():
			return result, err
		case isToolError(err) && len(err.Error()) > c.budget:
			result = &protocol.CallToolResult{Content: []protocol.Content{protocol.Text(err.Error())}, IsError: true}
		case err != nil || result == nil || m.size(result, countBytes) <= c.budget:
			return result, err
		}
		return l.shorten(ctx, tool, result, m, c.budget), nil
	}
}

// isToolError reports whether the server would turn err into an isError result.
func isToolError(err error) bool {
	return err != nil && rpcerr.Coded(err) == nil && !errors.Is(err, mcp.ErrPending) && !errors.Is(err, mcp.ErrUnauthorized)
}

// keepTimeout bounds the write of a result, which outlasts the request if that became a task.
const keepTimeout = 30 * time.Second

// shorten keeps a result that is over the budget, and returns its preview.
func (l *limiter) shorten(ctx context.Context, tool *mcp.ToolInfo, result *protocol.CallToolResult, m meter, budget int) *protocol.CallToolResult {
	short := *result
	if len(result.StructuredContent) > 0 {
		if short.StructuredContent = reformat(result.StructuredContent, false); short.StructuredContent == nil {
			return result // The server reports malformed content.
		}
	}
	if m.size(&short, countChars) <= budget {
		return result
	}
	// The copies below count against the server's memory. If no room comes, dropping the result
	// would lose work that is done.
	_ = mcp.ReserveReply(ctx, 3*m.size(&short, countBytes))
	p := newPreview(&short, contractOf(tool), m, budget)
	if p.leavesNothingOut() {
		return result
	}
	p.ttl = l.ttl(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepTimeout)
	defer cancel()
	var err error
	if p.uri, err = l.archive.keep(ctx, tool.Name, p.contents, p.ttl); err != nil {
		l.archive.srv.Logger().WarnContext(ctx, "overflow: a result could not be kept, so its caller gets only a preview", "tool", tool.Name, "error", err)
	}
	return p.reply()
}
