package skills

import (
	"context"
	"iter"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// source offers the files as resources. The server checks each file's own scopes and
// visibility. The source adds that a file does not exist if one of its guards is hidden.
type source struct{ *Folder }

func (s source) List(ctx context.Context) iter.Seq2[mcp.Resource, error] {
	return func(yield func(mcp.Resource, error) bool) {
		if err := s.ListAfter(ctx, "", func(r mcp.Resource, _ string) bool { return yield(r, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (s source) ListAfter(ctx context.Context, cursor string, yield func(mcp.Resource, string) bool) error {
	if req := mcp.RequestFrom(ctx); req != nil && req.Method == protocol.MethodListTemplates {
		return nil
	}
	ctx, pinned := s.pin(ctx)
	for _, n := range after(pinned.files, cursor) {
		switch err := s.checkGuards(ctx, n); {
		case isRefusal(err):
		case err != nil:
			return err
		case !yield(n, n.path):
			return nil
		}
	}
	return nil
}

// DeclaredURIs tells the server the case of a URI's host, which is a top folder.
func (s source) DeclaredURIs(uri string) (declared []string) {
	if len(uri) < len(scheme) || !strings.EqualFold(uri[:len(scheme)], scheme) {
		return nil
	}
	name, current := strings.TrimSuffix(unescape(uri[len(scheme):]), "/"), s.current.Load()
	host, _, _ := strings.Cut(name, "/")
	for _, top := range current.hosts[strings.ToLower(host)] {
		if n := current.byPath[top+name[len(host):]]; n != nil {
			declared = append(declared, n.info.URI)
		}
	}
	return declared
}

func (s source) Find(ctx context.Context, uri string) (mcp.Resource, error) {
	if p, ok := ctx.Value(probeKey{}).(*probe); ok && p.node.info.URI == uri {
		p.reached = true
		return p.node, nil
	}
	ctx, pinned := s.pin(ctx)
	n := pinned.byPath[pathOf(uri)]
	if n == nil || n.file == nil {
		return nil, mcp.ErrNotFound
	}
	hidden, err := s.hiddenGuard(ctx, n)
	switch {
	case err != nil:
		return nil, err
	case hidden != nil: // The server then takes the file for hidden, not removed, and withholds its updates.
		return standIn(hidden.info.URI), nil
	}
	return n, nil
}
