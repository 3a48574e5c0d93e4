package gateway

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/internal/intake"
	"github.com/tenon/tenon/protocol"
)

var readable = []error{errDown, errSlow, errFull, errProxied, errOutgrown, errFollowsTooMany, errFollowsShare}

// explain turns the failure of a request into what its caller may read. What tells
// of the network or the process behind the gateway is only logged.
func (u *upstream) explain(ctx context.Context, err error) error {
	traceFrom(ctx).failed.Store(true)
	traceFrom(ctx).mayPass.Store(mayPass(err))
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case slices.ContainsFunc(readable, func(ours error) bool { return errors.Is(err, ours) }), refused && refusal.Code != 0:
		return fmt.Errorf("server %q: %w", u.Name, err)
	}
	u.log.WarnContext(ctx, "gateway: a request failed", "error", err)
	switch {
	case refused:
		return fmt.Errorf("server %q answered with HTTP status %d", u.Name, refusal.Status)
	case errors.Is(err, intake.ErrNoRoom):
		return fmt.Errorf("server %q ran the request, but its reply was dropped: the gateway had no memory free for it (Limits.MaxHeldBytes)", u.Name)
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return fmt.Errorf("server %q sent a message over the gateway's size limit", u.Name)
	case errors.Is(err, client.ErrSessionExpired):
		return fmt.Errorf("the gateway's session with server %q had expired; the request was not run, and can be sent again", u.Name)
	case errors.Is(err, jsonrpc.ErrClosed):
		return fmt.Errorf("the connection to server %q failed; the request may have taken effect, and was not sent again", u.Name)
	}
	return fmt.Errorf("server %q sent no usable reply", u.Name)
}

// mayPass reports whether a request that failed could work later, as after a deploy.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError ||
			refusal.Code == mcp.CodeSessionNotFound || jsonx.Member(refusal.Data, "retryAfterMs") != nil
	}
	return slices.ContainsFunc([]error{errDown, errSlow, errFull, errOutgrown, intake.ErrNoRoom, jsonrpc.ErrClosed, client.ErrSessionExpired}, func(cause error) bool { return errors.Is(err, cause) })
}

// translate turns an upstream's error into the caller's.
func (u *upstream) translate(ctx context.Context, c *conn, req *mcp.Request, err error) error {
	if c.reportLoss(err); ctx.Err() != nil {
		c.reportAbandoned()
	}
	needs, asks := errors.AsType[*client.InputRequiredError](err)
	// A round with no question needs nothing of the caller, so a shared connection can serve it.
	passes := asks && (u.relays(req) || u.Relay && len(needs.Result.InputRequests) == 0)
	_, isTask := errors.AsType[*client.TaskError](err)
	refusal, refused := errors.AsType[*client.Error](err)
	switch {
	case passes && needs.EmptyState:
		return &mcp.InputRequired{Requests: needs.Result.InputRequests, State: emptyState}
	case passes:
		return &mcp.InputRequired{Requests: needs.Result.InputRequests, State: roundState + needs.Result.RequestState}
	case asks:
		return fmt.Errorf("server %q needs input from the user, which the gateway does not relay; the request was not completed", u.Name)
	case isTask && u.relaysTasks(req):
		return err
	case isTask:
		return fmt.Errorf("server %q started a task, which the gateway does not relay; its outcome is unknown", u.Name)
	case !refused:
	case refusal.Code == codeURLRequired:
		return u.urlRequired(req, refusal)
	case refusal.Code == protocol.CodeMissingCapability && u.Relay && req.Version.Has(protocol.Stateless): // It speaks of the caller's own.
		return &jsonrpc.Error{Code: refusal.Code, Message: refusal.Message, Data: refusal.Data}
	case refusal.Code == protocol.CodeMissingCapability && !u.relays(req):
		return fmt.Errorf("server %q needs input from the user or a task, which the gateway does not relay: %w", u.Name, err)
	case req.Method == protocol.MethodCallTool && (refusal.Code == protocol.CodeHeaderMismatch || refusal.Code == jsonrpc.CodeInvalidParams):
		c.catalog.tools.forget() // The tool may have changed unannounced.
	case req.Method == protocol.MethodGetPrompt && refusal.Code == jsonrpc.CodeInvalidParams:
		c.catalog.prompts.forget()
	}
	return u.explain(ctx, err)
}

// codeURLRequired is how a server of 2025-11-25 says that the user must first open a page.
const codeURLRequired = -32042

// urlRequired keeps the code for a caller whose revision has it. The text has the URLs too,
// since any other caller has only that.
func (u *upstream) urlRequired(req *mcp.Request, refusal *client.Error) error {
	text := fmt.Sprintf("server %q: %s", u.Name, refusal.Message)
	for _, page := range jsonx.Elements(jsonx.Member(refusal.Data, "elicitations")) {
		var p protocol.ElicitParams
		if jsonx.Unmarshal(page, &p) == nil && p.URL != "" {
			text += "\n" + strings.TrimSpace(p.Message+" The user must open "+p.URL)
		}
	}
	if req.Version.Has(protocol.Handshake) && req.Version.Has(protocol.URLElicitation) {
		return &jsonrpc.Error{Code: refusal.Code, Message: text, Data: refusal.Data}
	}
	return errors.New(text)
}
