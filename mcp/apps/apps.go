package apps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"slices"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	// Extension is the name under which clients and servers declare MCP Apps.
	Extension = "io.modelcontextprotocol/ui"
	// MIMEType is the media type of a view.
	MIMEType = "text/html;profile=mcp-app"
	// Tag is among the Tags of every tool that [Install] adds.
	Tag = "apps"
)

// Install adds views and their tools to srv, and declares the extension. It reads the
// views' files now, and may be called again for further views.
//
// It fails, and changes nothing, on a mistake in a view, in a page or in a tool. From then
// on, srv also refuses any tool whose Meta names a view that it does not have.
func Install(srv *mcp.Server, views ...View) error {
	if len(views) == 0 {
		return errors.New("apps: Install needs a view")
	}
	changes := mcp.Changes{ToolRule: requireView}
	for _, view := range views {
		resource, err := view.resource(srv.Logger())
		if err != nil {
			return fmt.Errorf("apps: view %q: %w", view.URI, err)
		}
		tools, err := view.tools()
		if err != nil {
			return fmt.Errorf("apps: view %q: %w", view.URI, err)
		}
		changes.Resources, changes.Tools = append(changes.Resources, resource), append(changes.Tools, tools...)
	}
	if err := srv.Update(changes); err != nil {
		return fmt.Errorf("apps: %w", err)
	}
	srv.Use(hideViewOnlyTools)
	srv.AddExtension(Extension, protocol.Fields{"mimeTypes": encode([]string{MIMEType})})
	return nil
}

// Supported reports whether the client of a request has declared that it shows views.
// Any client can declare that, so it is no basis for access.
func Supported(ctx context.Context) bool {
	req := mcp.RequestFrom(ctx)
	if req == nil {
		return false
	}
	var types []string
	if json.Unmarshal(req.Capabilities().Extensions[Extension]["mimeTypes"], &types) != nil {
		return false
	}
	return slices.ContainsFunc(types, func(t string) bool {
		base, params, err := mime.ParseMediaType(t)
		return err == nil && base == "text/html" && params["profile"] == "mcp-app"
	})
}

// hideViewOnlyTools keeps the tools that are not for the model out of the lists that
// would reach it unfiltered: those of a client without the extension, and those that
// the server makes for itself, as a tool search does.
func hideViewOnlyTools(next mcp.Handler) mcp.Handler {
	return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
		result, err := next(ctx, req)
		page, ok := result.(*protocol.ListToolsResult)
		if err != nil || !ok || page == nil || !slices.ContainsFunc(page.Tools, isViewOnly) {
			return result, err
		}
		own := *page
		own.CacheScope = protocol.CachePrivate // The page differs from client to client. The server sees to any other pages.
		if req.Nested() || !Supported(ctx) {
			own.Tools = slices.DeleteFunc(slices.Clone(page.Tools), isViewOnly)
		}
		return &own, nil
	}
}

func isViewOnly(tool *protocol.Tool) bool {
	if tool == nil || tool.Meta[uiKey] == nil {
		return false
	}
	var ui struct {
		Visibility []string `json:"visibility"`
	}
	return json.Unmarshal(tool.Meta[uiKey], &ui) == nil && ui.Visibility != nil && !slices.Contains(ui.Visibility, "model")
}

// encode is for values that always encode: strings, booleans, and JSON that was parsed.
func encode(v any) json.RawMessage {
	encoded, _ := json.Marshal(v)
	return encoded
}
