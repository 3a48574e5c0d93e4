// Package jsonrpc implements JSON-RPC 2.0. It knows nothing of MCP.
//
// [Parse] and [Message.Append] read and write messages, keeping ids, params and
// results as the bytes that they came in. [NewLineStream] frames messages one a
// line, and a [Conn] makes and serves calls in both directions over any
// [Stream].
//
// Keys match exactly, and a message with a duplicate key at any depth is
// refused. A notification or a response is never answered, even a malformed one.
package jsonrpc
