package skills

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
)

type snapshotKey struct{ folder *Folder }

// pin keeps one snapshot for the access checks made with the returned context, which
// come back to Find. Otherwise a reload could drop files from an entry being built.
func (f *Folder) pin(ctx context.Context) (context.Context, *snapshot) {
	if s, ok := ctx.Value(snapshotKey{f}).(*snapshot); ok {
		return ctx, s
	}
	s := f.current.Load()
	return context.WithValue(ctx, snapshotKey{f}, s), s
}

// A probe is an access check that the folder asks of the server, and that Find answers.
type probe struct {
	node    *node
	reached bool
}

type probeKey struct{}

// ask applies the server's rules to a node alone, without its guards. reached is false if the
// server decided before it asked this source.
func (f *Folder) ask(ctx context.Context, n *node) (reached bool, err error) {
	p := &probe{node: n}
	err = f.srv.Authorize(context.WithValue(ctx, probeKey{}, p), mcp.Item{Kind: mcp.KindResource, Name: n.info.URI})
	return p.reached, err
}

// hiddenGuard returns a guard of n that the caller may not see, or nil. The scopes of
// its guards are among n's own.
func (f *Folder) hiddenGuard(ctx context.Context, n *node) (*node, error) {
	for _, guard := range n.guards {
		reached, err := f.ask(ctx, guard)
		switch {
		case err == nil || reached && isForbidden(err):
		case isRefusal(err):
			return guard, nil
		default:
			return nil, err
		}
	}
	return nil, nil
}

func (f *Folder) checkGuards(ctx context.Context, n *node) error {
	hidden, err := f.hiddenGuard(ctx, n)
	if hidden != nil {
		return mcp.ErrNotFound
	}
	return err
}

// errShadowed takes a file out of every result, and a skill with such a file too.
var errShadowed = fmt.Errorf("another resource serves the URI: %w", mcp.ErrNotFound)

// authorize makes the access check of resources/read for a file. If the server finds the
// URI before it asks this source, a read would have other bytes and other scopes.
func (f *Folder) authorize(ctx context.Context, n *node) error {
	if err := f.checkGuards(ctx, n); err != nil {
		return err
	}
	reached, err := f.ask(ctx, n)
	if reached || err != nil && !isForbidden(err) {
		return err
	}
	n.file.warnShadowed.Do(func() {
		f.srv.Logger().WarnContext(ctx, "skills: a skill is left out, because another resource or template serves the URI of its file", "uri", n.info.URI)
	})
	return errShadowed
}

// authorizeAny passes a file that the caller may read, and a folder that holds one.
func (f *Folder) authorizeAny(ctx context.Context, s *snapshot, n *node) error {
	if n.file != nil {
		return f.authorize(ctx, n)
	}
	files := s.filesIn(n.path)
	if len(files) == 0 {
		return f.authorizeEmpty(ctx, n)
	}
	refusal := mcp.ErrNotFound
	for _, file := range files {
		err := f.authorize(ctx, file)
		if !isRefusal(err) {
			return err
		}
		if !isForbidden(refusal) {
			refusal = err
		}
	}
	return refusal
}

// authorizeEmpty checks a folder with no files. It goes with its skill, which is its first guard.
func (f *Folder) authorizeEmpty(ctx context.Context, dir *node) error {
	if err := f.checkGuards(ctx, dir); err != nil {
		return err
	}
	skill := standIn(dir.guards[0].info.URI)
	skill.info.Scopes = dir.info.Scopes
	_, err := f.ask(ctx, skill)
	return err
}

// isRefusal reports whether an item is to be left out of a list.
func isRefusal(err error) bool { return errors.Is(err, mcp.ErrNotFound) || isForbidden(err) }

func isForbidden(err error) bool {
	coded, ok := errors.AsType[*jsonrpc.Error](err)
	return ok && coded.Code == mcp.CodeForbidden
}
