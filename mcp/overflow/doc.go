// Package overflow keeps each tool result within a budget of characters, and loses
// nothing.
//
//	err := overflow.Install(srv, &overflow.Options{Budget: 20_000})
//
// A result within the budget is sent as it is. A larger one is kept whole in the
// server's Store, for its caller alone. The client gets a preview, a notice of what was
// left out, and a link. It can read the link as a resource, or call read_result to page
// through the result, search it, or select a part by JSON Pointer.
//
// Each part that is shortened says so itself. A preview of JSON is valid JSON. Structured
// content fits the tool's output schema, and goes whole if no marked preview does. Images,
// audio and binary resources are not counted, and are sent as they are.
//
// A handler that uses [mcp.Server.CallTool] gets the whole result of that call.
package overflow
