package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

const skillPageSize = 100

func isUnknownMethod(err error) bool {
	e := rpcerr.Coded(err)
	return e != nil && e.Code == jsonrpc.CodeMethodNotFound
}

// skillMethod returns the handler of one of the extension's methods, or nil.
func (v *view) skillMethod(method string) mcp.Handler {
	switch method {
	case methodListSkills:
		return v.listSkills
	case methodGetSkill, methodReadDirectory:
		return v.forwardByURI
	}
	return nil
}

func (v *view) listSkills(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	var entries [][]byte
	var last string
	result := privateResult(protocol.Fields{})
	cursor, _ := jsonx.String(jsonx.Member(req.Params, "cursor"))
	err := listAfter(ctx, v, skillsOf, cursor, func(u *upstream, _ *conn, s *skill, cursor string) bool {
		if isShadowed(ctx, v, skillsOf, u, s.uri) || !v.mayRead(ctx, s.uri) {
			return true
		}
		if len(entries) == skillPageSize {
			result.Extra["nextCursor"] = jsonx.AppendString(nil, last)
			return false
		}
		entries, last = append(entries, v.withReadableFiles(ctx, s.raw)), cursor
		return true
	})
	if errors.Is(err, mcp.ErrNotFound) {
		return nil, rpcerr.InvalidParams("invalid cursor: send the nextCursor of the previous page")
	} else if err != nil {
		return nil, err
	}
	result.Extra["skills"] = jsonx.Array(entries)
	return result, nil
}

// mayRead fails the request if a rule could not decide.
func (v *view) mayRead(ctx context.Context, uri string) bool {
	err := v.srv.Authorize(ctx, mcp.Item{Kind: mcp.KindResource, Name: uri})
	if rpcerr.Coded(err) == nil && !errors.Is(err, mcp.ErrNotFound) {
		mcp.FailRequest(ctx, err)
	}
	return err == nil
}

// forwardByURI serves a method that is about one resource, under the rules for reading it.
func (v *view) forwardByURI(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	uri, _ := jsonx.String(jsonx.Member(req.Params, "uri"))
	unknown := rpcerr.InvalidParams("no skill has the URI %.200q", uri)
	err := v.srv.Authorize(ctx, mcp.Item{Kind: mcp.KindResource, Name: uri})
	var u *upstream
	if err == nil {
		u, _, err = resources{v}.locate(ctx, uri)
	}
	var c *conn
	var cl *client.Client
	if err == nil {
		c, cl, err = u.client(ctx)
	}
	if errors.Is(err, mcp.ErrNotFound) {
		return nil, unknown
	} else if err != nil {
		return nil, err
	}
	params := protocol.Fields{"uri": jsonx.AppendString(nil, uri)}
	if cursor := jsonx.Member(req.Params, "cursor"); cursor != nil {
		params["cursor"] = cursor
	}
	var reply protocol.OpenResult
	err = cl.Call(counted(ctx, c), req.Method, params, &reply, u.callOptions(req))
	if c.reportLoss(err); refusedWith(err, jsonrpc.CodeInvalidParams) || refusedWith(err, jsonrpc.CodeMethodNotFound) {
		return nil, unknown
	} else if err != nil {
		return nil, u.explain(ctx, err)
	}
	result := privateResult(reply.Extra)
	if req.Method == methodGetSkill {
		u.links.addSkill(uri)
		if entry := reply.Extra["skill"]; entry != nil {
			result.Extra["skill"] = v.withReadableFiles(ctx, entry)
		}
	} else {
		result.Extra["resources"] = v.readable(ctx, reply.Extra["resources"])
	}
	return result, nil
}

// withReadableFiles takes the files that the caller may not read out of a skill's entry.
func (v *view) withReadableFiles(ctx context.Context, entry []byte) []byte {
	files := jsonx.Member(entry, "resources")
	if len(files) == 0 || files[0] != '[' { // A dynamic skill names none.
		return entry
	}
	o := jsonx.Begin(nil)
	for name, value := range jsonx.Members(entry) {
		if string(name) == "resources" {
			value = v.readable(ctx, value)
		}
		o.Member(name, value)
	}
	filtered, _ := o.End() // Member cannot fail.
	return filtered
}

// readable returns the resources of an array that the caller may read.
func (v *view) readable(ctx context.Context, array []byte) json.RawMessage {
	return jsonx.Array(slices.DeleteFunc(jsonx.Elements(array), func(child []byte) bool {
		uri, _ := jsonx.String(jsonx.Member(child, "uri"))
		return !v.mayRead(ctx, uri)
	}))
}

// privateResult returns a result that no cache keeps, since it depends on the caller.
func privateResult(members protocol.Fields) *protocol.OpenResult {
	all := protocol.Fields{}
	maps.Copy(all, members)
	all["ttlMs"], all["cacheScope"] = []byte("0"), jsonx.AppendString(nil, protocol.CachePrivate)
	return &protocol.OpenResult{ResultBase: protocol.ResultBase{Extra: all}}
}
