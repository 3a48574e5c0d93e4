package gateway

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// Two Apps may give their views one URI. Where both are served, the later one's gets an alias.

const viewPrefix = appScheme + "://"

// An aliasPrefix takes the place of viewPrefix in the aliases of one upstream's views.
type aliasPrefix string

// newAliasPrefix returns one with a digest that is the same on every replica, and differs
// from that of a gateway behind this one.
func newAliasPrefix(gatewayName, upstreamName string) aliasPrefix {
	sum := sha256.Sum256([]byte(gatewayName + "/" + upstreamName))
	return aliasPrefix(fmt.Sprintf("%s%s-%x/", viewPrefix, upstreamName, sum[:4]))
}

// alias returns "" for a URI that is not a view's.
func (p aliasPrefix) alias(uri string) string {
	if rest, ok := strings.CutPrefix(uri, viewPrefix); ok {
		return string(p) + rest
	}
	return ""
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
