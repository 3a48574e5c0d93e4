package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// reading returns a scripted upstream that answers every read with its name.
func reading(t *testing.T, name string, script fake.Script) (gateway.Upstream, *fake.Server) {
	script["resources/read"] = func(r *fake.Request) {
		r.Reply(fmt.Sprintf(`{"contents":[{"uri":%s,"text":%q}]}`, r.Param("uri"), name))
	}
	s := fake.Start(t, legacy, script)
	return gateway.Upstream{Name: name, Endpoint: client.HTTP{URL: s.URL}}, s
}

func TestALinkRoutesAnUnlistedURIForItsCaller(t *testing.T) {
	a, bystander := reading(t, "a", fake.Script{})
	b, _ := reading(t, "b", fake.Script{"tools/call": fake.Replies(`{"content":[{"type":"text","text":"made"},` +
		`{"type":"resource_link","name":"r","uri":"file:///report"},{"type":"resource","resource":{"uri":"file:///log","text":"x"}}]}`)})
	g, ctx := start(t, gateway.Options{}, a, b), t.Context()
	ada, bo := connect(t, client.InMemory(as(ctx, "ada"), g.Server()), client.Options{}), connect(t, client.InMemory(as(ctx, "bo"), g.Server()), client.Options{})
	wantPrefix(t, read(ctx, ada, "file:///report"), "error: resource not found")
	wantEqual(t, said(ctx, ada, "b__t", nil), "made")
	wantEqual(t, read(ctx, ada, "file:///report")+read(ctx, ada, "file:///log"), "bb")
	wantPrefix(t, read(ctx, bo, "file:///report"), "error: resource not found")
	wantCount(t, bystander, "resources/read", 0)
}

func TestOddTemplates(t *testing.T) {
	a, _ := reading(t, "a", fake.Script{"resources/templates/list": fake.Replies(`{"resourceTemplates":[{"name":"any","uriTemplate":"u://{+path}"}]}`)})
	b, _ := reading(t, "b", fake.Script{"resources/templates/list": fake.Replies(
		`{"resourceTemplates":[{"name":"broken","uriTemplate":"u://{"},{"name":"user","uriTemplate":"u://users/{user-id}/{post.id}"}]}`)})
	c, ctx := connect(t, client.InMemory(t.Context(), start(t, gateway.Options{}, a, b).Server()), client.Options{}), t.Context()
	wantEqual(t, read(ctx, c, "u://users/7/1")+read(ctx, c, "u://other"), "ba")
	wantEqual(t, names(t, c.Templates(ctx)), "any user")
}

func TestASharedURIIsListedOnceWithAWarning(t *testing.T) {
	var log journal
	list := func(name string) fake.Script {
		return fake.Script{"resources/list": fake.Replies(`{"resources":[{"uri":"file:///README","name":"` + name + `"}]}`)}
	}
	a, _ := reading(t, "a", list("first"))
	b, _ := reading(t, "b", list("second"))
	g, ctx := start(t, log.options(), a, b), t.Context()
	c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
	wantEqual(t, names(t, c.Resources(ctx))+" "+read(ctx, c, "file:///README"), "first a")
	log.want(t, `upstream=b name=file:///README earlier=a`)
	wantEqual(t, read(ctx, connect(t, client.InMemory(ctx, g.Scoped("b")), client.Options{}), "file:///README"), "b")
}

func TestAnUpdateBelowASubscribedURIIsDelivered(t *testing.T) {
	for _, caller := range []protocol.Version{modern, legacy} {
		subscribed := make(chan struct{})
		up, _ := reading(t, "up", fake.Script{
			"initialize":          fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"resources":{"subscribe":true}}}`),
			"resources/list":      fake.Replies(`{"resources":[{"uri":"file:///src","name":"src"}]}`),
			"resources/subscribe": fake.Replies(`{}`),
			"GET": func(r *fake.Request) {
				r.Stream(":\n\n")
				select {
				case <-subscribed:
					for _, uri := range []string{"file:///src-old", "file:///src/main.go"} {
						r.Event(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"` + uri + `"}}`)
					}
				case <-r.HTTP.Context().Done():
				}
				<-r.HTTP.Context().Done()
			},
		})
		c := connect(t, client.InMemory(t.Context(), start(t, gateway.Options{}, up).Server()), client.Options{Version: caller})
		sub, err := c.Subscribe(t.Context(), protocol.SubscriptionFilter{ResourceSubscriptions: []string{"file:///src"}})
		if err != nil {
			t.Fatal(err)
		}
		close(subscribed)
		if change, err := sub.Next(t.Context()); change.URI != "file:///src" {
			t.Errorf("got %v, %v", change, err)
		}
	}
}

func TestSubscriptionsOutliveAChangeOfTheUpstream(t *testing.T) {
	for _, shared := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ctx, next := t.Context(), stocked("a")
			g := start(t, gateway.Options{}, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a")), Shared: shared})
			c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
			sub, err := c.Subscribe(ctx, protocol.SubscriptionFilter{ResourceSubscriptions: []string{"a://home"}})
			if err == nil {
				err = g.Update(gateway.Changes{Set: []gateway.Upstream{{Name: "a", Endpoint: client.InMemory(ctx, next), Shared: shared}}})
			}
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, read(ctx, c, "a://home"), "a")
			synctest.Wait()
			next.ResourceUpdated("a://home")
			if change, err := sub.Next(ctx); change.URI != "a://home" {
				t.Errorf("got %v, %v", change, err)
			}
		})
	}
}

func TestAGatewaysOwnResourceIsNotAskedOfAnUpstream(t *testing.T) {
	up, s := reading(t, "up", fake.Script{})
	g := start(t, gateway.Options{}, up)
	g.Server().AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "own://{id}"}, func(context.Context, string, map[string]string) (string, error) {
		return "own", nil
	}))
	wantEqual(t, read(t.Context(), connect(t, client.InMemory(t.Context(), g.Server()), client.Options{}), "own://1"), "own")
	wantCount(t, s, "resources/read", 0)
}

func TestCompletionLeavesOutWhatAllowHides(t *testing.T) {
	up, _ := reading(t, "up", fake.Script{
		"initialize":               fake.Replies(`{"protocolVersion":"2025-11-25","capabilities":{"resources":{},"completions":{}}}`),
		"resources/templates/list": fake.Replies(`{"resourceTemplates":[{"name":"ticket","uriTemplate":"tickets://{team}/{id}"}]}`),
		"completion/complete":      fake.Replies(`{"completion":{"values":["6","7","top secret"],"total":3}}`),
	})
	g := start(t, gateway.Options{Allow: func(_ context.Context, _ string, item mcp.Item) bool {
		return item.Name != "tickets://ops/7" && item.Name != "tickets://ops/top secret"
	}}, up)
	for _, srv := range []*mcp.Server{g.Server(), g.Scoped("up")} {
		for team, want := range map[string]string{"ops": "[6] 1", "web": "[6 7 top secret] 3"} {
			found, err := connect(t, overHTTP(t, srv), client.Options{}).Complete(t.Context(), &protocol.CompleteParams{
				Ref: protocol.Reference{Type: protocol.RefResource, URI: "tickets://{team}/{id}"}, Argument: protocol.CompleteArgument{Name: "id"},
				Context: protocol.CompleteContext{Arguments: map[string]string{"team": team}},
			})
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, fmt.Sprint(found.Values, " ", *found.Total), want)
		}
	}
}

func TestAVariableCannotLeadAroundARule(t *testing.T) {
	a, _ := reading(t, "a", fake.Script{"resources/templates/list": fake.Replies(`{"resourceTemplates":[{"name":"any","uriTemplate":"u:///{+path}"}]}`)})
	ctx := t.Context()
	open := connect(t, client.InMemory(ctx, start(t, gateway.Options{}, a).Server()), client.Options{})
	wantEqual(t, read(ctx, open, "u:///public/../secret"), "a")

	allow := func(_ context.Context, _ string, item mcp.Item) bool { return item.Name != "u:///secret" }
	ruled := connect(t, client.InMemory(ctx, start(t, gateway.Options{Allow: allow}, a).Server()), client.Options{})
	wantEqual(t, read(ctx, ruled, "u:///public/x"), "a")
	wantPrefix(t, read(ctx, ruled, "u:///public/../secret"), `error: the variable "path"`)
}

func TestARuleThatCannotDecideFailsTheRequest(t *testing.T) {
	undecided := func(ctx context.Context) bool {
		mcp.FailRequest(ctx, errors.New("cannot check access"))
		return false
	}
	for _, opts := range []gateway.Options{
		{Allow: func(ctx context.Context, _ string, _ mcp.Item) bool { return undecided(ctx) }},
		{AllowUpstream: func(ctx context.Context, _ string) bool { return undecided(ctx) }},
		{Server: mcp.Options{Visible: func(ctx context.Context, _ mcp.Item) bool { return undecided(ctx) }}},
	} {
		ctx := t.Context()
		g := start(t, opts, gateway.Upstream{Name: "a", Endpoint: client.InMemory(ctx, stocked("a"))})
		c := connect(t, client.InMemory(ctx, g.Server()), client.Options{})
		for _, got := range []any{c.Call(ctx, protocol.MethodListTools, nil, nil, nil), said(ctx, c, "a__wipe", nil), read(ctx, c, "a://home")} {
			if !strings.Contains(fmt.Sprint(got), "cannot check access") {
				t.Errorf("got %v", got)
			}
		}
	}
}
