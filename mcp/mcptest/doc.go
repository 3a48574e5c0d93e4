// Package mcptest tests a server as its clients see it: every call is encoded, sent
// over an in-memory connection and decoded, by package mcp/client.
//
// [Run] runs one test body once for each revision, each time with a new server:
//
//	func TestGreet(t *testing.T) {
//		mcptest.Run(t, newServer, func(t *testing.T, c *mcptest.Client) {
//			c.Tool("greet", `{"name":"Ada"}`).Want("Hello, Ada!")
//			c.Tool("greet", nil).WantError("name")
//		})
//	}
//
// Answers to a call's questions follow its arguments (see [Answer]), and its
// progress and log are in the [Result]. [Client.As] acts as a given caller, and
// [Client.Watch] reads notifications.
//
// [Connect] makes one client, for what needs no more:
//
//	func TestTools(t *testing.T) {
//		c := mcptest.Connect(t, newServer(), nil)
//		c.WantTools("testdata/tools.json")
//		c.WantPortable()
//	}
//
// [TestStore] is for those who implement an mcp.Store.
package mcptest
