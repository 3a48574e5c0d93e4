package main

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/protocol"
)

const maxKeys = 2*pageSize + 1

func testServer() *mcp.Server { return newServer(maxKeys) }

func set(c *mcptest.Client, key, value string) {
	c.Tool("set", map[string]string{"key": key, "value": value}).OK()
}

func TestTools(t *testing.T) {
	c := mcptest.Connect(t, testServer(), nil)
	c.WantTools("testdata/tools.json")
	c.WantPortable()
}

func TestSetGetList(t *testing.T) {
	mcptest.Run(t, testServer, func(t *testing.T, c *mcptest.Client) {
		c.Tool("list", nil).Want(`{"keys":[],"more":false}`)
		set(c, "b", "old")
		set(c, "b", "new")
		set(c, "a", "")
		c.Tool("get", `{"key":"b"}`).Want("new")
		c.Tool("get", `{"key":"a"}`).Want("")
		c.Tool("get", `{"key":"c"}`).WantError(`"c"`, "not found")
		c.Tool("get", `{"Key":"b"}`).WantError("Key")
		c.Tool("set", `{"key":"","value":"x"}`).WantError("key")
		c.Tool("list", nil).Want(`{"keys":["a","b"],"more":false}`)
		c.Tool("list", `{"prefix":"b"}`).Want(`{"keys":["b"],"more":false}`)
	})
}

func TestDeleteAsksFirst(t *testing.T) {
	const key = `{"key":"k"}`
	mcptest.Run(t, testServer, func(t *testing.T, c *mcptest.Client) {
		set(c, "k", "v")
		for _, refusal := range []struct {
			reason string
			answer mcptest.Answer
		}{
			{"declined", mcptest.No()},
			{"declined", mcptest.Decline()},
			{"dismissed", mcptest.Reply(protocol.ElicitResult{Action: protocol.ActionCancel})},
			{"invalid", mcptest.Accept(`{"confirm":"perhaps"}`)},
		} {
			if refused := c.Tool("delete", key, refusal.answer); c.Server().Version.Has(protocol.FormElicitation) {
				refused.WantError("nothing was deleted", refusal.reason)
			} else {
				refused.WantError("Not done", "Ask the user")
			}
			c.Tool("get", key).Want("v")
		}

		c.Tool("delete", key, mcptest.Yes().To(`Delete "k"?`)).Want(`Deleted "k".`)
		c.Tool("get", key).WantError("not found")
		c.Tool("delete", key).WantError("not found")
	})
}

func TestDeleteByAClientWithNoForms(t *testing.T) {
	for _, v := range protocol.Versions() {
		c := mcptest.Connect(t, testServer(), &mcptest.Options{Version: v, Capabilities: &protocol.ClientCapabilities{}})
		set(c, "k", "v")
		c.Tool("delete", `{"key":"k"}`, mcptest.No()).WantError("Not done", "Ask the user")
		c.Tool("get", `{"key":"k"}`).Want("v")
		c.Tool("delete", `{"key":"k"}`, mcptest.Yes()).Want(`Deleted "k".`)
	}
}

func TestDeleteAsksAgainIfTheValueChanges(t *testing.T) {
	for _, v := range []protocol.Version{protocol.V20251125, protocol.V20260728} {
		srv := testServer()
		other := mcptest.Connect(t, srv, nil)
		set(other, "k", "old")
		c, err := client.Connect(t.Context(), client.InMemory(t.Context(), srv), &client.Options{
			Version: v, Capabilities: protocol.ClientCapabilities{Elicitation: protocol.Fields{}}, MaxRounds: 2,
			Answer: func(ctx context.Context, q protocol.InputRequest) (any, error) {
				if !strings.Contains(string(q.Params), "old") {
					return protocol.ElicitResult{Action: protocol.ActionDecline}, nil
				}
				_, err := other.CallTool(ctx, "set", json.RawMessage(`{"key":"k","value":"new"}`), nil)
				return protocol.ElicitResult{Action: protocol.ActionAccept, Content: json.RawMessage(`{"confirm":true}`)}, err
			},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		result, err := c.CallTool(t.Context(), "delete", json.RawMessage(`{"key":"k"}`), nil)
		if err != nil || !strings.Contains(result.Content[0].Text, "declined") {
			t.Errorf("%s: got %v, %v", v, result, err)
		}
		other.Tool("get", `{"key":"k"}`).Want("new")
	}
}

func TestResource(t *testing.T) {
	mcptest.Run(t, testServer, func(t *testing.T, c *mcptest.Client) {
		for key, uri := range map[string]string{"plain": "kv://plain", "a/b c+é:%": "kv://a%2Fb%20c%2B%C3%A9%3A%25"} {
			c.Resource(uri).WantError("not found")
			next := c.Watch(uri)
			set(c, key, "v")
			if got := next(); got.URI != uri {
				t.Errorf("got an update of %q, want %q", got.URI, uri)
			}
			c.Resource(uri).Want("v")
			c.Tool("delete", map[string]string{"key": key}, mcptest.Yes()).OK()
			next()
			c.Resource(uri).WantError("not found")
		}
	})
}

func TestPromptAndCompletion(t *testing.T) {
	mcptest.Run(t, testServer, func(t *testing.T, c *mcptest.Client) {
		for _, key := range []string{"ab", "aa", "b"} {
			set(c, key, "value of "+key)
		}
		c.Prompt("explain", map[string]string{"key": "b"}).Want("Explain what this stored value means.\nvalue of b")
		c.Prompt("explain", map[string]string{"key": "c"}).WantError(`"c"`, "not found")
		for _, ref := range []protocol.Reference{{Type: protocol.RefResource, URI: "kv://{key}"}, {Type: protocol.RefPrompt, Name: "explain"}} {
			got, err := c.Complete(t.Context(), &protocol.CompleteParams{Ref: ref, Argument: protocol.CompleteArgument{Name: "key", Value: "a"}})
			if err != nil || !slices.Equal(got.Values, []string{"aa", "ab"}) {
				t.Errorf("completing %v: got %v, %v", ref, got, err)
			}
		}
	})
}

func TestFullStore(t *testing.T) {
	c := mcptest.Connect(t, testServer(), nil)
	for i := range maxKeys {
		set(c, fmt.Sprint(i), "")
	}
	c.Tool("set", `{"key":"one more","value":""}`).WantError("full")
	set(c, "0", "replaced")

	seen := 0
	for p := (page{Keys: []string{""}, More: true}); p.More; seen += len(p.Keys) {
		c.Tool("list", map[string]string{"after": p.Keys[len(p.Keys)-1]}).Decode(&p)
	}
	if seen != maxKeys {
		t.Errorf("the pages held %d keys, want %d", seen, maxKeys)
	}
}
