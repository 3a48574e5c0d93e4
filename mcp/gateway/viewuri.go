package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// Two Apps may give their views one URI. Where both are served, the later one's gets an alias.

const viewPrefix = appScheme + "://"

// aliasPrefix takes the place of viewPrefix in an alias. Its digest is the same on every
// replica, and differs from that of a gateway behind this one.
func aliasPrefix(gatewayName, upstreamName string) string {
	sum := sha256.Sum256([]byte(gatewayName + "/" + upstreamName))
	return fmt.Sprintf("%s%s-%x/", viewPrefix, upstreamName, sum[:4])
}

// viewAlias returns "" for a URI that is not a view's.
func (u *upstream) viewAlias(uri string) string {
	if rest, ok := strings.CutPrefix(uri, viewPrefix); ok {
		return u.aliasPrefix + rest
	}
	return ""
}

// unaliasView returns the upstream that an alias points to, or nil, and the URI to use there.
func (v *view) unaliasView(uri string) (*upstream, string) {
	if v.prefixed && strings.HasPrefix(uri, viewPrefix) {
		for _, u := range v.upstreams() {
			if rest, ok := strings.CutPrefix(uri, u.aliasPrefix); ok {
				return u, viewPrefix + rest
			}
		}
	}
	return nil, uri
}

// hasView reports whether one of the tools that a connection serves has a view at a URI.
func (c *conn) hasView(ctx context.Context, uri string) bool {
	x, _ := c.tools.survey(ctx, (*index[definition]).isScanned) // What is known of a failed list still counts.
	return len(x.filter(func(d *definition) bool { return d.app.view == uri })) > 0
}

// viewIsTaken reports whether a URI leads the caller to the view of an upstream before u.
func (v *view) viewIsTaken(ctx context.Context, u *upstream, uri string) bool {
	return strings.HasPrefix(uri, viewPrefix) && slices.ContainsFunc(v.upstreams(), func(earlier *upstream) bool {
		if earlier.rank >= u.rank || !v.allows(ctx, earlier, mcp.KindResource, uri) {
			return false
		}
		c, err := earlier.listConn(ctx, true)
		return err == nil && (c.hasView(ctx, uri) || c.resources.index.Load().get(uri) != nil)
	})
}

// withView returns a copy of a tool's _meta that names its view by another URI.
func withView(meta protocol.Fields, uri string) protocol.Fields {
	meta, quoted := maps.Clone(meta), jsonx.AppendString(nil, uri)
	if jsonx.Member(meta["ui"], "resourceUri") != nil {
		meta["ui"] = jsonx.Rewrite(meta["ui"], func(name string, value []byte) []byte {
			if name == "resourceUri" {
				return quoted
			}
			return value
		})
	}
	if meta["ui/resourceUri"] != nil {
		meta["ui/resourceUri"] = quoted
	}
	return meta
}

// An aliasedView is a view that callers read at its alias.
type aliasedView struct {
	mcp.Resource
	alias, own string
}

func (a aliasedView) Info() mcp.ResourceInfo {
	info := a.Resource.Info()
	info.URI = a.alias
	return info
}

func (a aliasedView) Read(ctx context.Context, _ string, _ map[string]string) (*protocol.ReadResourceResult, error) {
	result, err := a.Resource.Read(ctx, a.own, nil)
	if err != nil {
		return nil, err
	}
	for i, part := range result.Contents {
		if part.URI == a.own {
			result.Contents[i].URI = a.alias
		}
	}
	return result, nil
}
