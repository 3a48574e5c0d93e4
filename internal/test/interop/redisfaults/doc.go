// Package redisfaults tests mcp/redisstore, and servers that use it, on a single
// Redis, Sentinel and a cluster: full memory, failovers, slot migration, and the
// documented rights. Its clients have default options.
package redisfaults
