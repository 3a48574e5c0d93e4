package mcp_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// records is a template that has only the keys given.
func records(info mcp.ResourceInfo, keys ...string) mcp.Resource {
	return mcp.NewResource(info, func(_ context.Context, _ string, vars map[string]string) (string, error) {
		for _, key := range keys {
			if key == vars["key"] {
				return "value of " + key, nil
			}
		}
		return "", mcp.ErrNotFound
	})
}

// uses returns a request of each kind for an item.
func uses(v protocol.Version, item mcp.Item) map[string]string {
	complete := `"argument":{"name":"key","value":""},"ref":`
	switch item.Kind {
	case mcp.KindTool:
		return map[string]string{"tools/call": fmt.Sprintf(`"name":%q`, item.Name)}
	case mcp.KindPrompt:
		return map[string]string{
			"prompts/get":         fmt.Sprintf(`"name":%q`, item.Name),
			"completion/complete": complete + fmt.Sprintf(`{"type":"ref/prompt","name":%q}`, item.Name),
		}
	}
	requests := map[string]string{
		"resources/read":      fmt.Sprintf(`"uri":%q`, item.Name),
		"completion/complete": complete + fmt.Sprintf(`{"type":"ref/resource","uri":%q}`, item.Name),
	}
	if v == modernRev {
		requests["subscriptions/listen"] = fmt.Sprintf(`"notifications":{"resourceSubscriptions":[%q]}`, item.Name)
	} else {
		requests["resources/subscribe"] = requests["resources/read"]
	}
	return requests
}

func TestHiddenIsAsIfAbsent(t *testing.T) {
	type mirrored struct {
		Region string `json:"region" header:"Region"`
	}
	build := func(withSecrets bool) *mcp.Server {
		opts := mcp.Options{Limits: mcp.Limits{PageSize: 3, ToolPageSize: 1}, Visible: func(context.Context, mcp.Item) bool { return true }}
		var keys []string
		files := fstest.MapFS{"open.txt": {}}
		if withSecrets {
			opts.Visible = func(_ context.Context, item mcp.Item) bool { return !strings.Contains(item.Name, "secret") }
			keys, files["secret.txt"] = []string{"secret"}, &fstest.MapFile{}
		}
		srv := quietServer(opts)
		srv.AddTools(namedTool("open"))
		srv.AddPrompts(namedPrompt("open"))
		srv.AddResources(records(mcp.ResourceInfo{URI: "kv://{key}"}, keys...), records(mcp.ResourceInfo{URI: "vault://{key}", Scopes: []string{"vault"}}, keys...))
		srv.AddResourceSource(mcp.NewFS(files, nil))
		if withSecrets {
			srv.AddTools(toolTaking[mirrored](mcp.ToolInfo{Name: "secret"}), namedTool("secret-scoped", "admin"))
			srv.AddToolSource(&listSource[mcp.Tool]{items: []mcp.Tool{namedTool("secret-sourced")}})
			srv.AddPrompts(namedPrompt("secret", "admin"))
			srv.AddResources(namedResource("a://secret", "admin"), namedResource("b://{secret}"))
		}
		return srv
	}
	items := map[mcp.Kind][]string{
		mcp.KindTool:   {"secret", "secret-scoped", "secret-sourced"},
		mcp.KindPrompt: {"secret"},
		mcp.KindResource: {
			"a://secret", "b://{secret}", "b://x", "kv://secret", "kv://%73ecret", "vault://secret", "vault://%73ecret",
			"file:///secret.txt", "file:///%73ecret.txt",
		},
	}
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		hiding := build(true)
		peers := []*wire.Client{visit(t, hiding, v).With("Mcp-Param-Region", "wrong"), visit(t, build(false), v)}
		compare := func(method, params string, item mcp.Item) {
			var seen [2]string
			for i, p := range peers {
				f := p.Start(method, "%s", params)
				if item.Name != "" {
					hiding.ResourceUpdated(item.Name)
				}
				if seen[i] = f.ReadyText(); f.Ended() {
					seen[i] += fmt.Sprint(f.Status(), f.Header())
				}
				f.HangUp()
			}
			wantSame(t, method+" "+params, seen[0], seen[1])
		}
		for _, method := range []string{"tools/list", "prompts/list", "resources/list", "resources/templates/list"} {
			compare(method, "", mcp.Item{})
		}
		for kind, names := range items {
			for _, name := range names {
				for method, params := range uses(v, mcp.Item{Kind: kind, Name: name}) {
					compare(method, params, mcp.Item{Kind: kind, Name: name})
				}
			}
		}
		stream := peers[0].Follow("kv://secret", "kv://%73ecret", "kv://open")
		for _, uri := range []string{"kv://secret", "kv://%73ecret", "kv://open"} {
			hiding.ResourceUpdated(uri)
		}
		wire.WantText(t, stream.ReadyText(), "kv://open", "!ecret")
	})
}

func TestVisibleSeesEachRequest(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		var revoked atomic.Bool
		srv := quietServer(mcp.Options{Visible: func(ctx context.Context, item mcp.Item) bool {
			return mcp.RequestFrom(ctx).Version == v && !revoked.Load() && strings.HasSuffix(item.Name, mcp.CallerFrom(ctx).Subject)
		}})
		srv.AddTools(namedTool("ann"), namedTool("bob"))
		srv.AddResources(namedResource("a://ann"))
		s := serve(t, srv)
		ann, bob := s.Join(v, &mcp.Caller{Subject: "ann"}), s.Join(v, &mcp.Caller{Subject: "bob"})
		wantSame(t, "ann's", ann.Do("tools/list", "").Names(), "ann")
		wantSame(t, "bob's", bob.Do("tools/list", "").Names(), "bob")
		s.Join(v, nil).Call("ann", "{}").Want(200, -32603) // The predicate panics, which allows nothing.

		stream := ann.Follow("a://ann")
		srv.ResourceUpdated("a://ann")
		wire.WantText(t, stream.ReadyText(), "a://ann")
		revoked.Store(true)
		srv.ResourceUpdated("a://ann")
		wantSame(t, "after access ended", stream.ReadyText(), "")
	})
}

func TestLegacyChallengeKeepsHeldScopes(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("t", "write"))
		want := "Bearer write"
		if v.Has(protocol.Handshake) {
			want = "Bearer read write"
		}
		for _, held := range [][]string{{"read"}, {"read", "not\r\na scope", strings.Repeat("s", 1024)}} {
			r := serve(t, srv).Join(v, &mcp.Caller{Subject: "ann", Scopes: held}).Do("tools/call", `"name":"t"`)
			r.Want(403, mcp.CodeForbidden, `"scopes":["write"]`)
			wantSame(t, "challenge", r.Header.Get("WWW-Authenticate"), want)
		}
	})
}

func TestScopes(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		both := []string{"read", "write"}
		srv := quietServer(mcp.Options{})
		srv.AddTools(namedTool("t", both...))
		srv.AddPrompts(namedPrompt("p", both...))
		srv.AddResources(namedResource("a://{key}", both...), namedResource("b://fixed", both...), namedResource("b://{key}"), namedResource("open:///fixed", both...))
		srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"f": {}}, &mcp.FSOptions{Scopes: both}))
		srv.AddResourceSource(mcp.NewFS(fstest.MapFS{"fixed": {}}, &mcp.FSOptions{Prefix: "open:///"}))
		s := serve(t, srv)
		weak := s.Join(v, &mcp.Caller{Subject: "ann", Scopes: both[:1]})
		strong := weak.As(&mcp.Caller{Subject: "ann", Scopes: both}) // The same session, stepped up.

		for kind, names := range map[mcp.Kind][]string{
			mcp.KindTool: {"t"}, mcp.KindPrompt: {"p"},
			mcp.KindResource: {"a://x", "b://fixed", "b://%66ixed", "file:///f", "open:///%66ixed"},
		} {
			for _, name := range names {
				for method, params := range uses(v, mcp.Item{Kind: kind, Name: name}) {
					for _, p := range []*wire.Client{weak, s.Join(v, nil)} {
						r := p.With("Mcp-Param-Region", "wrong").Do(method, "%s", params).Want(403, mcp.CodeForbidden, `"scopes":["read","write"]`)
						wantSame(t, "challenge", r.Header.Get("WWW-Authenticate"), "Bearer read write")
					}
					wire.WantText(t, strong.Start(method, "%s", params).ReadyText(), "jsonrpc", `!"error"`)
				}
			}
		}
		weak.Read("file:///missing").Want(403, mcp.CodeForbidden)
		strong.Read("file:///missing").WantNotFound(v)
		for method, want := range map[string][2]string{
			"tools/list": {"", "t"}, "prompts/list": {"", "p"}, "resources/list": {"", "b://fixed open:///fixed f"},
			"resources/templates/list": {"b://{key} file", "a://{key} b://{key} file file"},
		} {
			wantSame(t, method, [2]string{weak.Do(method, "").Names(), strong.Do(method, "").Names()}, want)
		}
	})
}

func TestCacheHints(t *testing.T) {
	public := mcp.Cache{TTL: time.Minute, Public: true}
	info := mcp.ResourceInfo{URI: "a://r", Cache: public}
	open := resourceOf(info, "", nil)
	reading := func(f func(context.Context)) mcp.Resource {
		return mcp.NewResource(info, func(ctx context.Context, _ string, _ map[string]string) (string, error) {
			f(ctx)
			return "", nil
		})
	}
	looking := func(replace bool) []mcp.Middleware {
		return []mcp.Middleware{func(next mcp.Handler) mcp.Handler {
			return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
				mcp.CallerFrom(ctx)
				result, err := next(ctx, req)
				if list, ok := result.(*protocol.ListResourcesResult); ok && replace {
					result = new(*list)
				}
				return result, err
			}
		}}
	}
	middleware := map[string][]mcp.Middleware{"observer": looking(false), "own filter": looking(true)}
	const shared, own, none = "60000 public", "60000 private", "0 private"
	for name, tt := range map[string]struct {
		opts       mcp.Options
		resource   mcp.Resource
		sourced    bool
		list, read string
	}{
		"default":    {mcp.Options{}, namedResource("a://r"), false, none, none},
		"public":     {mcp.Options{ListCache: public}, open, false, shared, shared},
		"scopes":     {mcp.Options{ListCache: public}, resourceOf(mcp.ResourceInfo{URI: "a://r", Cache: public, Scopes: []string{"s"}}, "", nil), false, own, own},
		"predicate":  {mcp.Options{ListCache: public, Visible: func(context.Context, mcp.Item) bool { return true }}, open, false, own, own},
		"caller":     {mcp.Options{}, reading(func(ctx context.Context) { mcp.CallerFrom(ctx) }), false, none, own},
		"question":   {mcp.Options{}, reading(func(ctx context.Context) { _, _ = mcp.Roots(ctx, "r") }), false, none, none},
		"source":     {mcp.Options{ListCache: public}, open, true, none, own},
		"observer":   {mcp.Options{ListCache: public}, open, false, shared, shared},
		"own filter": {mcp.Options{ListCache: public}, open, false, own, shared},
	} {
		bubble(t, name, func(t *testing.T) {
			srv := quietServer(tt.opts)
			srv.Use(middleware[name]...)
			if tt.sourced {
				srv.AddResourceSource(&listSource[mcp.Resource]{items: []mcp.Resource{tt.resource}})
			} else {
				srv.AddResources(tt.resource)
			}
			p := visit(t, srv, modernRev).As(&mcp.Caller{Scopes: []string{"s"}})
			p.Capabilities = "{}" // The question ends at once, and the handler does without.
			hint := func(r *wire.Reply) string {
				return regexp.MustCompile(`"ttlMs":(\d+)`).FindStringSubmatch(r.Text)[1] + " " + r.Result("cacheScope")
			}
			wantSame(t, "list", hint(p.Do("resources/list", "")), tt.list)
			wantSame(t, "read", hint(p.Read("a://r")), tt.read)
		})
	}
}

func TestStreamsEndWithTheToken(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{})
		s := serve(t, srv)
		p := s.Join(v, &mcp.Caller{Subject: "ann", Expires: time.Now().Add(time.Hour)})
		sse := wire.NewClient(s, legacyRev).As(p.Caller).Send("GET", "")
		stream, lasting := p.Follow(), s.Join(v, &mcp.Caller{Subject: "bob"}).Follow()
		time.Sleep(time.Hour - time.Second)
		wantSame(t, "ended early", stream.Ended() || sse.Ended(), false)
		time.Sleep(time.Second)
		wantSame(t, "ended", [3]bool{stream.Ended(), sse.Ended(), lasting.Ended()}, [3]bool{true, true, false})
	})
}
