package gateway

import (
	"context"
	"errors"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/uricase"
	"github.com/tenon/tenon/protocol"
)

// A server tells of an update to every stream that follows the URI, but first finds the
// resource again with that stream's context. So Find is where the gateway withholds an update
// that came through another caller's connection, and where it learns of a legacy stream.

// errWithheld is the refusal that keeps an update from a stream. No caller sees it.
var errWithheld = &jsonrpc.Error{Code: mcp.CodeForbidden, Message: "the update is not for this caller"}

// A listen is a modern caller's stream. Only its request's goroutine uses it.
type listen struct {
	uris  []string
	asked map[[2]string]bool // The URIs that the server has found once to subscribe, each with the caller's spelling.
}

type listenKey struct{}

func streamOf(ctx context.Context) follower { return follower{ctx.Done(), uricase.Followed(ctx)} }

// trackListens is middleware that notes each listen while it lasts.
func (callers *presence) trackListens(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		if req.Method != protocol.MethodListen {
			return next(ctx, req)
		}
		var p protocol.ListenParams
		_ = jsonx.Unmarshal(req.Params, &p) // The server reports a mistake.
		f := p.Notifications
		if f.ToolsListChanged || f.PromptsListChanged || f.ResourcesListChanged {
			o := ownerOf(ctx)
			callers.listens.add(o, +1)
			defer callers.listens.add(o, -1)
		}
		return next(context.WithValue(ctx, listenKey{}, &listen{f.ResourceSubscriptions, map[[2]string]bool{}}), req)
	}
}

func (s resources) Find(ctx context.Context, uri string) (mcp.Resource, error) {
	req, asked := requestOf(ctx), [2]string{uri, uricase.Followed(ctx)}
	switch l, _ := ctx.Value(listenKey{}).(*listen); {
	case l != nil && l.asked[asked], req.Method == protocol.MethodSubscribe && req.ID.IsZero():
		return s.screen(ctx, uri)
	case l != nil:
		if l.asked[asked] = true; len(l.asked) == 1 {
			s.followAll(ctx, l.uris)
		}
		c, found, err := s.follow(ctx, uri, false)
		if err == nil {
			_, own := s.unaliasView(uri)
			c.following.tell(streamOf(ctx), own)
			c.catchUp()
		}
		return found, err
	case req.Method == protocol.MethodSubscribe:
		c, found, err := s.follow(ctx, uri, false)
		if err == nil {
			c.catchUp()
		}
		return found, err
	}
	_, found, err := s.locate(ctx, uri)
	return found, err
}

// follow adds a URI to the subscription of the connection that serves it, and holds that
// connection alone until ctx ends.
func (s resources) follow(ctx context.Context, uri string, resumed bool) (*conn, mcp.Resource, error) {
	locating, stop := context.WithCancel(ctx)
	defer stop()
	u, found, err := s.locate(locating, uri)
	if err != nil {
		return nil, nil, err
	}
	_, uri = s.unaliasView(uri)
	var dropped []string
	c, err := u.pool.conn(ctx) // It may have been located through nobody's.
	if err == nil {
		dropped, err = c.following.add(uri, resumed, u.shares.sharer(ctx, c))
	}
	if err != nil {
		return nil, nil, u.explain(ctx, err)
	}
	u.audience.remind(c.hearers(), dropped...)
	return c, found, nil
}

// followAll adds every URI of a listen at once. The server asks for them one by
// one, and each would otherwise renew its upstream's subscription.
func (s resources) followAll(ctx context.Context, uris []string) {
	if len(uris) > maxFollowed {
		return
	}
	for _, uri := range uris {
		if len(uri) <= maxEagerURIBytes {
			_, _, _ = s.follow(ctx, uri, false) // The error comes again when the server asks.
		}
	}
}

// screen is Find for a stream that is about to be told of an update. It also resumes a
// subscription that this replica has lost, or never had.
func (s resources) screen(ctx context.Context, uri string) (mcp.Resource, error) {
	c, found, err := s.follow(ctx, uri, true)
	_, uri = s.unaliasView(uri)
	if err == nil {
		c.catchUp()
		if news, _ := c.following.tell(streamOf(ctx), uri); !news && c.is(roleOwn) {
			return nil, errWithheld
		}
		return found, nil
	}
	for _, u := range s.upstreams() {
		if c = u.pool.existingConn(ctx); c == nil {
			continue
		}
		switch news, followed := c.following.tell(streamOf(ctx), uri); {
		case !followed:
		case !news && c.is(roleOwn), errors.Is(err, errInHiddenSkill), !u.allows(ctx, mcp.KindResource, uri):
			return nil, errWithheld
		default:
			return nil, mcp.ErrNotFound
		}
	}
	if isOutage(err) || errors.Is(err, errFull) {
		return nil, errDown // The server asks again later, which resumes the subscription.
	}
	return nil, mcp.ErrNotFound // The stream is told, and its caller's read shows what is wrong.
}
