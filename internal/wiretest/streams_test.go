package wiretest

import (
	"github.com/tenon/tenon/mcp"
)

// The scenarios in which the server sends more than a reply.

func progressAndLogs(c *client) {
	if c.modern() {
		c.meta = `"io.modelcontextprotocol/logLevel":"warning",`
	} else {
		c.call("logging/setLevel", `"level":"warning"`).want("result", `{}`)
	}
	id := c.send("tools/call", `"name":"report"`)
	c.next().want("params", `{"progressToken":"p","progress":0.5,"total":2,"message":"half"}`)
	c.next().want("params.level", `"warning"`, "params.data", `{"msg":"loud","n":1}`)
	c.next().want("id", id, "result.content.0.text", `"done"`)
}

func cancellation(c *client) {
	id := c.send("tools/call", `"name":"wait"`)
	c.next().want("method", `"notifications/progress"`)
	if c.modern() && c.transport == streamable {
		c.hangUp()
	} else {
		c.notify("notifications/cancelled", `"requestId":`+id)
	}
	c.call("acme/echo", "")
	c.wantSilentShutdown()
}

// wantSilentShutdown waits for every call to end, and for all that was written.
func (c *client) wantSilentShutdown() {
	c.must(c.srv.Shutdown(c.t.Context()))
	c.running.Wait()
	if len(c.inbox) > 0 {
		c.t.Errorf("the server also sent %s", c.next().data)
	}
}

func subscriptions(c *client) {
	id := "null"
	if c.modern() {
		const lists = `"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true`
		id = c.send("subscriptions/listen", `"notifications":{`+lists+`,"resourceSubscriptions":["test://text","test://none"]}`)
		c.next().want("params.notifications", `{`+lists+`,"resourceSubscriptions":["test://text"]}`, "params._meta.$subscriptionId", id)
	} else {
		c.call("resources/subscribe", `"uri":"test://text"`).want("result", `{}`)
		c.openStream()
	}
	for kind, list := range map[mcp.Kind]string{mcp.KindTool: "tools", mcp.KindResource: "resources", mcp.KindPrompt: "prompts"} {
		c.srv.ListChanged(kind)
		c.next().want("method", `"notifications/`+list+`/list_changed"`, "params._meta.$subscriptionId", id)
	}
	c.srv.ResourceUpdated("test://blob")
	c.srv.ResourceUpdated("test://text")
	c.next().want("method", `"notifications/resources/updated"`, "params.uri", `"test://text"`, "params._meta.$subscriptionId", id)

	if c.modern() {
		c.must(c.srv.Shutdown(c.t.Context()))
		c.next().want("id", id, "result._meta.$subscriptionId", id)
		if c.transport != streamable {
			c.next().want("method", `"notifications/cancelled"`, "params.requestId", id)
		}
	} else {
		c.call("resources/unsubscribe", `"uri":"test://text"`).want("result", `{}`)
		c.srv.ResourceUpdated("test://text")
	}
	c.wantSilentShutdown()
}

const (
	accepted = `{"action":"accept","content":{"color":"red"}}`
	sampled  = `{"role":"assistant","model":"m","content":{"type":"text","text":"red"}}`
)

// converse calls a tool, answers its one question, and returns the result.
func (c *client) converse(tool, method, answer string) message {
	c.t.Helper()
	if c.modern() {
		round := c.callTool(tool).want("result.resultType", `"input_required"`, "result.inputRequests.q.method", `"`+method+`"`)
		state, _ := round.at("result.requestState").(string)
		return c.call("tools/call", `"name":"`+tool+`","requestState":"`+state+`","inputResponses":{"q":`+answer+`}`)
	}
	id := c.send("tools/call", `"name":"`+tool+`"`)
	question := c.next().want("method", `"`+method+`"`)
	c.write(`{"jsonrpc":"2.0","id":`+question.json("id")+`,"result":`+answer+`}`, c.headers())
	return c.next().want("id", id)
}

func questions(c *client) {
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
		if c.revision >= q.since {
			c.converse(q.tool, q.method, q.answer).want("result.isError", "null").wantText("result.content.0.text", "red")
		} else {
			c.callTool(q.tool).want("result.isError", "true").wantText("result.content.0.text", c.revision)
		}
	}
	if c.revision >= v20250618 {
		c.converse("form", elicit, `{"action":"decline"}`).want("result.isError", "true").wantText("result.content.0.text", "declined")
	}
	if c.modern() {
		c.capabilities = `{}`
		c.callTool("form").wantError(-32021, 400).want("error.data.requiredCapabilities", `{"elicitation":{"form":{}}}`)
	}
}

func tasks(c *client) {
	if c.revision >= v20250618 { // Without the extension, the call goes on.
		c.converse("job", "elicitation/create", accepted).want("result.content.0.text", `"red"`)
	}
	if !c.modern() {
		c.call("tasks/get", `"taskId":"a"`).wantError(-32601, 200)
		return
	}
	c.call("tasks/get", `"taskId":"a"`).wantError(-32021, 400)
	c.capabilities = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	c.call("tasks/get", `"taskId":"a"`).wantError(-32602, 200)

	task := c.callTool("job").want("result.resultType", `"task"`).json("result.taskId")
	c.awaitTask(task, "input_required").want("result.inputRequests.q.method", `"elicitation/create"`)
	c.call("tasks/update", `"taskId":`+task+`,"inputResponses":{"q":`+accepted+`}`).want("result.resultType", `"complete"`)
	c.awaitTask(task, "completed").want("result.result.content.0.text", `"red"`)

	c.awaitTask(c.callTool("failed-job").json("result.taskId"), "failed").want("result.error.code", "7")

	c.send("tools/call", `"name":"wait"`)
	c.next().want("method", `"notifications/progress"`)
	task = c.next().want("result.status", `"working"`).json("result.taskId")
	c.call("tasks/cancel", `"taskId":`+task).want("result.resultType", `"complete"`)
	c.awaitTask(task, "cancelled")

	id := c.send("subscriptions/listen", `"notifications":{"taskIds":[`+task+`]}`)
	c.next().want("params.notifications.taskIds.0", task)
	c.next().want("method", `"notifications/tasks"`, "params.status", `"cancelled"`, "params._meta.$subscriptionId", id)
}

// awaitTask polls until a task has stopped working.
func (c *client) awaitTask(task, status string) message {
	c.t.Helper()
	for {
		if m := c.call("tasks/get", `"taskId":`+task); m.at("result.status") != "working" {
			return m.want("result.status", `"`+status+`"`)
		}
	}
}
