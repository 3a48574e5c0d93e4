package mcp

import (
	"cmp"
	"context"
	"sync/atomic"
)

// maxRemovedBytes bounds each half of a removedTools. A tool counts as its text and schemas,
// and preparedOverhead.
const maxRemovedBytes = 8 << 20

// removedTools holds the definitions of the tools that were removed last, so that a removal does
// not reveal what they had hidden. When newer is full, it takes the place of older.
type removedTools struct {
	newer, older map[string]*ToolInfo
	bytes        int // Of newer.
}

// add keeps only the scopes unless whole is set.
func (r *removedTools) add(e *entry, whole bool) {
	if r.newer == nil || r.bytes > maxRemovedBytes {
		*r = removedTools{newer: map[string]*ToolInfo{}, older: r.newer}
	}
	r.bytes += preparedOverhead
	if !whole {
		r.newer[e.Name] = &ToolInfo{Name: e.Name, Scopes: e.scopes}
		return
	}
	r.newer[e.Name] = e.info
	if r.bytes += len(e.info.Description) + len(e.input.JSON()); e.output != nil {
		r.bytes += len(e.output.JSON())
	}
}

// removedTool returns the last definition of a tool that was added directly and then removed, or nil.
func (c *catalog) removedTool(name string) *ToolInfo {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return cmp.Or(c.removed.newer[name], c.removed.older[name])
}

// lastDefinitions returns what the catalog and each source remember of a tool that is gone.
func (c *catalog) lastDefinitions(name string) (all []*ToolInfo) {
	if info := c.removedTool(name); info != nil {
		all = append(all, info)
	}
	for _, src := range c.view(KindTool).sources {
		if e := src.lastSeen(name); e != nil {
			all = append(all, e.info)
		}
	}
	return all
}

// findWatched asks a source for an item, and reports whether it read a value of its context.
// If it did not, it has the same answer for every caller.
func findWatched(ctx context.Context, src source, name string) (byCaller bool, err error) {
	watched := &watchedContext{Context: ctx}
	// Package context also calls Value, to find a parent's cancellation. Those calls end here.
	ctx, cancel := context.WithCancel(watched)
	defer cancel()
	watched.read.Store(false)
	_, err = src.find(ctx, name)
	return watched.read.Load(), err
}

type watchedContext struct {
	context.Context
	read atomic.Bool
}

func (c *watchedContext) Value(key any) any {
	c.read.Store(true)
	return c.Context.Value(key)
}
