package gateway_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// shelf returns a server with the resources name://0 and up, which it lists size at a time.
// A negative total never ends.
func shelf(t *testing.T, name string, total, size int) (gateway.Upstream, *fake.Server) {
	s := fake.Start(t, legacy, fake.Script{
		"resources/list": func(r *fake.Request) {
			from, _ := strconv.Atoi(strings.Trim(string(r.Param("cursor")), `"`))
			var entries []string
			for i := from; i < from+size && i != total; i++ {
				entries = append(entries, fmt.Sprintf(`{"uri":"%s://%d","name":"%[1]s%[2]d"}`, name, i))
			}
			next := ""
			if total < 0 || from+size < total {
				next = fmt.Sprintf(`,"nextCursor":"%d"`, from+size)
			}
			r.Reply(`{"resources":[` + strings.Join(entries, ",") + `]` + next + `}`)
		},
		"resources/read": func(r *fake.Request) {
			r.Reply(fmt.Sprintf(`{"contents":[{"uri":%s,"text":%q}]}`, r.Param("uri"), name))
		},
	})
	return gateway.Upstream{Name: name, Endpoint: client.HTTP{URL: s.URL}}, s
}

func pageSize(n int) gateway.Options {
	return gateway.Options{Server: mcp.Options{Limits: mcp.Limits{PageSize: n}}}
}

// pageAt returns the names on one page of resources, and the next cursor.
func pageAt(t *testing.T, c *client.Client, cursor string) (names, next string) {
	t.Helper()
	for p, err := range client.Pages[protocol.Resource](t.Context(), c, protocol.MethodListResources, "resources", cursor, nil) {
		if err != nil {
			return "error: " + err.Error(), ""
		}
		for _, r := range p.Entries {
			names += " " + r.Name
		}
		return strings.TrimSpace(names), p.Next
	}
	return "", ""
}

func TestEveryItemIsListedOnceWhateverThePageSizes(t *testing.T) {
	for _, theirs := range []int{1, 3, 4, 100} {
		for _, ours := range []int{1, 2, 4, 100} {
			a, _ := shelf(t, "a", 4, theirs)
			none, _ := shelf(t, "n", 0, theirs)
			b, _ := shelf(t, "b", 5, theirs)
			c := connect(t, client.InMemory(t.Context(), start(t, pageSize(ours), a, none, b).Server()), client.Options{})
			wantEqual(t, names(t, c.Resources(t.Context())), "a0 a1 a2 a3 b0 b1 b2 b3 b4")
		}
	}
}

func TestAnUpstreamThatDiesBetweenPagesCostsOnlyItsOwnItems(t *testing.T) {
	for name, lose := range map[string]func(*gateway.Gateway, context.CancelFunc) error{
		"dies": func(_ *gateway.Gateway, crash context.CancelFunc) error { crash(); return nil },
		"is removed": func(g *gateway.Gateway, _ context.CancelFunc) error {
			return g.Update(gateway.Changes{Remove: []string{"a"}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stock := func(name string) *mcp.Server {
					srv := newServer()
					for i := range 3 {
						srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: fmt.Sprint(name, "://", i), Name: fmt.Sprint(name, i)},
							func(context.Context, string, map[string]string) (string, error) { return "", nil }))
					}
					return srv
				}
				ctx := t.Context()
				life, crash := context.WithCancel(ctx)
				defer crash()
				g := start(t, pageSize(4), gateway.Upstream{Name: "a", Endpoint: client.InMemory(life, stock("a"))},
					gateway.Upstream{Name: "b", Endpoint: client.InMemory(ctx, stock("b"))})
				c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
				first, cursor := pageAt(t, c, "")
				wantEqual(t, first, "a0 a1 a2 b0")
				if err := lose(g, crash); err != nil {
					t.Fatal(err)
				}
				time.Sleep(2 * time.Minute)
				second, _ := pageAt(t, c, cursor)
				wantEqual(t, second, "b1 b2")

				other, _ := pageAt(t, connect(t, client.InMemory(as(ctx, "other"), g.Server()), client.Options{}), cursor)
				wantPrefix(t, other, "error: invalid cursor")
			})
		})
	}
}

func TestALongListIsReadOnlyAsFarAsNeeded(t *testing.T) {
	for _, total := range []int{30_000, -1} {
		big, s := shelf(t, "big", total, 100)
		small, _ := shelf(t, "small", 1, 100)
		c := connect(t, client.InMemory(t.Context(), start(t, pageSize(50), small, big).Server()), client.Options{})
		wantEqual(t, read(t.Context(), c, "big://29999")+read(t.Context(), c, "small://0"), "bigsmall")
		wantCount(t, s, "resources/list", 1)
		_, cursor := pageAt(t, c, "")
		second, _ := pageAt(t, c, cursor)
		wantPrefix(t, second, "big49 big50")
		wantCount(t, s, "resources/list", 2)
	}
}

func TestAListSentAtOnceIsNotFetchedForEachPage(t *testing.T) {
	testenv.Large(t)
	big, s := shelf(t, "big", 30_000, 30_000)
	opts := gateway.Options{ListTimeout: time.Minute}
	c := connect(t, client.InMemory(t.Context(), start(t, opts, big).Server()), client.Options{})
	count := 0
	for _, err := range c.Resources(t.Context()) {
		if count++; err != nil {
			t.Fatal(err)
		}
	}
	wantEqual(t, fmt.Sprint(count), "30000")
	wantCount(t, s, "resources/list", 1)
}

func TestAnEndlessListOfToolsIsCut(t *testing.T) {
	testenv.Large(t)
	for name, page := range map[string]func(n int) (tools, next string){
		"the same cursor": func(int) (string, string) { return `{"name":"t0"}`, "again" },
		"the same tool":   func(n int) (string, string) { return `{"name":"t0"}`, fmt.Sprint(n + 1) },
		"new tools": func(n int) (tools, _ string) {
			for i := range 1000 {
				tools += fmt.Sprintf(`,{"name":"t%d"}`, n*1000+i)
			}
			return tools[1:], fmt.Sprint(n + 1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			var log journal
			s := fake.Start(t, legacy, fake.Script{"tools/call": fake.Replies(done), "tools/list": func(r *fake.Request) {
				n, _ := strconv.Atoi(strings.Trim(string(r.Param("cursor")), `"`))
				tools, next := page(n)
				r.Reply(fmt.Sprintf(`{"tools":[%s],"nextCursor":%q}`, tools, next))
			}})
			ctx, opts := t.Context(), log.options()
			opts.ListTimeout = time.Minute
			g := start(t, opts, gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}},
				gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))})
			c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
			if all := toolsOf(t, c); len(all) > 10_002 || all[0].Name != "up__t0" || all[len(all)-1].Name != "a__wipe" {
				t.Errorf("listed %d tools, from %s to %s", len(all), all[0].Name, all[len(all)-1].Name)
			}
			log.want(t, "the list is too long, or never ends")
			wantEqual(t, said(ctx, c, "up__t0", nil), "done")
			wantPrefix(t, said(ctx, c, "up__other", nil), "error: unknown tool")
		})
	}
}

func TestUnknownNamesShareOneRefresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lists, wg, ctx := new(atomic.Int32), new(sync.WaitGroup), t.Context()
		srv := counting(protocol.MethodListTools, lists)
		addTool(srv, "t", func(context.Context) (string, error) { return "", nil })
		g := start(t, gateway.Options{}, gateway.Upstream{Name: "up", Endpoint: client.InMemory(ctx, srv)})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		for _, want := range []string{"1", "2"} {
			for i := range 50 {
				wg.Go(func() { wantPrefix(t, said(ctx, c, fmt.Sprint("up__x", i), nil), "error: unknown tool") })
			}
			wg.Wait()
			wantEqual(t, fmt.Sprint(lists.Load()), want)
			time.Sleep(2 * time.Second)
		}
	})
}
