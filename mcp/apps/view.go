package apps

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A View is a web page that a host shows for a tool's call, with the tools that belong
// to it. It needs a URI, and HTML or FS.
type View struct {
	// URI starts with "ui://". Hosts may cache a page by its URI.
	URI string
	// Title and Description describe the view to people.
	Title       string
	Description string

	// HTML is the page, unless Page names it.
	HTML string
	// FS holds the page and the scripts, styles, images, fonts and media that it refers
	// to. They are inlined, and the result may have up to 8 MiB. A reference that starts
	// with "/" starts at the page's folder.
	FS fs.FS
	// Page is the path of the page in FS. The default is "index.html".
	Page string
	// LenientCSS leaves a url() in a style sheet as it is if its file is missing or its site
	// is not in CSP. Libraries often have such rules for parts that a page does not use.
	LenientCSS bool
	// Bridge adds a script that talks to the host, as the global object tenon. Leave it
	// off for a page that has the official JavaScript SDK.
	Bridge bool

	// Tools are called by the model, and the host shows the view for each call. The view
	// can call them too. An output that is not an object arrives as {"result": output}, in
	// every revision.
	Tools []mcp.Tool
	// ViewOnlyTools are for the view to call. Hosts keep them from the model, and a client
	// without the extension does not list them. This is no access control: any client can
	// call them by name, so protect them with Scopes as any other tool.
	ViewOnlyTools []mcp.Tool

	// CSP lists the other sites that the page uses. The default is none.
	CSP CSP
	// Permissions are what the page asks of the browser. A host may refuse them.
	Permissions Permissions
	// Border says whether the host should draw a border and a background around the
	// view. If it is nil, the host decides.
	Border *bool
	// Fullscreen and PictureInPicture declare that the page also works in those display
	// modes. Every view can be shown inline.
	Fullscreen, PictureInPicture bool
	// Domain asks for an origin of the view's own. Each host has its own format for it.
	Domain string

	// Scopes and Cache are as in [mcp.ResourceInfo]. They apply to the page, and not to
	// the tools.
	Scopes []string
	Cache  mcp.Cache
}

// Permissions are the features of the browser that a view asks for.
type Permissions struct {
	Camera, Microphone, Geolocation, ClipboardWrite bool
}

// uiKey is the extension's key in the _meta of a tool or a resource.
const uiKey = "ui"

type resourceMeta struct {
	CSP           CSP                 `json:"csp,omitzero"`
	Permissions   map[string]struct{} `json:"permissions,omitempty"`
	Domain        string              `json:"domain,omitempty"`
	PrefersBorder *bool               `json:"prefersBorder,omitempty"`
	DisplayModes  []string            `json:"availableDisplayModes,omitempty"`
}

func (v *View) resource(log *slog.Logger) (mcp.Resource, error) {
	if rest, ok := strings.CutPrefix(v.URI, "ui://"); !ok || rest == "" || strings.ContainsAny(rest, "{} \t\r\n") {
		return nil, errors.New(`the URI must be like "ui://server/view", with no spaces or braces`)
	}
	if err := v.CSP.check(); err != nil {
		return nil, err
	}
	page, err := buildPage(v)
	if err != nil {
		return nil, err
	}
	for _, warning := range page.warnings {
		log.Warn("apps: a view may load something that would fail in a host", "view", v.URI, "cause", warning)
	}
	meta := resourceMeta{CSP: v.CSP, Permissions: v.Permissions.requested(), Domain: v.Domain, PrefersBorder: v.Border}
	if page.usesDataURLs && !slices.Contains(v.CSP.Resources, "data:") {
		// The extension's default policy blocks such fonts, and the Inspector's blocks images too.
		meta.CSP.Resources = slices.Concat(v.CSP.Resources, []string{"data:"})
	}
	if modes := v.displayModes(); len(modes) > 1 {
		meta.DisplayModes = modes
	}
	// The server copies Meta to the contents of a read, where hosts look first.
	info := mcp.ResourceInfo{
		URI: v.URI, Name: v.name(), Title: v.Title, Description: v.Description, MIMEType: MIMEType,
		Size: new(int64(len(page.text))), Meta: protocol.Fields{uiKey: encode(meta)}, Scopes: v.Scopes, Cache: v.Cache,
	}
	return mcp.NewResource(info, func(context.Context, string, map[string]string) (string, error) { return page.text, nil }), nil
}

func (v *View) name() string { return strings.TrimPrefix(v.URI, "ui://") }

// source returns the page as it was written, and its path in FS.
func (v *View) source() (text, name string, err error) {
	name = cmp.Or(v.Page, "index.html")
	switch {
	case v.HTML != "" && v.Page != "":
		return "", "", errors.New("set HTML or Page, not both")
	case v.HTML != "":
		text, err = decodeText("HTML", []byte(v.HTML))
		return text, "HTML", err
	case v.FS == nil:
		return "", "", errors.New("it needs HTML or FS")
	}
	text, err = readText(v.FS, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = withPageHint(v.FS, err)
	}
	return text, name, err
}

func (v *View) displayModes() []string {
	modes := []string{"inline"}
	if v.Fullscreen {
		modes = append(modes, "fullscreen")
	}
	if v.PictureInPicture {
		modes = append(modes, "pip")
	}
	return modes
}

func (p Permissions) requested() map[string]struct{} {
	names := map[string]struct{}{}
	for name, asked := range map[string]bool{
		"camera": p.Camera, "microphone": p.Microphone, "geolocation": p.Geolocation, "clipboardWrite": p.ClipboardWrite,
	} {
		if asked {
			names[name] = struct{}{}
		}
	}
	return names
}
