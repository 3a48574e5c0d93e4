package wire

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// Revisions are compared by date, so that tests do not rest on the revision table.
const (
	firstWithVersionHeader = protocol.V20250618
	firstModern            = protocol.V20260728
)

// Capabilities are those that a new Client declares.
const Capabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`

// A Client writes the messages and headers of one revision. A test may change its
// fields between requests.
type Client struct {
	*Site
	Version      protocol.Version
	Capabilities string      // As JSON.
	Info         string      // The clientInfo, as JSON. If empty, modern requests have none.
	Meta         string      // More members for the _meta of each request.
	Caller       *mcp.Caller // It needs a Site from Serve.
	Session      string
	Endpoint     string // The query, with its "?", that an HTTP+SSE stream says to post to.

	headers []string
	lastID  *atomic.Int32 // Copies share it.
}

// NewClient returns a client that has sent nothing. The site may be nil until At gives one.
func NewClient(s *Site, v protocol.Version) *Client {
	return &Client{Site: s, Version: v, Capabilities: Capabilities, Info: `{"name":"peer","version":"2"}`, lastID: new(atomic.Int32)}
}

// Join returns a new client, which has a session if its revision is legacy.
func (s *Site) Join(v protocol.Version, caller *mcp.Caller) *Client {
	s.T.Helper()
	c := NewClient(s, v).As(caller)
	if !c.Modern() {
		c.OpenSession()
	}
	return c
}

// Modern reports whether the revision has no handshake.
func (c *Client) Modern() bool { return c.Version >= firstModern }

// LastID returns the id of the last request.
func (c *Client) LastID() int { return int(c.lastID.Load()) }

// With returns a copy that sends other headers.
func (c *Client) With(headers ...string) *Client {
	other := *c
	other.headers = slices.Concat(c.headers, headers)
	return &other
}

// As returns a copy that has another caller's token, and the same session.
func (c *Client) As(caller *mcp.Caller) *Client {
	other := *c
	other.Caller = caller
	return &other
}

// At returns a copy that talks to another site, with the same session.
func (c *Client) At(s *Site) *Client {
	other := *c
	other.Site = s
	return &other
}

// Request returns the body of the next request, and the headers that mirror it.
// A "_meta" among the params is merged with the client's own.
func (c *Client) Request(method, params string, args ...any) (body string, headers []string) {
	members, meta := fmt.Sprintf(params, args...), c.Meta
	if c.Modern() {
		meta = joinMembers(meta, fmt.Sprintf(`%q:%q,%q:%s`, protocol.MetaProtocolVersion, c.Version, protocol.MetaClientCapabilities, c.Capabilities))
		if c.Info != "" {
			meta += fmt.Sprintf(`,%q:%s`, protocol.MetaClientInfo, c.Info)
		}
		var target struct{ Name, URI, TaskID string }
		_ = json.Unmarshal([]byte("{"+members+"}"), &target) // Tests also send malformed params.
		headers = []string{"Mcp-Method", method, "Mcp-Name", protocol.EncodeHeader(target.Name + target.URI + target.TaskID)}
	}
	switch {
	case meta == "":
	case strings.Contains(members, `"_meta":{`):
		members = strings.Replace(members, `"_meta":{`, `"_meta":{`+meta+",", 1)
	default:
		members = joinMembers(members, `"_meta":{`+meta+"}")
	}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, c.lastID.Add(1), method, members), headers
}

func joinMembers(first, second string) string { return strings.TrimPrefix(first+","+second, ",") }

// HTTPRequest returns a request with the client's headers, and then those given.
// Those of With come last.
func (c *Client) HTTPRequest(ctx context.Context, method, body string, headers ...string) *http.Request {
	own := []string{"Mcp-Session-Id", c.Session}
	if c.Modern() || c.Session != "" && c.Version >= firstWithVersionHeader {
		own = append(own, "Mcp-Protocol-Version", string(c.Version))
	}
	if c.Caller != nil {
		token := fmt.Sprintf("Bearer secret-%p", c.Caller)
		c.auth.callers.Store(token, c.Caller)
		own = append(own, "Authorization", token)
	}
	req := c.NewRequest(ctx, method, strings.NewReader(body), slices.Concat(own, headers, c.headers)...)
	if c.Endpoint != "" {
		req.URL.RawQuery = strings.TrimPrefix(c.Endpoint, "?")
	}
	return req
}

// Send starts an HTTP request. In a bubble, it returns once the server has done
// all that it can with no time passing.
func (c *Client) Send(method, body string, headers ...string) *Exchange {
	return c.start(c.HTTPRequest(c.T.Context(), method, body, headers...))
}

// Start is Send of a JSON-RPC request.
func (c *Client) Start(method, params string, args ...any) *Exchange {
	body, headers := c.Request(method, params, args...)
	id := c.LastID()
	e := c.Send(http.MethodPost, body, headers...)
	e.ID = id
	return e
}

// Do sends a request whose reply must come with no time passing.
func (c *Client) Do(method, params string, args ...any) *Reply {
	c.T.Helper()
	return c.Start(method, params, args...).Reply()
}

// Notify is Send of a notification.
func (c *Client) Notify(method, params string, args ...any) *Exchange {
	return c.Send(http.MethodPost, notification(method, params, args...))
}

func notification(method, params string, args ...any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":{%s}}`, method, fmt.Sprintf(params, args...))
}

// Answer is Send of a response to the server's request. The member is its "result" or "error".
func (c *Client) Answer(request Message, member string) *Exchange {
	return c.Send(http.MethodPost, response(request, member))
}

func response(request Message, member string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, request.JSON("id"), member)
}
