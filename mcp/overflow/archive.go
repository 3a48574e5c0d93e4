package overflow

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/names/callertag"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	scheme = "result://"
	// structuredSuffix ends the URI of structured content that differs from the text.
	structuredSuffix = ".json"
	recordFormat     = 1
)

// A record is a kept result. It is stored as its header, a newline, its text and its
// structured content.
type record struct {
	header
	text       string
	structured []byte // Empty if the text holds it.
}

type header struct {
	Format    int    `json:"format"`
	Tool      string `json:"tool"`
	CallerTag string `json:"callerTag,omitzero"` // Whom a gateway made the call for.
	TextBytes int    `json:"textBytes"`
	// The block of the text that is JSON, if any.
	JSONStart int `json:"jsonStart"`
	JSONEnd   int `json:"jsonEnd"`
}

func (r *record) encode() []byte {
	r.Format, r.TextBytes = recordFormat, len(r.text)
	head, _ := jsonx.Marshal(r.header) // Strings and integers always encode.
	stored := make([]byte, 0, len(head)+1+len(r.text)+len(r.structured))
	return append(append(append(append(stored, head...), '\n'), r.text...), r.structured...)
}

// decodeRecord returns nil for a value that something else has kept.
func decodeRecord(stored []byte) *record {
	var r record
	head, body, _ := bytes.Cut(stored, []byte("\n"))
	if jsonx.Unmarshal(head, &r.header) != nil || r.Format != recordFormat ||
		r.JSONStart < 0 || r.JSONStart > r.JSONEnd || r.JSONEnd > r.TextBytes || r.TextBytes > len(body) {
		return nil
	}
	r.text, r.structured = string(body[:r.TextBytes]), body[r.TextBytes:]
	return &r
}

// A document is what one URI holds.
type document struct {
	text   string
	isJSON bool   // All of text is JSON.
	json   string // What a pointer selects from, if anything.
}

func (r *record) document() document {
	d := document{text: r.text, json: r.text[r.JSONStart:r.JSONEnd]}
	if d.isJSON = d.json != "" && len(d.json) == len(d.text); d.json == "" {
		d.json = string(r.structured)
	}
	return d
}

func (d document) mimeType() string {
	if d.isJSON {
		return "application/json"
	}
	return "text/plain"
}

// An archive keeps results and finds them by URI.
type archive struct {
	srv *mcp.Server
	// prefix names the server, so that a gateway can tell whose a URI is.
	prefix string
}

var unfitForHost = regexp.MustCompile(`[^a-z0-9-]+`)

func newArchive(srv *mcp.Server) *archive {
	host := firstChars(unfitForHost.ReplaceAllString(strings.ToLower(srv.Name()), "-"), 20)
	if host != srv.Name() || host == "" {
		sum := sha256.Sum256([]byte(srv.Name()))
		host = strings.TrimLeft(fmt.Sprintf("%s-%x", host, sum[:3]), "-")
	}
	return &archive{srv: srv, prefix: scheme + host + "/"}
}

func (a *archive) keep(ctx context.Context, r *record, ttl time.Duration) (uri string, err error) {
	r.CallerTag = callerTag(ctx)
	id, err := a.srv.Keep(ctx, r.encode(), ttl)
	if err != nil {
		return "", err
	}
	return a.prefix + id, nil
}

// callerTag tells apart the callers of a gateway, who are all one caller to this server.
func callerTag(ctx context.Context) string {
	if req := mcp.RequestFrom(ctx); req != nil {
		return callertag.Read(req.Meta(callertag.Key))
	}
	return ""
}

// open returns a kept document, if it is this caller's and the caller may still use the
// tool that made it.
func (a *archive) open(ctx context.Context, uri string) (document, error) {
	id, structured := strings.CutSuffix(strings.TrimPrefix(uri, a.prefix), structuredSuffix)
	stored, err := a.srv.Kept(ctx, id)
	if err != nil {
		return document{}, err
	}
	r := decodeRecord(stored)
	if r == nil || r.CallerTag != callerTag(ctx) || structured && len(r.structured) == 0 {
		return document{}, mcp.ErrNotFound
	}
	if err := a.srv.Authorize(ctx, mcp.Item{Kind: mcp.KindTool, Name: r.Tool}); err != nil {
		return document{}, err
	}
	if structured {
		text := string(r.structured)
		return document{text: text, isJSON: true, json: text}, nil
	}
	return r.document(), nil
}

// find is open for a result of any server that this one fronts, since a gateway's
// read_result is the one that a model knows by that name. Its errors are for the model.
func (a *archive) find(ctx context.Context, uri string) (d document, err error) {
	switch {
	case strings.HasPrefix(uri, a.prefix):
		d, err = a.open(ctx, uri)
	case strings.HasPrefix(uri, scheme):
		d, err = a.openUpstream(ctx, uri)
	default:
		return d, fmt.Errorf("%s is not the URI of a kept result, which starts with %s", clip(uri, 100), scheme)
	}
	if errors.Is(err, mcp.ErrNotFound) {
		err = fmt.Errorf("result %s is not found: it has expired, or is another caller's or another server's", clip(uri, 100))
	}
	return d, err
}

func (a *archive) openUpstream(ctx context.Context, uri string) (document, error) {
	read, err := a.srv.ReadResource(ctx, uri)
	if err != nil {
		return document{}, err
	}
	if len(read.Contents) != 1 || read.Contents[0].Blob != nil {
		return document{}, fmt.Errorf("result %s is not one text; read it as a resource", clip(uri, 100))
	}
	d := document{text: read.Contents[0].Text}
	if d.isJSON = asJSON(d.text) != nil; d.isJSON {
		d.json = d.text
	}
	return d, nil
}

func (a *archive) resource() mcp.Resource {
	info := mcp.ResourceInfo{URI: a.prefix + "{id}", Name: "result", Description: "The whole of a tool result that was too large to send."}
	return mcp.NewResource(info, func(ctx context.Context, uri string, _ map[string]string) (*protocol.ReadResourceResult, error) {
		d, err := a.open(ctx, uri)
		if err != nil {
			return nil, err
		}
		return &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{{MIMEType: d.mimeType(), Text: d.text}}}, nil
	})
}
