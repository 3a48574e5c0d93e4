package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The files in testdata/40d73a0 are those that examples/cli and examples/gateway of that
// release left in the folder "tenon" of the user's configuration folder.
func TestSavedTokensStillOpen(t *testing.T) {
	const savedOrigin = "http://127.0.0.1:39945"
	for holder, line := range map[string]string{
		"cli":     "tenon -config servers.json tickets call greet name=Ada",
		"gateway": "tenon call tickets__greet name=Ada -- tenon gateway -config servers.json",
	} {
		t.Run(holder, func(t *testing.T) {
			name := holder + "-tokens.json"
			saved, err := os.ReadFile(filepath.Join("testdata", "40d73a0", name))
			must(t, err)
			newShell(t)
			origin := startGuarded(t, holder, false)
			save(t, "servers.json", `{"mcpServers": {"tickets": {"url": "`+origin+`/mcp", "oauth": true}}}`)
			if got := execute(t, line); got.status == 0 {
				t.Fatalf("the server needs no token: %#v", got)
			}
			dir, err := os.UserConfigDir()
			must(t, err)
			save(t, filepath.Join(dir, "tenon", name), strings.ReplaceAll(string(saved), savedOrigin, origin))
			check(t, line, outcome{stdout: "Hello, Ada!"})
		})
	}
}
