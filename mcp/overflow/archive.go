package overflow

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/internal/results"
	"github.com/tenon/tenon/protocol"
)

// An archive keeps results and finds them by URI.
type archive struct {
	srv *mcp.Server
	// prefix names the server, so that a gateway can tell whose a URI is.
	prefix string
}

var unfitForHost = regexp.MustCompile(`[^a-z0-9-]+`)

func newArchive(srv *mcp.Server) *archive {
	host := firstChars(unfitForHost.ReplaceAllString(strings.ToLower(srv.Name()), "-"), 20)
	if host != srv.Name() || host == "" {
		sum := sha256.Sum256([]byte(srv.Name()))
		host = strings.TrimLeft(fmt.Sprintf("%s-%x", host, sum[:3]), "-")
	}
	return &archive{srv: srv, prefix: scheme + host + "/"}
}

// keep stores the result of the running tool.
func (a *archive) keep(ctx context.Context, tool string, c *contents, ttl time.Duration) (uri string, err error) {
	h := header{Tool: tool, CallerTag: callerTag(ctx), ToolRecord: results.RecordTool(ctx, a.srv)}
	id, err := a.srv.Keep(ctx, encodeRecord(h, c), ttl)
	if err != nil {
		return "", err
	}
	return a.prefix + id, nil
}

// callerTag tells apart the callers of a gateway, who are all one caller to this server.
func callerTag(ctx context.Context) string {
	if req := mcp.RequestFrom(ctx); req != nil {
		return callertag.Read(req.Meta(callertag.Key))
	}
	return ""
}

// errHidden is for a result that is the caller's own, and is still kept.
var errHidden = fmt.Errorf("the result is %w: it is from a tool that you may no longer use", mcp.ErrNotFound)

// open returns a kept result, if it is this caller's and its tool is not hidden from the caller.
func (a *archive) open(ctx context.Context, uri string) (kept, error) {
	id, wantsStructured := strings.CutSuffix(strings.TrimPrefix(uri, a.prefix), structuredSuffix)
	stored, err := a.srv.OpenKept(ctx, id)
	if err != nil {
		return kept{}, err
	}
	r, err := openRecord(stored)
	switch {
	case err != nil:
	case r.CallerTag != callerTag(ctx), wantsStructured && r.structured.Size() == 0:
		err = mcp.ErrNotFound
	default:
		if err = results.Authorize(ctx, a.srv, r.Tool, r.ToolRecord); errors.Is(err, mcp.ErrNotFound) {
			err = errHidden
		}
	}
	if err != nil {
		return kept{}, err
	}
	text, structured := r.documents(ctx)
	if wantsStructured {
		return kept{main: structured}, nil
	}
	return kept{text, structured}, nil
}

func (a *archive) resource() mcp.Resource {
	info := mcp.ResourceInfo{URI: a.prefix + "{id}", Name: "result", Description: "The whole of a tool result that was too large to send."}
	return mcp.NewResource(info, func(ctx context.Context, uri string, _ map[string]string) (*protocol.ReadResourceResult, error) {
		uri, request, isPage := strings.Cut(uri, pageSeparator)
		k, err := a.open(ctx, uri)
		if isPage && errors.Is(err, errHidden) {
			return &protocol.ReadResourceResult{Contents: mistake(err)}, nil
		} else if err != nil {
			return nil, err
		}
		if isPage {
			contents, err := answerGateway(ctx, k, request)
			return &protocol.ReadResourceResult{Contents: contents}, err
		}
		d := k.main
		if err := mcp.ReserveReply(ctx, 2*d.size); err != nil {
			return nil, err
		}
		text := string(d.load(span{0, d.size}))
		return &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{{MIMEType: mimeType(d.isJSON), Text: text}}}, d.err
	})
}
