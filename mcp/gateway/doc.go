// Package gateway puts one MCP endpoint in front of many servers.
//
// A [Gateway] serves its upstreams through ordinary [mcp.Server] values, so
// transports, authentication, access, limits and telemetry apply as usual.
// [Gateway.Server] has them all, with tools and prompts named "server__name";
// [Gateway.Scoped] has one under its original names. A client of either era
// reaches an upstream of either era.
//
// # One call in, one call out
//
// Each call becomes exactly one upstream call. Nothing is retried, and no
// result is shared or cached. An upstream that wants answers or starts a
// task gives a tool error, unless [Upstream.Relay] is set.
//
// Each caller has its own connection to an upstream that can keep state, such as a
// subprocess, unless [Upstream.Shared] is set.
//
// The caller's token, session, headers and reserved _meta stay on this side. Each
// upstream has its own credentials and revision. One that is down or slow is left
// out of lists and logged, and is reconnected or restarted with back-off.
// [Gateway.Update] changes the upstreams while the gateway serves.
package gateway
