package skills

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const maxPageBytes = 1 << 20

type listResult struct {
	Skills     []wireSkill `json:"skills"`
	NextCursor string      `json:"nextCursor,omitzero"`
	protocol.CacheHint
	protocol.ResultBase
}

type getResult struct {
	Skill wireSkill `json:"skill"`
	protocol.CacheHint
	protocol.ResultBase
}

func (f *Folder) list(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	last, err := readCursor(req)
	if err != nil {
		return nil, err
	}
	ctx, s := f.pin(ctx)
	result, size := &listResult{Skills: []wireSkill{}, CacheHint: f.cacheHint(s.scoped)}, 0
	for _, n := range after(s.skills, last) {
		skill, err := f.entry(ctx, s, n)
		if isRefusal(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if len(result.Skills) == f.opts.PageSize || size > maxPageBytes {
			result.NextCursor = cursorAfter(last)
			break
		}
		result.Skills, last, size = append(result.Skills, skill), n.path, size+skill.approximateBytes()
	}
	return result, nil
}

func (s wireSkill) approximateBytes() int {
	size := len(s.Frontmatter)
	for _, file := range s.Resources {
		size += len(`{"uri":"","digest":"","size":1000},`) + len(file.URI) + len(file.Digest)
	}
	return size
}

func (f *Folder) get(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	ctx, s := f.pin(ctx)
	if n := s.byPath[pathOf(req.Name)]; n != nil && n.front != nil {
		skill, err := f.entry(ctx, s, n)
		if err == nil {
			return &getResult{Skill: skill, CacheHint: f.cacheHint(n.scoped)}, nil
		}
		if !errors.Is(err, mcp.ErrNotFound) {
			return nil, err
		}
	}
	return nil, jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%.200q is not the URI of a skill's SKILL.md", req.Name)
}

// entry describes a skill with the files that the caller may read.
func (f *Folder) entry(ctx context.Context, s *snapshot, main *node) (wireSkill, error) {
	if err := f.authorize(ctx, main); err != nil {
		return wireSkill{}, err
	}
	files := s.filesIn(path.Dir(main.path))
	skill := wireSkill{URI: main.info.URI, Frontmatter: main.front.json, Resources: make([]wireFile, 0, len(files))}
	for _, n := range files {
		if n != main {
			if err := f.authorize(ctx, n); isRefusal(err) && !errors.Is(err, errShadowed) {
				continue
			} else if err != nil {
				return wireSkill{}, err
			}
		}
		skill.Resources = append(skill.Resources, wireFile{n.info.URI, n.file.digest, n.file.size})
	}
	return skill, nil
}

func (f *Folder) readDirectory(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
	last, err := readCursor(req)
	if err != nil {
		return nil, err
	}
	ctx, s := f.pin(ctx)
	unknown := jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "%.200q is not the URI of a folder", req.Name)
	dir := s.byPath[strings.TrimSuffix(pathOf(req.Name), "/")]
	if dir == nil || dir.file != nil {
		return nil, unknown
	}
	if err := f.authorizeAny(ctx, s, dir); errors.Is(err, mcp.ErrNotFound) {
		return nil, unknown
	} else if err != nil {
		return nil, err
	}
	result := &protocol.ListResourcesResult{CacheHint: f.cacheHint(dir.scoped)}
	for _, n := range after(dir.children, last) {
		if err := f.authorizeAny(ctx, s, n); isRefusal(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		if len(result.Resources) == f.opts.PageSize {
			result.NextCursor = cursorAfter(last)
			break
		}
		info := &n.info
		result.Resources = append(result.Resources,
			&protocol.Resource{URI: info.URI, Name: info.Name, Description: info.Description, MIMEType: info.MIMEType, Size: info.Size})
		last = n.path
	}
	return result, nil
}

// cacheHint is private if any page of a result has scopes. The server knows of its other rules.
func (f *Folder) cacheHint(scoped bool) protocol.CacheHint {
	hint := protocol.CacheHint{TTLMs: new(f.opts.Cache.TTL.Milliseconds())}
	if f.opts.Cache.Public && !scoped {
		hint.CacheScope = protocol.CachePublic
	}
	return hint
}

// A cursor holds the last path of its page, so it works after a reload and on any replica.
func cursorAfter(name string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(scheme + name))
}

// readCursor returns the path that a page starts after, or "".
func readCursor(req *mcp.Request) (string, error) {
	var params protocol.Fields
	var cursor string
	invalid := jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "invalid cursor: send the nextCursor of the previous page")
	if json.Unmarshal(req.Params, &params) == nil && params["cursor"] != nil && json.Unmarshal(params["cursor"], &cursor) != nil {
		return "", invalid
	}
	if cursor == "" {
		return "", nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	name, ok := strings.CutPrefix(string(decoded), scheme)
	if err != nil || !ok || !fs.ValidPath(name) {
		return "", invalid
	}
	return name, nil
}
