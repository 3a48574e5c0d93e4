package wiretest

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

var revisions = []string{v20241105, v20250326, v20250618, v20251125, v20260728}

// scenarios each get a new server, and a client that has shaken hands if it is legacy.
var scenarios = map[string]func(*client){
	"lifecycle":     lifecycle,
	"tool list":     toolList,
	"content":       content,
	"structured":    structured,
	"resources":     resources,
	"prompts":       prompts,
	"completion":    completion,
	"progress":      progressAndLogs,
	"cancellation":  cancellation,
	"errors":        failures,
	"malformed":     malformed,
	"batches":       batches,
	"subscriptions": subscriptions,
	"questions":     questions,
	"tasks":         tasks,
}

func TestWire(t *testing.T) {
	spec := schemas{}
	for _, revision := range revisions {
		for _, transport := range slices.Sorted(maps.Keys(transports)) {
			for _, name := range slices.Sorted(maps.Keys(scenarios)) {
				t.Run(revision+"/"+transport+"/"+name, func(t *testing.T) {
					c := dial(t, newServer(t), revision, transport)
					if !c.modern() {
						c.initialize(revision).want("result.protocolVersion", `"`+revision+`"`)
						c.notify("notifications/initialized", "")
					}
					scenarios[name](c)
					spec.checkAll(t, c)
				})
			}
		}
	}
}

func lifecycle(c *client) {
	var hello message
	if c.modern() {
		hello = c.call("server/discover", "").want("result.supportedVersions", `["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"]`,
			"result.capabilities.extensions.$tasks", `{}`)
		for _, method := range []string{"ping", "initialize", "logging/setLevel", "resources/subscribe"} {
			c.call(method, "").wantError(-32601, 404)
		}
	} else {
		hello = c.initialize(c.revision).want("result.serverInfo.name", `"wire"`)
		c.call("ping", "").want("result", `{}`)
	}
	hello.want("result.instructions", `"Use it."`, "result.capabilities.resources", `{"listChanged":true,"subscribe":true}`)
	c.call("acme/echo", "").want("result.revision", `"`+c.revision+`"`)
}

func toolList(c *client) {
	list, tools := c.call("tools/list", "").want("result.nextCursor", "null"), map[any]message{}
	for _, tool := range list.at("result.tools").([]any) {
		m := message{c, list.delivery, tool}
		tools[m.at("name")] = m
	}
	list.want("result.ttlMs", since(c, v20260728, "0", "null"), "result.cacheScope", since(c, v20260728, `"private"`, "null"))
	tools["echo"].want("annotations", `{"readOnlyHint":false}`, "outputSchema.properties.x.type", `"integer"`)
	tools["open"].want("inputSchema.properties.any", since(c, v20260728, "true", "{}"))
	tools["array"].want(since(c, v20260728, "outputSchema.type", "outputSchema.properties.result.type"), `"array"`)
}

// wantEveryContent checks the blocks of everyContent, given the path of each.
func wantEveryContent(m message, path string) {
	at := func(i int) string { return fmt.Sprintf(path, i) }
	m.want(
		at(0), `{"type":"text","text":"a\n\u2028\ufffd","annotations":{"audience":["user"],"priority":0.5}}`,
		at(1), `{"type":"image","data":"aQ==","mimeType":"image/png"}`,
		at(2)+since(m.c, v20250326, ".data", ".resource.blob"), `"YQ=="`,
		at(3), `{"type":"resource","resource":{"uri":"test://text","text":"t"}}`,
	).wantText(at(4)+since(m.c, v20250618, ".uri", ".text"), "test://blob")
}

func content(c *client) {
	wantEveryContent(c.callTool("content"), "result.content.%d")
	c.callTool("open").want("result.content", `[]`)
}

func structured(c *client) {
	c.call("tools/call", `"name":"echo","arguments":{"x":9007199254740993}`).
		want("result.structuredContent", `{"x":9007199254740993}`, "result.content.0.text", `"{\"x\":9007199254740993}"`)
	for name, value := range map[string]string{"array": `[]`, "scalar": `false`} {
		c.callTool(name).want("result.structuredContent", since(c, v20260728, value, `{"result":`+value+`}`), "result.content.0.text", `"`+value+`"`)
	}
}

func resources(c *client) {
	first := c.call("resources/list", "").want("result.resources.0.uri", `"test://blob"`)
	c.call("resources/list", `"cursor":`+first.json("result.nextCursor")).want("result.resources.0.size", "3", "result.nextCursor", "null")
	c.call("resources/templates/list", "").want("result.resourceTemplates.0.uriTemplate", `"test://items/{id}"`)
	c.call("resources/read", `"uri":"test://items/é%2F"`).want("result.contents", `[{"uri":"test://items/é%2F","text":"of é/"}]`)
	c.call("resources/read", `"uri":"test://blob"`).
		want("result.contents.0.blob", `"Yg=="`, "result.ttlMs", since(c, v20260728, "5000", "null"), "result.cacheScope", since(c, v20260728, `"public"`, "null"))
	c.call("resources/read", `"uri":"test://none"`).wantError(since(c, v20260728, -32602, -32002), 200).want("error.data.uri", `"test://none"`)
}

func prompts(c *client) {
	c.call("prompts/list", "").want("result.prompts.0.arguments", `[{"name":"color","required":true}]`)
	wantEveryContent(c.call("prompts/get", `"name":"paint","arguments":{"color":"red"}`).want("result.messages.5.content.text", `"red"`), "result.messages.%d.content")
	c.call("prompts/get", `"name":"paint"`).wantError(-32602, 200)
}

func completion(c *client) {
	const prompt = `"ref":{"type":"ref/prompt","name":"paint"},"argument":{"name":"color","value":`
	c.call("completion/complete", prompt+`"b"}`).want("result.completion.values", `["blue"]`)
	c.call("completion/complete", prompt+`"z"}`).want("result.completion.values", `[]`)
	c.call("completion/complete", `"ref":{"type":"ref/resource","uri":"test://items/{id}"},"argument":{"name":"id","value":"a"}`).
		want("result.completion.values.99", `"a"`, "result.completion.values.100", "null", "result.completion.total", "101", "result.completion.hasMore", "true")
}

func failures(c *client) {
	c.callTool("fail").want("result.isError", "true", "result.content.0.text", `"it broke"`, "result.structuredContent", "null")
	c.call("tools/call", `"name":"echo","arguments":{"x":1,"tag":[]}`).want("result.isError", "true").wantText("result.content", "tags")
	c.callTool("refuse").wantError(7, 200)
	c.callTool("panic").wantError(-32603, 200).want("error.message", `"internal error"`)
	c.callTool("none").wantError(-32602, 200)
	c.call("resources/list", `"cursor":"?"`).wantError(-32602, 200)
	c.call("acme/none", "").wantError(-32601, since(c, v20260728, 404, 200))
	if c.modern() && c.transport == streamable {
		for _, header := range []string{"Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-X"} {
			body, id, h := c.request("tools/call", `"name":"echo","arguments":{"x":1}`)
			h.Del(header)
			c.write(body, h)
			c.next().want("id", id).wantError(-32020, 400).wantText("error.message", header)
		}
	}
}

func malformed(c *client) {
	c.call("acme/echo", "") // From this a connection learns a modern client's era.
	for body, code := range map[string]int{`{"jsonrpc":`: -32700, `{"jsonrpc":"2.0","id":{},"method":"ping"}`: -32600, `{"jsonrpc":"2.0","id":null,"method":"ping"}`: -32600, `[]`: -32600} {
		c.write(body, c.headers())
		m := c.next().wantError(code, 400).want("id", "null")
		if _, hasID := m.value.(map[string]any)["id"]; hasID != (c.revision < v20251125) {
			c.t.Errorf("the unreadable id is wrong for the revision: %s", m.data)
		}
	}
	c.write(`{"jsonrpc":"2.0","method":"ping","params":{"a":1,"a":2},"id":"x"}`, c.headers())
	c.next().wantError(-32600, 400).want("id", `"x"`)
}

func batches(c *client) {
	c.call("acme/echo", "")
	first, firstID, _ := c.request("tools/call", `"name":"scalar"`)
	second, secondID, _ := c.request("acme/none", "")
	const notification = `{"jsonrpc":"2.0","method":"acme/note"}`
	c.write("["+first+","+notification+","+second+"]", c.headers())
	if c.revision != v20250326 {
		c.next().wantError(-32600, 400).wantText("error.message", "batch")
		return
	}
	c.next().want("0.id", firstID, "0.result.content.0.text", `"false"`, "1.id", secondID, "1.error.code", "-32601", "2", "null")
	c.write("["+notification+"]", c.headers())
	c.call("ping", "")
}
