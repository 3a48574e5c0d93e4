// Package transport moves MCP messages between clients and a [Handler], which
// *mcp.Server implements.
//
//   - [ServeStdio] serves the process's standard streams.
//   - [NewHTTPHandler] serves Streamable HTTP for both eras, and the HTTP+SSE
//     transport of 2024-11-05, at one URL.
//   - [ServeStream] serves any two-way stream of messages, such as a socket
//     framed by jsonrpc.NewLineStream, or a WebSocket.
//   - [Pipe] connects a client in the same process.
//
// The two eras are those of package protocol: legacy, with a handshake, and modern.
//
// A transport holds no protocol logic: revisions, sessions and cancellation are
// the Handler's. One written elsewhere implements jsonrpc.Stream if it has
// connections, or calls the Handler with an [Exchange] for each request if it
// does not, and gets both eras either way.
package transport
