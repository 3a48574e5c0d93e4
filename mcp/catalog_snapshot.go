package mcp

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/protocol"
)

// A snapshotter is an Info that can be copied, to tell later whether a Source has changed it.
type snapshotter[I any] interface {
	key() string
	// clone returns an Info that later changes to this one do not reach. A tool's
	// schemas are still shared.
	clone() I
	// equal compares with a prepared.info.
	equal(*I) bool
}

var (
	_ snapshotter[ToolInfo]     = (*ToolInfo)(nil)
	_ snapshotter[ResourceInfo] = (*ResourceInfo)(nil)
	_ snapshotter[PromptInfo]   = (*PromptInfo)(nil)
)

func (i *ToolInfo) key() string     { return i.Name }
func (i *ResourceInfo) key() string { return i.URI }
func (i *PromptInfo) key() string   { return i.Name }

func (i *ToolInfo) clone() ToolInfo {
	c := *i
	c.Scopes, c.Tags, c.Icons = slices.Clone(c.Scopes), slices.Clone(c.Tags), cloneIcons(c.Icons)
	c.Meta, c.Extra, c.Annotations = cloneFields(c.Meta), cloneFields(c.Extra), clonePointer(c.Annotations)
	if a := c.Annotations; a != nil {
		a.ReadOnlyHint, a.DestructiveHint = clonePointer(a.ReadOnlyHint), clonePointer(a.DestructiveHint)
		a.IdempotentHint, a.OpenWorldHint = clonePointer(a.IdempotentHint), clonePointer(a.OpenWorldHint)
		a.Extra = cloneFields(a.Extra)
	}
	return c
}

func (i *ResourceInfo) clone() ResourceInfo {
	c := *i
	c.Scopes, c.Icons, c.Size = slices.Clone(c.Scopes), cloneIcons(c.Icons), clonePointer(c.Size)
	c.Meta, c.Extra, c.Annotations = cloneFields(c.Meta), cloneFields(c.Extra), clonePointer(c.Annotations)
	if a := c.Annotations; a != nil {
		a.Audience, a.Priority, a.Extra = slices.Clone(a.Audience), clonePointer(a.Priority), cloneFields(a.Extra)
	}
	return c
}

func (i *PromptInfo) clone() PromptInfo {
	c := *i
	c.Scopes, c.Icons, c.Arguments = slices.Clone(c.Scopes), cloneIcons(c.Icons), slices.Clone(c.Arguments)
	c.Meta, c.Extra = cloneFields(c.Meta), cloneFields(c.Extra)
	for n := range c.Arguments {
		c.Arguments[n].Extra = cloneFields(c.Arguments[n].Extra)
	}
	return c
}

func cloneIcons(icons []protocol.Icon) []protocol.Icon {
	icons = slices.Clone(icons)
	for n := range icons {
		icons[n].Sizes = slices.Clone(icons[n].Sizes)
	}
	return icons
}

func cloneFields(fields protocol.Fields) protocol.Fields {
	fields = maps.Clone(fields)
	for key, value := range fields {
		fields[key] = bytes.Clone(value)
	}
	return fields
}

func clonePointer[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}

func (i *ResourceInfo) equal(other *ResourceInfo) bool { return reflect.DeepEqual(i, other) }
func (i *PromptInfo) equal(other *PromptInfo) bool     { return reflect.DeepEqual(i, other) }

func (i *ToolInfo) equal(other *ToolInfo) bool {
	in, out := i.InputSchema, i.OutputSchema
	i.InputSchema, i.OutputSchema = other.InputSchema, other.OutputSchema
	same := reflect.DeepEqual(i, other)
	i.InputSchema, i.OutputSchema = in, out
	return same && sameSchema(in, other.InputSchema) && sameSchema(out, other.OutputSchema)
}

// snapshotSchema returns a schema that cannot change.
func snapshotSchema(m json.Marshaler) json.Marshaler {
	switch m.(type) {
	case nil, *schema.Schema, brokenSchema:
		return m
	}
	text, _ := m.MarshalJSON() // The tool was prepared, so this has worked before.
	return json.RawMessage(bytes.Clone(text))
}

func sameSchema(now, snapshot json.Marshaler) bool {
	kept, isText := snapshot.(json.RawMessage)
	if !isText || now == nil {
		return now == snapshot // Both are nil, compiled or yet to be inferred, if they are equal.
	}
	text, err := now.MarshalJSON()
	return err == nil && bytes.Equal(text, kept)
}
