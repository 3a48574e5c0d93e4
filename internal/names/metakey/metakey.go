// Package metakey has the rule for the keys of _meta that MCP reserves.
package metakey

import "strings"

// IsReserved reports whether MCP reserves the prefix of a _meta key: its
// second label is "modelcontextprotocol" or "mcp".
func IsReserved(key string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	_, rest, _ := strings.Cut(prefix, ".")
	second, _, _ := strings.Cut(rest, ".")
	return hasPrefix && (strings.EqualFold(second, "modelcontextprotocol") || strings.EqualFold(second, "mcp"))
}
