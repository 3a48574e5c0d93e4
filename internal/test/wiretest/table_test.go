package wiretest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
)

var revisions = []string{v20241105, v20250326, v20250618, v20251125, v20260728}

// scenarios each get a new server, and a client that has shaken hands if it is legacy.
var scenarios = map[string]func(*trial){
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
		for _, transport := range transports {
			for _, name := range slices.Sorted(maps.Keys(scenarios)) {
				t.Run(revision+"/"+string(transport)+"/"+name, func(t *testing.T) {
					c := dial(t, newServer(t), revision, transport)
					if !c.Client.Modern() {
						c.initialize(revision).WantFields("result.protocolVersion", `"`+revision+`"`)
						c.Notify("notifications/initialized", "")
					}
					scenarios[name](c)
					spec.checkAll(t, c)
				})
			}
		}
	}
}

func lifecycle(c *trial) {
	var hello wire.Message
	if c.Client.Modern() {
		hello = c.Do("server/discover", "").WantFields("result.supportedVersions", `["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"]`,
			"result.capabilities.extensions.$tasks", `{}`)
		for _, method := range []string{"ping", "initialize", "logging/setLevel", "resources/subscribe"} {
			c.Do(method, "").WantError(404, -32601)
		}
	} else {
		hello = c.initialize(c.revision()).WantFields("result.serverInfo.name", `"wire"`)
		c.Do("ping", "").WantFields("result", `{}`)
	}
	hello.WantFields("result.instructions", `"Use it."`, "result.capabilities.resources", `{"listChanged":true,"subscribe":true}`)
	c.Do("acme/echo", "").WantFields("result.revision", `"`+c.revision()+`"`)
}

func toolList(c *trial) {
	list, tools := c.Do("tools/list", "").WantFields("result.nextCursor", "null"), map[string]wire.Message{}
	for _, tool := range list.Items("result.tools") {
		tools[tool.Get("name")] = tool
	}
	list.WantFields("result.ttlMs", since(c, v20260728, "0", "null"), "result.cacheScope", since(c, v20260728, `"private"`, "null"))
	tools["echo"].WantFields("annotations", `{"readOnlyHint":false}`, "outputSchema.properties.x.type", `"integer"`)
	tools["open"].WantFields("inputSchema.properties.any", since(c, v20260728, "true", "{}"))
	tools["array"].WantFields(since(c, v20260728, "outputSchema.type", "outputSchema.properties.result.type"), `"array"`)
}

// wantEveryContent checks the blocks of everyContent, given the path of each.
func wantEveryContent(c *trial, m wire.Message, path string) {
	at := func(i int) string { return fmt.Sprintf(path, i) }
	m.WantFields(
		at(0), `{"type":"text","text":"a\n\u2028\ufffd","annotations":{"audience":["user"],"priority":0.5}}`,
		at(1), `{"type":"image","data":"aQ==","mimeType":"image/png"}`,
		at(2)+since(c, v20250326, ".data", ".resource.blob"), `"YQ=="`,
		at(3), `{"type":"resource","resource":{"uri":"test://text","text":"t"}}`,
	).WantFields(at(4)+since(c, v20250618, ".uri", ".text"), "~test://blob")
}

func content(c *trial) {
	wantEveryContent(c, c.callTool("content"), "result.content.%d")
	c.callTool("open").WantFields("result.content", `[]`)
}

func structured(c *trial) {
	c.echo("9007199254740993", "").
		WantFields("result.structuredContent", `{"x":9007199254740993}`, "result.content.0.text", `"{\"x\":9007199254740993}"`)
	for name, value := range map[string]string{"array": `[]`, "scalar": `false`} {
		c.callTool(name).WantFields("result.structuredContent", since(c, v20260728, value, `{"result":`+value+`}`), "result.content.0.text", `"`+value+`"`)
	}
}

func resources(c *trial) {
	first := c.Do("resources/list", "").WantFields("result.resources.0.uri", `"test://blob"`)
	c.Do("resources/list", `"cursor":%s`, first.JSON("result.nextCursor")).WantFields("result.resources.0.size", "3", "result.nextCursor", "null")
	c.Do("resources/templates/list", "").WantFields("result.resourceTemplates.0.uriTemplate", `"test://items/{id}"`)
	c.Do("resources/read", `"uri":"test://items/é%%2F"`).WantFields("result.contents", `[{"uri":"test://items/é%2F","text":"of é/"}]`)
	c.Do("resources/read", `"uri":"test://blob"`).
		WantFields("result.contents.0.blob", `"Yg=="`, "result.ttlMs", since(c, v20260728, "5000", "null"), "result.cacheScope", since(c, v20260728, `"public"`, "null"))
	c.Do("resources/read", `"uri":"test://none"`).WantError(200, since(c, v20260728, -32602, -32002)).WantFields("error.data.uri", `"test://none"`)
}

func prompts(c *trial) {
	c.Do("prompts/list", "").WantFields("result.prompts.0.arguments", `[{"name":"color","required":true}]`)
	wantEveryContent(c, c.Do("prompts/get", `"name":"paint","arguments":{"color":"red"}`).WantFields("result.messages.5.content.text", `"red"`), "result.messages.%d.content")
	c.Do("prompts/get", `"name":"paint"`).WantError(200, -32602)
}

func completion(c *trial) {
	const prompt = `"ref":{"type":"ref/prompt","name":"paint"},"argument":{"name":"color","value":`
	c.Do("completion/complete", `%s"b"}`, prompt).WantFields("result.completion.values", `["blue"]`)
	c.Do("completion/complete", `%s"z"}`, prompt).WantFields("result.completion.values", `[]`)
	c.Do("completion/complete", `"ref":{"type":"ref/resource","uri":"test://items/{id}"},"argument":{"name":"id","value":"a"}`).
		WantFields("result.completion.values.99", `"a"`, "result.completion.values.100", "null", "result.completion.total", "101", "result.completion.hasMore", "true")
}

func failures(c *trial) {
	c.callTool("fail").WantFields("result.isError", "true", "result.content.0.text", `"it broke"`, "result.structuredContent", "null")
	c.echo("1", `,"tag":[]`).WantFields("result.isError", "true").WantFields("result.content", "~tags")
	c.callTool("refuse").WantError(200, 7)
	c.callTool("panic").WantError(200, -32603).WantFields("error.message", `"internal error"`)
	c.callTool("none").WantError(200, -32602)
	c.Do("resources/list", `"cursor":"?"`).WantError(200, -32602)
	c.Do("acme/none", "").WantError(since(c, v20260728, 404, 200), -32601)
	if c.Client.Modern() && c.Transport == wire.Streamable {
		for _, header := range []string{"Mcp-Protocol-Version", "Mcp-Method", "Mcp-Name", "Mcp-Param-X"} {
			body, id, h := c.echoRequest("1", "")
			c.Write(body, append(h, header, "")...)
			c.WantNext("id", id).WantError(400, -32020).WantFields("error.message", "~"+header)
		}
	}
}

func malformed(c *trial) {
	c.Do("acme/echo", "") // From this a connection learns a modern client's era.
	for body, code := range map[string]int{`{"jsonrpc":`: -32700, `{"jsonrpc":"2.0","id":{},"method":"ping"}`: -32600, `{"jsonrpc":"2.0","id":null,"method":"ping"}`: -32600, `[]`: -32600} {
		c.Write(body)
		m := c.Next().WantError(400, code).WantFields("id", "null")
		if _, hasID := m.Value("").(map[string]any)["id"]; hasID != (c.revision() < v20251125) {
			c.t.Errorf("the unreadable id is wrong for the revision: %s", m)
		}
	}
	c.Write(`{"jsonrpc":"2.0","method":"ping","params":{"a":1,"a":2},"id":"x"}`)
	c.Next().WantError(400, -32600).WantFields("id", `"x"`)
}

func batches(c *trial) {
	c.Do("acme/echo", "")
	first, firstID, _ := c.Request("tools/call", `"name":"scalar"`)
	second, secondID, _ := c.Request("acme/none", "")
	const notification = `{"jsonrpc":"2.0","method":"acme/note"}`
	c.Write("[" + first + "," + notification + "," + second + "]")
	if c.revision() != v20250326 {
		c.Next().WantError(400, -32600).WantFields("error.message", "~batch")
		return
	}
	c.WantNext("0.id", firstID, "0.result.content.0.text", `"false"`, "1.id", secondID, "1.error.code", "-32601", "2", "null")
	c.Write("[" + notification + "]")
	c.Do("ping", "")
}
