package wire

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tenon/tenon/protocol"
)

// InitializeParams returns the params of a handshake that asks for a revision.
func (c *Client) InitializeParams(v protocol.Version) string {
	return fmt.Sprintf(`"protocolVersion":%q,"capabilities":%s,"clientInfo":%s`, v, c.Capabilities, c.Info)
}

// Initialize starts the handshake.
func (c *Client) Initialize() *Exchange {
	return c.Start("initialize", "%s", c.InitializeParams(c.Version))
}

// OpenSession waits for the handshake of Streamable HTTP, and sets Session.
func (c *Client) OpenSession() {
	c.T.Helper()
	e := c.Initialize().WantStatus(http.StatusOK)
	e.WantNext("error", "")
	c.Session = e.Header().Get("Mcp-Session-Id")
}

// OpenSSE opens the stream of an HTTP+SSE connection, and sets Endpoint.
func (c *Client) OpenSSE() *Exchange {
	c.T.Helper()
	stream := c.Send(http.MethodGet, "").WantStatus(http.StatusOK)
	c.setEndpoint(stream.Next())
	return stream
}

func (c *Client) setEndpoint(first Message) {
	c.T.Helper()
	_, query, _ := strings.Cut(first.Data, "?")
	if !first.isEndpoint {
		c.T.Fatalf("the first event is %s, want the endpoint", first)
	}
	c.Endpoint = "?" + query
}

// Call is Do of a tool, with arguments as JSON.
func (c *Client) Call(tool, args string) *Reply {
	c.T.Helper()
	return c.Do("tools/call", `"name":%q,"arguments":%s`, tool, args)
}

// StartCall is Start of a tool, with no arguments.
func (c *Client) StartCall(tool string) *Exchange { return c.Start("tools/call", `"name":%q`, tool) }

// Read is Do of resources/read.
func (c *Client) Read(uri string) *Reply {
	c.T.Helper()
	return c.Do("resources/read", `"uri":%q`, uri)
}

// Cancel sends the notification that cancels a request.
func (c *Client) Cancel(id int) *Exchange {
	return c.Notify("notifications/cancelled", `"requestId":%d`, id)
}

// Resume asks for the events of a legacy stream that came after one.
func (c *Client) Resume(lastEventID string) *Exchange {
	return c.Send(http.MethodGet, "", "Last-Event-ID", lastEventID)
}

// Listen opens a modern stream with a filter, as JSON, and takes its acknowledgement.
func (c *Client) Listen(filter string) *Exchange {
	c.T.Helper()
	stream := c.Start("subscriptions/listen", `"notifications":%s`, filter)
	stream.WantNext("method", "notifications/subscriptions/acknowledged")
	return stream
}

// Follow opens a stream of every list's changes and of the resources' updates, in either era.
func (c *Client) Follow(uris ...string) *Exchange {
	c.T.Helper()
	if !c.Modern() {
		for _, uri := range uris {
			c.Do("resources/subscribe", `"uri":%q`, uri).Want(200, 0)
		}
		return c.Send(http.MethodGet, "")
	}
	list, _ := json.Marshal(append([]string{}, uris...))
	stream := c.Start("subscriptions/listen",
		`"notifications":{"toolsListChanged":true,"resourcesListChanged":true,"promptsListChanged":true,"resourceSubscriptions":%s}`, list)
	WantText(c.T, stream.ReadyText(), append([]string{"acknowledged"}, uris...)...)
	return stream
}

// StartTask calls a tool that must become a task, and returns the task's id.
func (c *Client) StartTask(tool string) string {
	c.T.Helper()
	return c.StartCall(tool).WantNext("result.resultType", "task", "result.status", "working").Get("result.taskId")
}

// Task starts the request "tasks/" + verb, with no answers.
func (c *Client) Task(verb, id string) *Exchange {
	c.settle()
	return c.Start("tasks/"+verb, `"taskId":%q,"inputResponses":{}`, id)
}

// AnswerTask starts tasks/update with one answer, as JSON.
func (c *Client) AnswerTask(id, key, answer string) *Exchange {
	c.settle()
	return c.Start("tasks/update", `"taskId":%q,"inputResponses":{%q:%s}`, id, key, answer)
}

// WantTask gets a task, and checks its status and the fields within it.
func (c *Client) WantTask(id, status string, fields ...string) Message {
	c.T.Helper()
	return c.Task("get", id).WantNext("result.resultType", "complete", "result.status", status).Part("result").WantFields(fields...)
}
