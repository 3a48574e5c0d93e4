package gateway

import (
	"context"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
)

// taskIDKey holds, in the context of a task tool's call, the upstream's id for the task.
type taskIDKey struct{}

// conn returns the caller's connection, or the one that has the task which it asks for.
func (u *upstream) conn(ctx context.Context) (*conn, error) {
	if id, ok := ctx.Value(taskIDKey{}).(string); ok {
		if c := u.pool.connOfTask(ctx, id); c != nil {
			return c, nil
		}
	}
	return u.pool.conn(ctx)
}

// client returns the caller's connection and its client, or an error that the caller may read.
func (u *upstream) client(ctx context.Context) (c *conn, cl *client.Client, err error) {
	if c, err = u.conn(ctx); err == nil {
		cl, err = c.client(ctx)
	}
	if err != nil {
		return nil, nil, u.explain(ctx, err)
	}
	return c, cl, nil
}

// find returns an entry of the caller's list, or an error that the caller may read.
func find[T any](ctx context.Context, u *upstream, pick selector[T], key string) (*T, error) {
	c, err := u.conn(ctx)
	if err != nil {
		return nil, u.explain(ctx, err)
	}
	found, err := pick(c.catalog).find(ctx, key)
	switch {
	case err != nil && c.outgrown.Load():
		return find(ctx, u, pick, key)
	case err != nil:
		return nil, u.explain(ctx, err)
	case found == nil:
		return nil, mcp.ErrNotFound
	}
	return found, nil
}

// unalias returns the upstream's own name for a tool.
func (u *upstream) unalias(ctx context.Context, name string) string {
	if aliasEnd.MatchString(name) {
		var d *definition
		if c := u.pool.existingConn(ctx); c != nil { // The list may have been read through nobody's connection.
			d = c.catalog.tools.known().get(name)
		}
		if d == nil {
			d, _ = find(ctx, u, toolsOf, name) // A call meets the same failure.
		}
		if d != nil {
			return d.Name
		}
	}
	return name
}
