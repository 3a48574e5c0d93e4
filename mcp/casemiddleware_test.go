package mcp_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// refusing returns middleware that refuses some requests.
func refusing(refused func(*mcp.Request) bool) mcp.Middleware {
	return func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if refused(req) {
				return nil, mcp.ErrUnauthorized
			}
			return next(ctx, req)
		}
	}
}

// A changingSource finds more than it lists, and counts its lists of resources.
type changingSource struct {
	listed, unlisted exactSource
	lists            int
}

func (s *changingSource) List(ctx context.Context) iter.Seq2[mcp.Resource, error] {
	if mcp.RequestFrom(ctx).Method != protocol.MethodListResources {
		return exactSource{}.List(ctx)
	}
	s.lists++
	return s.listed.List(ctx)
}

func (s *changingSource) Find(ctx context.Context, uri string) (mcp.Resource, error) {
	return slices.Concat(s.listed, s.unlisted).Find(ctx, uri)
}

func TestNoCaseLeadsAroundMiddleware(t *testing.T) {
	directlyAndBySource(t, func(t *testing.T, v protocol.Version, add func(*mcp.Server, ...mcp.Resource)) {
		guarded := func() *mcp.Server {
			srv := quietServer(mcp.Options{})
			srv.Use(func(next mcp.Handler) mcp.Handler {
				return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
					changed := *req
					changed.Name = strings.TrimSuffix(req.Name, "/")
					return next(ctx, &changed)
				}
			}, refusing(func(req *mcp.Request) bool { return strings.Contains(req.Name+string(req.Params), "d://Top/") }))
			add(srv, namedResource("d://Top/{n}"))
			return srv
		}
		if got := visit(t, guarded(), v).Read("d://top/a/").Text; strings.Contains(got, "contents") {
			t.Errorf("a rewritten read got %s", got)
		}
		visit(t, guarded(), v).Do("completion/complete", `"ref":{"type":"ref/resource","uri":"D://top/{n}"},"argument":{"name":"n","value":""}`).Want(401, mcp.CodeUnauthorized)
		if v == protocol.V20260728 {
			visit(t, guarded(), v).Do("subscriptions/listen", `"notifications":{"resourceSubscriptions":["x://y","D://top/a"]}`).Want(401, mcp.CodeUnauthorized)
		}
	})
}

func TestMiddlewareRunsAgainOnlyToLearnACase(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var seen []string
		srv := quietServer(mcp.Options{})
		srv.Use(func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				if req.Name != "" {
					seen = append(seen, req.Name)
				}
				if result, err := next(ctx, req); err == nil {
					return result, nil
				}
				return nil, errors.New("no details")
			}
		})
		srv.AddResourceSource(exactSource{namedResource("d://Book/a")})
		p := visit(t, srv, v)
		p.Read("D://book/a").OK()
		p.Read("D://BOOK/a").OK()
		p.Read("D://book/none")
		if want := []string{"D://book/a", "d://Book/a", "d://Book/a", "d://Book/none"}; !slices.Equal(seen, want) {
			t.Errorf("middleware saw %q, want %q", seen, want)
		}
	})
}

func TestMiddlewareSeesTheCaseOfAFolder(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.Use(refusing(func(req *mcp.Request) bool { return strings.HasPrefix(req.Name, "D") }))
		for _, host := range []string{"Top", "top", "Book"} {
			srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"a": {Data: []byte("in " + host)}}, &mcp.FSOptions{Prefix: "d://" + host + "/"}))
		}
		p := visit(t, srv, v)
		p.Read("D://book/a").OK("in Book")
		p.Read("d://top/a").OK("in top")
		p.Read("d://Top/a").OK("in Top")
	})
}

func TestCaseOfASourceThatChanges(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		src := &changingSource{unlisted: exactSource{namedResource("d://book/unlisted")}}
		srv := quietServer(mcp.Options{})
		srv.AddResourceSource(src)
		p := visit(t, srv, v)
		for range 20 {
			p.Read("d://none").WantNotFound(v)
		}
		if src.lists != 3 {
			t.Errorf("20 misses took %d lists, want 3", src.lists)
		}
		src.listed = exactSource{namedResource("d://Book/a")}
		time.Sleep(time.Second)
		p.Read("D://book/a").OK()
		p.Read("d://book/unlisted").OK()
		p.Read("d://Book/unlisted").WantNotFound(v)
	})
}
