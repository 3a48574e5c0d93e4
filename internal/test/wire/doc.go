// Package wire is the client that tests use to send raw messages to a server and to
// check what it writes. It shares no code with mcp/client, so a fault in one
// cannot hide in the other.
//
//	synctest.Test(t, func(t *testing.T) {
//		c := wire.Serve(t, srv, transport.HTTPOptions{}).Join(protocol.V20260728, nil)
//		c.Call("add", `{"a":1,"b":2}`).OK(`"sum":3`)
//		call := c.Start("tools/call", `"name":%q`, "slow")
//		call.WantNext("result.content.0.text", "done")
//	})
//
// A [Site] is an HTTP server. Its own methods send exactly the bytes given, and leave
// the [Response] unread. A [Client] adds what its revision requires, and reads each
// [Exchange] in the background. A [Conn] is a Client on any transport, with all
// messages in one queue.
//
// The conventions are the same throughout:
//   - Params are the members of an object, without braces, as a format and its arguments.
//   - Headers are names and values in turn. An empty value removes the header.
//   - Parts are substrings that a text must have, or must lack if they start with "!".
//   - Fields are paths and values in turn: see [Message.WantFields].
//   - A method whose name starts with Want fails the test if its check fails.
package wire
