package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// The names of the skills extension.
const (
	extensionSkills     = "io.modelcontextprotocol/skills"
	methodListSkills    = "skills/list"
	methodGetSkill      = "skills/get"
	methodReadDirectory = "resources/directory/read"
)

const skillPageSize = 100

// A skill is an entry of skills/list, which is passed on as it came.
type skill struct {
	uri string
	raw []byte
}

func (s *skill) UnmarshalJSON(data []byte) error {
	s.uri, _ = jsonx.String(jsonx.Member(data, "uri"))
	s.raw = slices.Clone(data)
	return nil
}

func skillList() list[skill] {
	return list[skill]{
		kind: mcp.KindResource, method: methodListSkills, member: "skills", maxEntries: maxListEntries,
		offered: func(c protocol.ServerCapabilities) bool { return c.Extensions[extensionSkills] != nil },
		key:     func(s *skill) string { return s.uri },
		prepare: func(c *conn, _ *client.Client, s *skill) bool {
			c.u.noteSkill(s.uri)
			return true
		},
	}
}

func skillsOf(c *conn) *directory[skill] { return &c.skills }

// noteSkill routes a skill's folder to the upstream, which need not list its files. An
// earlier upstream that has the same skill keeps it.
func (u *upstream) noteSkill(uri string) {
	if folder, file := path.Split(uri); file == "SKILL.md" && !strings.HasSuffix(folder, "//") {
		u.links.addStanding(folder)
	}
}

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
	err := listAfter(ctx, v, skillsOf, cursor, func(c *conn, s *skill, cursor string) bool {
		if isShadowed(ctx, v, skillsOf, c.u, s.uri) || !v.mayRead(ctx, s.uri) {
			return true
		}
		if len(entries) == skillPageSize {
			result.Extra["nextCursor"] = jsonx.AppendString(nil, last)
			return false
		}
		entries, last = append(entries, s.raw), cursor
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
	var c *conn
	if err == nil {
		c, _, err = resources{v}.locate(ctx, uri)
	}
	var cl *client.Client
	if err == nil {
		c, cl, err = c.u.client(ctx)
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
	err = cl.Call(ctx, req.Method, params, &reply, c.u.callOptions(req))
	if c.reportLoss(err); refusedWith(err, jsonrpc.CodeInvalidParams) || refusedWith(err, jsonrpc.CodeMethodNotFound) {
		return nil, unknown
	} else if err != nil {
		return nil, c.u.explain(ctx, err)
	}
	result := privateResult(reply.Extra)
	if req.Method == methodGetSkill {
		c.u.noteSkill(uri)
	} else {
		result.Extra["resources"] = v.readable(ctx, reply.Extra["resources"])
	}
	return result, nil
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
