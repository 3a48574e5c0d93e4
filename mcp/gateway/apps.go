package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// The names of the MCP Apps extension.
const (
	extensionApps = "io.modelcontextprotocol/ui"
	appMIMEType   = "text/html;profile=mcp-app"
	appScheme     = "ui"
)

// appTag is the Tag of package apps, which the gateway does not link. It marks a call whose
// result goes to a view.
const appTag = "apps"

func showsApps(ctx context.Context) bool {
	return requestOf(ctx).Capabilities().Extensions[extensionApps] != nil
}

// An appTool is what a tool's _meta says of its part in an App.
type appTool struct {
	view              string // The URI of the view that shows its result.
	forModel, forView bool   // Who may call it.
}

func readAppTool(meta protocol.Fields) appTool {
	t := appTool{forModel: true, forView: true}
	if t.view, _ = jsonx.String(jsonx.Member(meta["ui"], "resourceUri")); t.view == "" {
		t.view, _ = jsonx.String(meta["ui/resourceUri"])
	}
	if schemeOf(t.view) != appScheme {
		t.view = ""
	}
	var visibility []string
	if jsonx.Unmarshal(jsonx.Member(meta["ui"], "visibility"), &visibility) == nil && visibility != nil {
		t.forModel, t.forView = slices.Contains(visibility, "model"), slices.Contains(visibility, "app")
	}
	return t
}

// nameAppTools is middleware that adds the prefix to the calls of an App's view, which knows
// its server's tools by their own names. Rules and other middleware see the whole name.
func (v *view) nameAppTools(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		if req.Method != protocol.MethodCallTool || req.Name == "" {
			return next(ctx, req)
		}
		if u, _ := v.split(req.Name); u != nil || !errors.Is(v.srv.Authorize(ctx, mcp.Item{Kind: mcp.KindTool, Name: req.Name}), mcp.ErrNotFound) {
			return next(ctx, req)
		}
		switch names := v.appTools(ctx, req.Name); len(names) {
		case 0:
			return next(ctx, req)
		case 1:
			named := *req
			named.Name = names[0]
			return next(ctx, &named)
		default:
			err := jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "tool %.200q is ambiguous: it could be any of %s", req.Name, strings.Join(names, ", "))
			v.g.audit(ctx, req, time.Now(), nil, err)
			return nil, err
		}
	}
}

// appTools returns the whole names of the tools that a view could mean by a name.
func (v *view) appTools(ctx context.Context, own string) []string {
	upstreams := v.admitted(ctx)
	names := make([]string, len(upstreams))
	var all sync.WaitGroup
	for i, u := range upstreams {
		all.Go(func() {
			c, err := u.listConn(ctx, true)
			if err != nil {
				return
			}
			x, _ := c.tools.survey(ctx, (*index[definition]).isScanned) // What is known of a failed list still counts.
			if d := x.get(own); d != nil && d.app.forView && len(x.filter(func(d *definition) bool { return d.app.view != "" })) > 0 {
				names[i] = u.Name + separator + d.prefixedName
			}
		})
	}
	all.Wait()
	return slices.DeleteFunc(names, func(name string) bool {
		return name == "" || errors.Is(v.srv.Authorize(ctx, mcp.Item{Kind: mcp.KindTool, Name: name}), mcp.ErrNotFound)
	})
}
