package wiretest

import (
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
)

// The scenarios in which the server sends more than a reply.

func progressAndLogs(c *trial) {
	if c.Client.Modern() {
		c.Client.Meta += `,"io.modelcontextprotocol/logLevel":"warning"`
	} else {
		c.Do("logging/setLevel", `"level":"warning"`).WantFields("result", `{}`)
	}
	id := c.Start("tools/call", `"name":"report"`)
	c.WantNext("params", `{"progressToken":"p","progress":0.5,"total":2,"message":"half"}`)
	c.WantNext("params.level", `"warning"`, "params.data", `{"msg":"loud","n":1}`)
	c.WantNext("id", id, "result.content.0.text", `"done"`)
}

func cancellation(c *trial) {
	id := c.Start("tools/call", `"name":"wait"`)
	c.WantNext("method", `"notifications/progress"`)
	if c.Client.Modern() && c.Transport == wire.Streamable {
		c.HangUp()
	} else {
		c.Notify("notifications/cancelled", `"requestId":%s`, id)
	}
	c.Do("acme/echo", "")
	c.wantSilentShutdown()
}

// wantSilentShutdown waits for every call to end, and for all that was written.
func (c *trial) wantSilentShutdown() {
	c.shutdown()
	c.WantEnd()
}

func subscriptions(c *trial) {
	id := "null"
	if c.Client.Modern() {
		const lists = `"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true`
		id = c.Start("subscriptions/listen", `"notifications":{%s,"resourceSubscriptions":["test://text","test://none"]}`, lists)
		c.WantNext("params.notifications", `{`+lists+`,"resourceSubscriptions":["test://text"]}`, "params._meta.$subscriptionId", id)
	} else {
		c.Do("resources/subscribe", `"uri":"test://text"`).WantFields("result", `{}`)
		c.OpenStream()
	}
	for kind, list := range map[mcp.Kind]string{mcp.KindTool: "tools", mcp.KindResource: "resources", mcp.KindPrompt: "prompts"} {
		c.srv.ListChanged(kind)
		c.WantNext("method", `"notifications/`+list+`/list_changed"`, "params._meta.$subscriptionId", id)
	}
	c.srv.ResourceUpdated("test://blob")
	c.srv.ResourceUpdated("test://text")
	c.WantNext("method", `"notifications/resources/updated"`, "params.uri", `"test://text"`, "params._meta.$subscriptionId", id)

	if c.Client.Modern() {
		c.shutdown()
		c.WantNext("id", id, "result._meta.$subscriptionId", id)
		if c.Transport != wire.Streamable {
			c.WantNext("method", `"notifications/cancelled"`, "params.requestId", id)
		}
	} else {
		c.Do("resources/unsubscribe", `"uri":"test://text"`).WantFields("result", `{}`)
		c.srv.ResourceUpdated("test://text")
	}
	c.wantSilentShutdown()
}

const (
	accepted = `{"action":"accept","content":{"color":"red"}}`
	sampled  = `{"role":"assistant","model":"m","content":{"type":"text","text":"red"}}`
)

// converse calls a tool, answers its one question, and returns the result.
func (c *trial) converse(tool, method, answer string) wire.Message {
	c.t.Helper()
	if c.Client.Modern() {
		round := c.callTool(tool).WantFields("result.resultType", `"input_required"`, "result.inputRequests.q.method", `"`+method+`"`)
		state, _ := round.Value("result.requestState").(string)
		return c.Do("tools/call", `"name":"%s","requestState":"%s","inputResponses":{"q":%s}`, tool, state, answer)
	}
	id := c.Start("tools/call", `"name":"%s"`, tool)
	question := c.WantNext("method", `"`+method+`"`)
	c.Answer(question, `"result":`+answer)
	return c.WantNext("id", id)
}

func questions(c *trial) {
	const elicit, sample = "elicitation/create", "sampling/createMessage"
	for _, q := range []struct{ tool, since, method, answer string }{
		{"roots", v20241105, "roots/list", `{"roots":[{"uri":"file:///a","name":"red"}]}`},
		{"sample", v20241105, sample, sampled},
		{"form", v20250618, elicit, accepted},
		{"titled", v20250618, elicit, accepted},
		{"several", v20251125, elicit, `{"action":"accept","content":{"color":["red"]}}`},
		{"url", v20251125, elicit, `{"action":"accept"}`},
		{"sample-tools", v20251125, sample, sampled},
	} {
		if c.revision() >= q.since {
			c.converse(q.tool, q.method, q.answer).WantFields("result.isError", "null").WantFields("result.content.0.text", "~red")
		} else {
			c.callTool(q.tool).WantFields("result.isError", "true").WantFields("result.content.0.text", "~"+c.revision())
		}
	}
	if c.revision() >= v20250618 {
		c.converse("form", elicit, `{"action":"decline"}`).WantFields("result.isError", "true").WantFields("result.content.0.text", "~declined")
	}
	if c.Client.Modern() {
		c.Client.Capabilities = `{}`
		c.callTool("form").WantError(400, -32021).WantFields("error.data.requiredCapabilities", `{"elicitation":{"form":{}}}`)
	}
}

func tasks(c *trial) {
	if c.revision() >= v20250618 { // Without the extension, the call goes on.
		c.converse("job", "elicitation/create", accepted).WantFields("result.content.0.text", `"red"`)
	}
	if !c.Client.Modern() {
		c.Do("tasks/get", `"taskId":"a"`).WantError(200, -32601)
		return
	}
	c.Do("tasks/get", `"taskId":"a"`).WantError(400, -32021)
	c.Client.Capabilities = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	c.Do("tasks/get", `"taskId":"a"`).WantError(200, -32602)

	task := c.callTool("job").WantFields("result.resultType", `"task"`).JSON("result.taskId")
	c.awaitTask(task, "input_required").WantFields("result.inputRequests.q.method", `"elicitation/create"`)
	c.Do("tasks/update", `"taskId":%s,"inputResponses":{"q":%s}`, task, accepted).WantFields("result.resultType", `"complete"`)
	c.awaitTask(task, "completed").WantFields("result.result.content.0.text", `"red"`)

	c.awaitTask(c.callTool("failed-job").JSON("result.taskId"), "failed").WantFields("result.error.code", "7")

	c.Start("tools/call", `"name":"wait"`)
	c.WantNext("method", `"notifications/progress"`)
	task = c.WantNext("result.status", `"working"`).JSON("result.taskId")
	c.Do("tasks/cancel", `"taskId":%s`, task).WantFields("result.resultType", `"complete"`)
	c.awaitTask(task, "cancelled")

	id := c.Start("subscriptions/listen", `"notifications":{"taskIds":[%s]}`, task)
	c.WantNext("params.notifications.taskIds.0", task)
	c.WantNext("method", `"notifications/tasks"`, "params.status", `"cancelled"`, "params._meta.$subscriptionId", id)
}

// awaitTask polls until a task has stopped working.
func (c *trial) awaitTask(task, status string) wire.Message {
	c.t.Helper()
	for {
		if m := c.Do("tasks/get", `"taskId":%s`, task); m.Value("result.status") != "working" {
			return m.WantFields("result.status", `"`+status+`"`)
		}
	}
}
