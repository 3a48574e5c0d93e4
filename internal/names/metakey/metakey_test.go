package metakey_test

import (
	"testing"

	"github.com/tenon/tenon/internal/names/metakey"
	"github.com/tenon/tenon/protocol"
)

func TestIsReserved(t *testing.T) {
	for key, want := range map[string]bool{
		protocol.MetaLogLevel: true, "dev.mcp/a": true, "com.mcp.tools/a": true, "com.example.mcp/a": false, "mcp/a": false, "io.mcp": false,
	} {
		if metakey.IsReserved(key) != want {
			t.Errorf("%s: want %v", key, want)
		}
	}
}
