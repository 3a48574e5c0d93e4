package mcptest_test

import (
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/mcptest"
)

func TestMemoryStore(t *testing.T) { mcptest.TestStore(t, mcp.NewMemoryStore()) }
