package clientside_test

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
)

func TestTheTypeScriptClientGetsALateListThroughNginx(t *testing.T) {
	released, release := context.WithCancel(t.Context())
	defer release()
	srv := official()
	srv.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "tools/list" {
				<-released.Done()
			}
			return next(ctx, method, req)
		}
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return srv }, nil))
	mux.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { release() })
	up := httptest.NewServer(mux)
	t.Cleanup(up.Close)

	g, err := gateway.New("gateway", "1", []gateway.Upstream{{Name: "up", Endpoint: client.HTTP{URL: up.URL + "/mcp"}}},
		&gateway.Options{Server: mcp.Options{Logger: slog.New(slog.DiscardHandler)}, ListTimeout: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Shutdown(t.Context()) })
	front := harness.StartNginx(t, strings.TrimPrefix(signedIn(t, g.Server()).URL, "http://"))

	const want = "0 up__add up__sum 5"
	if got := strings.TrimSpace(string(harness.RunNode(t, "late.mjs", front.URL(), up.URL+"/release"))); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
