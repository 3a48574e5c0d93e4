package client_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

// A directTransport calls a handler with no socket, so that time can be faked.
type directTransport struct{ http.Handler }

func (d directTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, req)
	return w.Result(), req.Context().Err()
}

func TestAUsersAnswerDoesNotCountAgainstCallTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(mcp.Options{})
		t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
		addTool(srv, "ask", func(ctx context.Context) (string, error) {
			form, err := mcp.Elicit[struct{ Name string }](ctx, "name", "Who?")
			return form.Name, err
		})
		web := &http.Client{Transport: directTransport{transport.NewHTTPHandler(srv, nil)}}
		c := connect(t, client.HTTP{URL: "http://localhost/", Client: web, Rules: client.Rules{CallTimeout: time.Second}}, client.Options{
			Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}},
			Answer: func(context.Context, protocol.InputRequest) (any, error) {
				time.Sleep(time.Minute)
				return protocol.ElicitResult{Action: protocol.ActionAccept, Content: []byte(`{"Name":"Ada"}`)}, nil
			},
		})
		if result, err := c.CallTool(t.Context(), "ask", nil, nil); err != nil || result.Content[0].Text != "Ada" {
			t.Errorf("got %+v, %v", result, err)
		}
	})
}
