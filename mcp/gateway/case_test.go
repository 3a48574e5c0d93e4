package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/skills"
	"github.com/tenon/tenon/protocol"
)

func saysItsURI(uri string) mcp.Resource {
	return mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(_ context.Context, uri string, _ map[string]string) (string, error) { return uri, nil })
}

// unlisted has resources that it does not list, and finds them in any case.
type unlisted []string

func (unlisted) List(context.Context) iter.Seq2[mcp.Resource, error] {
	return func(func(mcp.Resource, error) bool) {}
}

func (s unlisted) Find(_ context.Context, uri string) (mcp.Resource, error) {
	if i := slices.IndexFunc(s, func(own string) bool { return strings.EqualFold(own, uri) }); i >= 0 {
		return saysItsURI(s[i]), nil
	}
	return nil, mcp.ErrNotFound
}

// handbook returns an upstream with a long list, and a record of the URIs that it is sent.
func handbook(t *testing.T) (*mcp.Server, *[]string) {
	srv, sent := mcp.NewServer("docs", "1", &mcp.Options{Limits: mcp.Limits{PageSize: 2}}), new([]string)
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Method == protocol.MethodReadResource {
				*sent = append(*sent, req.Header.Get("Mcp-Name"))
			}
			return next(ctx, req)
		}
	})
	for _, uri := range []string{"d://A/1", "d://A/2", "d://Book/open", "d://Book/p/{n}", "d://Wide/secret", "d://{host}/secret", "users://{name}"} {
		srv.AddResources(saysItsURI(uri))
	}
	srv.AddResourceSource(unlisted{"d://Book/unlisted", "d://vault/key"})
	text := "---\nname: pay\ndescription: Pay.\n---\nDo it.\n"
	if _, err := skills.Install(srv, fstest.MapFS{"pay/SKILL.md": {Data: []byte(text)}, "pay/rates.md": {Data: []byte("x")}}, nil); err != nil {
		t.Fatal(err)
	}
	return srv, sent
}

// underEachRule runs a test on new gateways that have a rule as Allow and as Visible, with one
// upstream and with two.
func underEachRule(t *testing.T, rule func(uri string) bool, body func(t *testing.T, c *client.Client, srv *mcp.Server, sent *[]string)) {
	for name, opts := range map[string]gateway.Options{
		"Allow":   {Allow: func(_ context.Context, _ string, item mcp.Item) bool { return rule(item.Name) }},
		"Visible": {Server: mcp.Options{Visible: func(_ context.Context, item mcp.Item) bool { return rule(item.Name) }}},
	} {
		for count := range 2 {
			t.Run(fmt.Sprint(name, count+1), func(t *testing.T) {
				srv, sent := handbook(t)
				upstreams := []gateway.Upstream{{Name: "a", Endpoint: client.InMemory(t.Context(), stocked("a"))}, {Name: "docs", Endpoint: overHTTP(t, srv)}}
				body(t, connect(t, client.InMemory(t.Context(), start(t, opts, upstreams[1-count:]...).Server()), client.Options{}), srv, sent)
			})
		}
	}
}

func TestUpstreamGetsItsOwnCase(t *testing.T) {
	for uri, want := range map[string]string{"D://book/open": "d://Book/open", "d://BOOK/p/X": "d://Book/p/X", "USERS://Bob": "users://Bob"} {
		allowed := func(uri string) bool {
			return strings.HasPrefix(uri, "d://Book/") || strings.HasPrefix(uri, "users://")
		}
		underEachRule(t, allowed, func(t *testing.T, c *client.Client, _ *mcp.Server, sent *[]string) {
			wantEqual(t, read(t.Context(), c, uri), want)
			wantEqual(t, strings.Join(*sent, " "), want)
		})
	}
}

func TestNoCaseLeadsAroundARule(t *testing.T) {
	denied := []string{"d://Wide/secret", "d://Book/p/secret", "d://Book/unlisted", "d://vault/key", "skill://pay/SKILL.md"}
	for _, uri := range []string{"d://wide/secret", "D://book/p/secret", "d://book/unlisted", "d://VAULT/key", "SKILL://PAY/SKILL.md", "skill://Pay/rates.md"} {
		underEachRule(t, func(uri string) bool { return !slices.Contains(denied, uri) }, func(t *testing.T, c *client.Client, _ *mcp.Server, sent *[]string) {
			wantPrefix(t, read(t.Context(), c, uri), "error: resource not found")
			wantEqual(t, strings.Join(*sent, " "), "")
		})
	}
}

func TestLinksAndUpdatesIgnoreCase(t *testing.T) {
	for _, caller := range []protocol.Version{protocol.V20250618, protocol.V20260728} {
		synctest.Test(t, func(t *testing.T) {
			ctx := t.Context()
			srv, _ := handbook(t)
			srv.AddResourceSource(unlisted{"a://Report/1"})
			srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "link"}, func(context.Context, struct{}) (*protocol.CallToolResult, error) {
				return &protocol.CallToolResult{Content: []protocol.Content{{Type: "resource_link", Link: &protocol.Resource{URI: "a://Report/1", Name: "r"}}}}, nil
			}))
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))}, gateway.Upstream{Name: "docs", Endpoint: client.InMemory(ctx, srv)})
			c := connect(t, client.InMemory(ctx, g.Server()), client.Options{Version: caller})
			if _, err := c.CallTool(ctx, "docs__link", nil, nil); err != nil {
				t.Fatal(err)
			}
			wantEqual(t, read(ctx, c, "A://report/1"), "a://Report/1")
			sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ResourceSubscriptions: []string{"D://book/p/1"}})
			if err != nil {
				t.Fatal(err)
			}
			synctest.Wait()
			srv.ResourceUpdated("d://Book/p/1")
			if change, err := sub.Next(ctx); change.URI != "D://book/p/1" {
				t.Errorf("got %v, %v", change, err)
			}
		})
	}
}

// exactly has one resource that it does not list, and finds it only in its own case.
type exactly struct{ unlisted }

func (s exactly) Find(ctx context.Context, uri string) (mcp.Resource, error) {
	if uri != s.unlisted[0] {
		return nil, mcp.ErrNotFound
	}
	return s.unlisted.Find(ctx, uri)
}

func TestNoCaseLeadsAroundARuleAtTheUpstream(t *testing.T) {
	for denied, uri := range map[string]string{"e://Safe/key": "e://safe/key", "e://vault/key": "e://Vault/key", "w://Pay/all": "w://pay%2Fall", "w://Staff/1": "w://staff%2F1"} {
		underEachRule(t, func(uri string) bool { return uri != denied }, func(t *testing.T, c *client.Client, srv *mcp.Server, _ *[]string) {
			srv.AddResources(saysItsURI("e://Vault/index"), saysItsURI("w://Pay/all"), saysItsURI("w://Staff/{id}"), saysItsURI("w://{+path}"))
			srv.AddResourceSource(exactly{unlisted{denied}})
			if _, err := srv.ReadResource(t.Context(), denied); err != nil {
				t.Fatal(err)
			}
			wantPrefix(t, read(t.Context(), c, uri), "error: resource not found")
		})
	}
}

func TestEachSpellingGetsItsUpdates(t *testing.T) {
	for _, caller := range []protocol.Version{protocol.V20250618, protocol.V20260728} {
		for _, upstream := range []protocol.Version{protocol.V20250618, protocol.V20260728} {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				srv, _ := handbook(t)
				g := start(t, gateway.Options{}, gateway.Upstream{Name: "docs", Endpoint: client.InMemory(ctx, srv), Version: upstream})
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{Version: caller})
				uris := []string{"D://book/p/1", "d://Book/p/1"}
				sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ResourceSubscriptions: uris})
				if err != nil {
					t.Fatal(err)
				}
				synctest.Wait()
				srv.ResourceUpdated(uris[1])
				var got []string
				for range uris {
					waiting, stop := context.WithTimeout(ctx, time.Minute)
					change, _ := sub.Next(waiting)
					stop()
					got = append(got, change.URI)
				}
				slices.Sort(got)
				wantEqual(t, strings.Join(got, " "), strings.Join(uris, " "))
				result, err := c.ReadResource(ctx, uris[0], nil)
				if err != nil {
					t.Fatal(err)
				}
				wantEqual(t, result.Contents[0].URI, uris[0])
			})
		}
	}
}

func TestSkillMethodsIgnoreCase(t *testing.T) {
	underEachRule(t, func(uri string) bool { return strings.HasPrefix(uri, "skill://pay") }, func(t *testing.T, c *client.Client, _ *mcp.Server, _ *[]string) {
		if err := c.Call(t.Context(), "skills/get", map[string]string{"uri": "SKILL://Pay/SKILL.md"}, new(protocol.OpenResult), nil); err != nil {
			t.Error(err)
		}
	})
}

func TestCaseOnALaterPageWithoutRules(t *testing.T) {
	srv, sent := handbook(t)
	g := start(t, gateway.Options{}, gateway.Upstream{Name: "docs", Endpoint: overHTTP(t, srv)})
	wantEqual(t, read(t.Context(), connect(t, client.InMemory(t.Context(), g.Server()), client.Options{}), "D://book/open"), "d://Book/open")
	wantEqual(t, strings.Join(*sent, " "), "d://Book/open")
}

func TestNoCaseOnALaterPageLeadsAroundMiddleware(t *testing.T) {
	const secret = "docs://Secret/x"
	up := mcp.NewServer("up", "1", &mcp.Options{Limits: mcp.Limits{PageSize: 1}})
	up.AddResources(saysItsURI("a://first"), saysItsURI("docs://{host}/{name}"), saysItsURI(secret))
	refuse := func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if req.Name == secret {
				return nil, errors.New("refused")
			}
			return next(ctx, req)
		}
	}
	for _, uri := range []string{"docs://secret/x", "DOCS://SECRET/x"} {
		g := start(t, gateway.Options{Setup: func(srv *mcp.Server) { srv.Use(refuse) }}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), up)})
		wantPrefix(t, read(t.Context(), callerOf(t, g.Server(), "ada"), uri), "error: refused")
	}
}
