package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp/internal/results"
)

func init() {
	results.RecordTool = func(ctx context.Context, server any) json.RawMessage {
		return server.(*Server).catalog.recordTool(ctx)
	}
	results.Authorize = func(ctx context.Context, server any, tool string, record json.RawMessage) error {
		return server.(*Server).catalog.authorizeResult(ctx, Item{KindTool, tool}, record)
	}
}

// A toolRecord is a tool as it was when it made a result. It has every field that a rule can read.
type toolRecord struct {
	ToolInfo
	// These take the place of the fields that JSON cannot hold.
	InputSchema, OutputSchema json.RawMessage
	Timeout                   int64
	External                  bool

	FromSource   bool
	ByCaller     bool   // Its Source may answer each caller differently.
	UpstreamName string // Set if its Source is a results.Relay.
}

func (c *catalog) recordTool(ctx context.Context) json.RawMessage {
	rn := runFrom(ctx)
	if rn == nil || rn.entry.info == nil {
		return nil
	}
	e := rn.entry
	r := toolRecord{ToolInfo: *e.info, InputSchema: e.input.JSON(), Timeout: int64(e.info.Timeout), External: e.info.External != nil, FromSource: e.fromSource}
	if e.output != nil {
		r.OutputSchema = e.output.JSON()
	}
	if relayed, ok := e.tool.(results.Relayed); ok {
		r.UpstreamName = relayed.UpstreamName()
	} else if e.fromSource {
		r.ByCaller = slices.ContainsFunc(c.view(KindTool).sources, func(src source) bool {
			byCaller, err := findWatched(ctx, src, e.Name)
			return byCaller && !errors.Is(err, ErrNotFound)
		})
	}
	record, _ := jsonv2.Marshal(r, jsonv2.OmitZeroStructFields(true)) // Without a record, a removal hides the result.
	return record
}

func (r *toolRecord) info() *ToolInfo {
	info := r.ToolInfo
	info.InputSchema, info.Timeout = schema.Unchecked(r.InputSchema), time.Duration(r.Timeout)
	if r.OutputSchema != nil {
		info.OutputSchema = schema.Unchecked(r.OutputSchema)
	}
	if r.External {
		info.External = new(External)
	}
	return &info
}

// authorizeResult is authorize for an earlier result. If the tool is gone, the rules apply both to
// its record and to its last definition on this replica.
func (c *catalog) authorizeResult(ctx context.Context, item Item, record json.RawMessage) error {
	if r := requestFrom(ctx); r != nil {
		r.markPrivate()
	}
	e, _, err := c.find(ctx, item)
	switch {
	case errors.Is(err, errHidden):
		return ErrNotFound
	case err == nil && !standsIn(e), err != nil && !errors.Is(err, ErrNotFound):
		return err
	}
	ctx, failure := c.catchFailure(ctx, KindTool)
	definitions, gone := c.lastDefinitions(item.Name), e != nil || c.removedTool(item.Name) != nil
	if record != nil {
		var r toolRecord
		if err := jsonx.Unmarshal(record, &r); err != nil {
			return fmt.Errorf("the stored result is damaged: %w", err)
		}
		definitions, gone = append(definitions, r.info()), e != nil || c.goneForAll(ctx, item.Name, &r)
	}
	var scopes []string
	for _, info := range definitions {
		gone, scopes = gone && c.visibleTool(ctx, &entry{info: info}), append(scopes, info.Scopes...)
	}
	if !gone {
		return cmp.Or(failure.err(), ErrNotFound)
	}
	return cmp.Or(failure.err(), checkScopes(ctx, item, unique(scopes)))
}

func standsIn(e *entry) bool {
	relayed, ok := e.tool.(results.Relayed)
	return ok && relayed.UpstreamName() == ""
}

// goneForAll reports whether a tool that the caller cannot find is removed, rather than hidden
// by its Source.
func (c *catalog) goneForAll(ctx context.Context, name string, r *toolRecord) bool {
	sources := c.view(KindTool).sources
	switch {
	case r.UpstreamName != "":
		return slices.ContainsFunc(sources, func(src source) bool {
			return src.relay() != nil && src.relay().ToolIsRemoved(ctx, name, r.UpstreamName)
		})
	case r.FromSource:
		return !r.ByCaller && !slices.ContainsFunc(sources, func(src source) bool {
			if src.relay() != nil {
				return false
			}
			byCaller, err := findWatched(ctx, src, name)
			return byCaller || !errors.Is(err, ErrNotFound)
		})
	}
	return true
}
