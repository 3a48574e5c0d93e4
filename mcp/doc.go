// Package mcp builds Model Context Protocol servers. A handler is written once,
// and serves clients of every revision from 2024-11-05 to 2026-07-28. These fall
// in two eras: "legacy" revisions start with an initialize handshake, and in the
// "modern" one, 2026-07-28, each request stands alone.
//
// Make a [Server], add to it, and run it, or hand it to package transport:
//
//	srv := mcp.NewServer("tickets", "1.0.0", nil)
//	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "search"}, search))
//	err := srv.Run(ctx, nil)
//
// # What a server offers
//
// [Tool], [Resource] and [Prompt] each have an Info method and one verb.
// [NewTool], [NewResource] and [NewPrompt] make them from functions, and infer
// schemas from Go types. Arguments are always validated. A set can change while the
// server runs ([Server.Update]), or come from a [Source] for each request.
//
// # Inside a handler
//
// The context holds the request ([RequestFrom]) and its caller ([CallerFrom]), and
// ends when the client cancels. [Progress] and [ClientLogger] report to the client.
//
// [Elicit], [Sample] and [Roots] ask the client a question. Until the answer is
// known they return an error, which the handler returns; when it arrives, the
// handler runs again from the top. So ask first and act after, or wrap an earlier
// step in [Once]. [Confirm] asks yes or no, with any client.
//
// [Detach] turns the rest of a long call into a task, which any client can wait for. With
// ToolInfo.Restartable it survives its process, and [HandOff] passes it to an outside system.
//
// # Extending
//
// [Server.Use] wraps every request, and [Server.UseTools] every run of a tool.
// [Server.AddMethod] and [Server.AddExtension] add to the protocol.
// [Server.CallTool] and [Server.ListTools] use the server's tools as the caller.
//
// # In production
//
// The zero [Options] are safe: every queue and wait has a bound ([Limits]). Scopes
// and Options.Visible decide who sees what, [Middleware] wraps every method, and
// [Server.Shutdown] drains. A [Store] keeps tasks and sessions across a restart. With
// shared Keys and a shared Store, any replica serves any request.
package mcp
