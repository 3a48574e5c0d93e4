package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// ErrRemoved is the [ErrNotFound] that a [Source] of tools returns for a tool that is gone for
// all callers, rather than hidden from this one. What that tool has kept then stays readable;
// see [Server.AuthorizeResult].
var ErrRemoved = fmt.Errorf("%w", ErrNotFound)

// A toolRecord is what access rules can know of a tool after its removal.
type toolRecord struct {
	Name        string                    `json:"name"`
	Title       string                    `json:"title,omitzero"`
	Description string                    `json:"description,omitzero"`
	Annotations *protocol.ToolAnnotations `json:"annotations,omitzero"`
	Meta        protocol.Fields           `json:"meta,omitempty"`
	Tags        []string                  `json:"tags,omitempty"`
	Scopes      []string                  `json:"scopes,omitempty"`
	FromSource  bool                      `json:"fromSource,omitzero"`
}

// RecordTool returns a record of the running tool, to store beside a result for
// [Server.AuthorizeResult]. It returns nil if no tool is running.
func RecordTool(ctx context.Context) json.RawMessage {
	rn := runFrom(ctx)
	if rn == nil || rn.entry.info == nil {
		return nil
	}
	e := rn.entry
	record, _ := jsonx.Marshal(toolRecord{ // The tool has been listed, so its fields encode.
		Name: e.Name, Title: e.info.Title, Description: e.info.Description, Annotations: e.info.Annotations,
		Meta: e.info.Meta, Tags: e.info.Tags, Scopes: e.scopes, FromSource: e.fromSource,
	})
	return record
}

// AuthorizeResult is [Server.Authorize] for an earlier result of the tool that [RecordTool]
// recorded. If this server no longer has the tool, the rules apply to the tool as it was: its
// name, title, description, annotations, Meta, tags and scopes. A tool of a [Source] counts as
// hidden unless each source returns [ErrRemoved] for it.
func (s *Server) AuthorizeResult(ctx context.Context, record json.RawMessage) error {
	var tool toolRecord
	if err := jsonx.Unmarshal(record, &tool); err != nil {
		return fmt.Errorf("mcp: not a record of RecordTool: %w", err)
	}
	err := s.catalog.authorize(ctx, Item{KindTool, tool.Name})
	if errors.Is(err, ErrNotFound) {
		return s.catalog.authorizeRemoved(ctx, &tool)
	}
	return err
}

// authorizeRemoved checks a tool that the caller cannot find, which is either removed or hidden.
func (c *catalog) authorizeRemoved(ctx context.Context, tool *toolRecord) error {
	ctx, failure := c.catchFailure(ctx, KindTool)
	item := Item{KindTool, tool.Name}
	former := &entry{info: &ToolInfo{
		Name: tool.Name, Title: tool.Title, Description: tool.Description, Annotations: tool.Annotations,
		Meta: tool.Meta, Tags: tool.Tags, Scopes: tool.Scopes,
	}}
	if !c.visible(ctx, item) || !c.removed(ctx, item, tool.FromSource) || !c.visibleTool(ctx, former) {
		return cmp.Or(failure.err(), ErrNotFound)
	}
	return cmp.Or(failure.err(), checkScopes(ctx, item, tool.Scopes))
}

func (c *catalog) removed(ctx context.Context, item Item, fromSource bool) bool {
	missing := ErrNotFound
	if fromSource {
		missing = ErrRemoved
	}
	for _, src := range c.view(item.Kind).sources {
		if _, err := src.find(ctx, item.Name); !errors.Is(err, missing) {
			return false
		}
	}
	return c.get(item) == nil
}
