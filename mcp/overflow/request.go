package overflow

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

const (
	// statusRoom is the most characters in the status of a page.
	statusRoom = 350
	// mistakeType is the media type of an error for the model, such as that a query selects nothing.
	mistakeType = "text/x-mistake"
)

// A pageRequest asks for one page. A gateway sends it to an upstream within the URI of a
// resource, so that it need not fetch all of a result.
type pageRequest struct {
	query
	Budget int `json:"budget"`
}

func (r pageRequest) serve(ctx context.Context, k kept) ([]string, error) {
	p, err := k.read(ctx, r.query, r.Budget-statusRoom)
	if err != nil {
		return nil, err
	}
	return p.texts(), nil
}

func (r pageRequest) askUpstream(ctx context.Context, srv *mcp.Server, uri string) (texts []string, err error) {
	encoded, _ := jsonx.Marshal(r) // Strings and integers always encode.
	read, err := srv.ReadResource(ctx, uri+pageSeparator+base64.RawURLEncoding.EncodeToString(encoded))
	if errors.Is(err, mcp.ErrNotFound) { // An upstream of an earlier release serves only the whole.
		return r.serveFromWhole(ctx, srv, uri)
	} else if err != nil {
		return nil, err
	}
	for _, c := range read.Contents {
		if c.MIMEType == mistakeType {
			return nil, errors.New(c.Text)
		}
		texts = append(texts, c.Text)
	}
	return texts, nil
}

func (r pageRequest) serveFromWhole(ctx context.Context, srv *mcp.Server, uri string) ([]string, error) {
	read, err := srv.ReadResource(ctx, uri)
	if err != nil {
		return nil, err
	}
	if len(read.Contents) != 1 || read.Contents[0].Blob != nil {
		return nil, fmt.Errorf("result %s is not one text; read it as a resource", clip(uri, 100))
	}
	return r.serve(ctx, kept{main: documentOf(ctx, read.Contents[0].Text)})
}

func mistake(err error) []protocol.ResourceContents {
	return []protocol.ResourceContents{{MIMEType: mistakeType, Text: err.Error()}}
}

// answerGateway serves the request that askUpstream has encoded.
func answerGateway(ctx context.Context, k kept, encoded string) (contents []protocol.ResourceContents, err error) {
	var r pageRequest
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil || jsonx.Unmarshal(decoded, &r) != nil || r.Budget < minBudget || r.Offset < 0 || chars(r.Pattern) > 200 {
		return nil, mcp.ErrNotFound
	}
	texts, err := r.serve(ctx, k)
	if err != nil && ctx.Err() == nil && rpcerr.Coded(err) == nil && !errors.Is(err, mcp.ErrNotFound) {
		return mistake(err), nil
	}
	for _, text := range texts {
		contents = append(contents, protocol.ResourceContents{Text: text})
	}
	return contents, err
}
