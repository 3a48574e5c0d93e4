package toolsearch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// Tag is among the Tags of the three tools that [Install] adds. A VisibleTool rule
// that allows only some tools must allow these.
const Tag = "toolsearch"

const (
	searchName       = "search_tools"
	callName         = "call_tool"
	callReadOnlyName = "call_readonly_tool"
)

// Options configure [Install]. The zero value is safe.
type Options struct {
	// Pinned names the tools that stay in the list, for each caller who may see them.
	// They may be added later, or come from a source. The read_result tool of package
	// overflow, wait_for_task and cancel_task are always pinned. So are the tools of an MCP App, for a client that has
	// that extension, since it finds the views in its list.
	Pinned []string
	// Topics tells the model what there is to find, such as "issues, pull requests
	// and releases". It is part of the description of search_tools, which every caller
	// sees. The limit is 2,000 bytes.
	Topics string
	// Rank orders the tools for a query. The default is [Lexical]. The tools that a query
	// names are returned whatever it says.
	Rank Ranker
}

const (
	maxTopicsBytes = 2000
	appsExtension  = "io.modelcontextprotocol/ui" // Importing package apps would link its parsers.
)

// A Ranker returns the names of the tools that best match a query, best first. tools
// are those that the caller may list, and must not be changed. Names that are not among
// them are ignored, and so are those past limit. A Ranker is called concurrently, and
// the model reads its error.
type Ranker func(ctx context.Context, query string, tools []*protocol.Tool, limit int) ([]string, error)

// Install adds search_tools, call_readonly_tool and call_tool to srv, and takes all
// other tools but the pinned ones out of the lists that clients get. It covers tools
// that are added later, and those of sources. [mcp.Server.ListTools] still returns
// every tool. opts may be nil.
//
// It fails, and changes nothing, if srv already has a tool with one of the three names.
func Install(srv *mcp.Server, opts *Options) error {
	o := *cmp.Or(opts, &Options{})
	if len(o.Topics) > maxTopicsBytes {
		return fmt.Errorf("toolsearch: Options.Topics has %d bytes, and the limit is %d", len(o.Topics), maxTopicsBytes)
	}
	if o.Rank == nil {
		o.Rank = newLexical()
	}
	tools := []mcp.Tool{searchTool(srv, o), callReadOnlyTool(srv), callTool(srv)}
	if err := srv.Update(mcp.Changes{Tools: tools}); err != nil {
		return fmt.Errorf("toolsearch: %w", err)
	}
	listed := map[string]bool{}
	for _, name := range slices.Concat(o.Pinned, []string{searchName, callReadOnlyName, callName, overflow.ToolName}) {
		listed[name] = true
	}
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method != protocol.MethodListTools || req.Nested() {
				return next(ctx, req)
			}
			return shortList(ctx, req, next, listed)
		}
	})
	return nil
}

// shortList gathers the listed tools from every page, since several clients read only
// the first.
func shortList(ctx context.Context, req *mcp.Request, next mcp.Handler, listed map[string]bool) (protocol.Result, error) {
	tools, public := []*protocol.Tool{}, true
	_, showsApps := req.Capabilities().Extensions[appsExtension]
	for cursor := ""; ; {
		result, err := next(ctx, req)
		page, ok := result.(*protocol.ListToolsResult)
		if err != nil || !ok || page == nil {
			return result, err
		}
		for _, tool := range page.Tools {
			isApp := tool.Meta["ui"] != nil || tool.Meta["ui/resourceUri"] != nil
			if listed[tool.Name] || tool.Meta[mcp.MetaTask] != nil || isApp && showsApps {
				tools = append(tools, tool)
			}
			public = public && !isApp // The list depends on the client.
		}
		public = public && page.CacheScope == protocol.CachePublic
		switch page.NextCursor {
		case "":
			short := *page
			short.Tools = tools
			if !public && short.CacheScope == protocol.CachePublic {
				short.CacheScope = protocol.CachePrivate
			}
			return &short, nil
		case cursor:
			return nil, errors.New("toolsearch: a page of tools names itself as the next page")
		}
		cursor = page.NextCursor
		if req, err = withCursor(req, cursor); err != nil {
			return nil, err
		}
	}
}

func withCursor(req *mcp.Request, cursor string) (_ *mcp.Request, err error) {
	var params struct {
		Meta   json.RawMessage `json:"_meta,omitempty"`
		Cursor string          `json:"cursor"`
	}
	if len(req.Params) > 0 {
		if err := json.Unmarshal(req.Params, &params); err != nil {
			return nil, err
		}
	}
	params.Cursor = cursor
	again := *req
	again.Params, err = json.Marshal(params)
	return &again, err
}
