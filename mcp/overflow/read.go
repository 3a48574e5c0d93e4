package overflow

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type readArguments struct {
	URI string `json:"uri" jsonschema:"The URI that the preview gave."`
	query
}

// readTool returns read_result, whose pages fit the budget that it has at each call.
func (a *archive) readTool(budget func(*mcp.ToolInfo) int) mcp.Tool {
	info := mcp.ToolInfo{
		Name: ToolName, Title: "Read a large result",
		Description: "Read, search or select from a result that was too large to send whole, by its " + scheme + " URI.",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)},
	}
	return mcp.NewTool(info, func(ctx context.Context, in readArguments) (content []protocol.Content, err error) {
		var texts []string
		switch request := (pageRequest{in.query, budget(&info)}); {
		case strings.HasPrefix(in.URI, a.prefix):
			var k kept
			if k, err = a.open(ctx, in.URI); err == nil {
				texts, err = request.serve(ctx, k)
			}
		case strings.HasPrefix(in.URI, scheme): // A gateway's read_result is the one that a model knows by that name.
			texts, err = request.askUpstream(ctx, a.srv, in.URI)
		default:
			err = fmt.Errorf("%s is not the URI of a kept result, which starts with %s", clip(in.URI, 100), scheme)
		}
		if errors.Is(err, errHidden) {
			err = errors.New(errHidden.Error())
		} else if errors.Is(err, mcp.ErrNotFound) {
			err = fmt.Errorf("result %s is not found: it has expired, or is another caller's or another server's", clip(in.URI, 100))
		}
		for _, text := range texts {
			content = append(content, protocol.Text(text))
		}
		return content, err
	})
}
