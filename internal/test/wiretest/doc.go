// Package wiretest has only tests. They send raw messages to one server in every
// revision over every transport, and check all that it writes against that
// revision's published schema. Without MCP_SPEC_DIR, only that check is skipped.
package wiretest
