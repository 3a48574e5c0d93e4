package gateway

import (
	"context"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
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
