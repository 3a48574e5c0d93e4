package gateway_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
)

// replica returns a caller of a new gateway with pages of three, and a fixed key.
func replica(t *testing.T, upstreams ...gateway.Upstream) *client.Client {
	opts := pageSize(3)
	opts.Server.Keys = [][]byte{[]byte(strings.Repeat("k", 32))}
	return callerOf(t, start(t, opts, upstreams...).Server(), "ada")
}

func TestACursorKeepsItsPlaceInAListThatChanges(t *testing.T) {
	var letters atomic.Value
	s := fake.Start(t, modern, fake.Script{"resources/list": func(r *fake.Request) {
		var entries []string
		for _, name := range letters.Load().(string) {
			entries = append(entries, fmt.Sprintf(`{"uri":"x://%c","name":"%[1]c"}`, name))
		}
		r.Reply(`{"resources":[` + strings.Join(entries, ",") + `]}`)
	}})
	up := gateway.Upstream{Name: "up", Endpoint: client.HTTP{URL: s.URL}}
	for _, changed := range []string{"abcdef", "xyabcdef", "cdef", "def", "abdefc"} {
		letters.Store("abcdef")
		c := replica(t, up)
		_, cursor := pageAt(t, c, "")
		letters.Store(changed)
		second, _ := pageAt(t, c, cursor)
		wantEqual(t, changed+": "+second, changed+": d e f")
	}
}

// paged returns an upstream that lists two resources, or one tool, at a time.
func paged(t *testing.T, before func(ctx context.Context, req *mcp.Request) error) gateway.Upstream {
	srv := mcp.NewServer("up", "1", &mcp.Options{Limits: mcp.Limits{PageSize: 2, ToolPageSize: 1}})
	for i := range 6 {
		addTool(srv, fmt.Sprint("t", i), func(context.Context) (string, error) { return "ran", nil })
		srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: fmt.Sprint("x://", i), Name: fmt.Sprint("r", i)},
			func(context.Context, string, map[string]string) (string, error) { return "", nil }))
	}
	srv.Use(func(next mcp.Handler) mcp.Handler {
		return func(ctx context.Context, req *mcp.Request) (protocol.Result, error) {
			if strings.Contains(string(req.Params), `"cursor"`) {
				if err := before(ctx, req); err != nil {
					return nil, err
				}
			}
			return next(ctx, req)
		}
	})
	return gateway.Upstream{Name: "up", Endpoint: client.InMemory(t.Context(), srv)}
}

func TestACursorOfRelease40d73a0Opens(t *testing.T) {
	const cursor = "eyJzb3VyY2UiOjEsImF0IjoiMS5BY3RlMm1mb3IybHpxQzhWbS1acnlFalRYQXdaNFQtQUxkaTVtQVZBdXVxQXFBbDF5U3Zoc3hDMzA3YWlnM2c5ODctQ3hJSG9KblJYWFNneHJLcjN6ZmZzUGVfUF9qeGNPSHEzWU5QNXZvQ0hnbTZsNTlMSm5EeHVVeTNZVm9ieVNrdlA4dWZrRHZVelVrYkItWDlTYTduRUZtZ2tJdVpldDhhLTdQNVN1V3VCbV90VWd1SGdURDlmSUI2UWJ4M1F4bVpla2cifQ"
	synctest.Test(t, func(t *testing.T) { // It was sealed at the start of a bubble.
		second, _ := pageAt(t, replica(t, paged(t, func(context.Context, *mcp.Request) error { return nil })), cursor)
		wantEqual(t, second, "r3 r4 r5")
	})
}

func TestALaterPageThatFailsCostsOnlyItsOwnTools(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			var mended atomic.Bool
			c := replica(t, paged(t, func(ctx context.Context, _ *mcp.Request) error {
				switch {
				case mended.Load():
					return nil
				case hangs:
					return hang(ctx, 0)
				}
				return jsonrpc.Errorf(jsonrpc.CodeInternalError, "broken")
			}))
			heard := hearing(t, c, toolChanges)
			wantEqual(t, toolNames(t, c, nil), "up__t0")
			wantEqual(t, said(t.Context(), c, "up__t0", nil), "ran")
			time.Sleep(10 * time.Minute)
			wantEqual(t, heard(), "")
			mended.Store(true)
			time.Sleep(time.Minute)
			wantEqual(t, heard(), "tools/list_changed")
			wantEqual(t, toolNames(t, c, nil), "up__t0 up__t1 up__t2 up__t3 up__t4 up__t5")
		})
	}
}

func TestCursorsThatGoRoundEndASearch(t *testing.T) {
	c, _ := scripted(t, modern, modern, fake.Script{"tools/list": func(r *fake.Request) {
		r.Reply(fmt.Sprintf(`{"tools":[{"name":"t"}],"nextCursor":"%t"}`, string(r.Param("cursor")) != `"true"`))
	}})
	wantPrefix(t, said(t.Context(), c, "up__other", nil), "error: unknown tool")
	wantEqual(t, toolNames(t, c, nil), "up__t")
}
