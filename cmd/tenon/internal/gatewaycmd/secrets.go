package gatewaycmd

import (
	"os"
	"slices"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

// Package storeurl reads these.
const (
	keyVariable   = "TENON_KEY"
	storeVariable = "TENON_STORE"
)

// withoutSecrets keeps a command from inheriting the gateway's keys and the way into its
// store, unless its entry passes them on.
func withoutSecrets(to client.Endpoint, entry config.Value, storeURL string) client.Endpoint {
	program, ok := to.(client.Command)
	if !ok {
		return to
	}
	storeURL = strings.TrimSpace(storeURL)
	secrets := []string{serve.KeyVariable, keyVariable, storeVariable}
	if strings.HasPrefix(strings.ToLower(storeURL), "postgres") {
		secrets = append(secrets, "PGPASSWORD", "PGSSLPASSWORD")
	}
	program.Env = slices.DeleteFunc(slices.Clone(program.Env), func(pair string) bool {
		name, value, _ := strings.Cut(pair, "=")
		isPassedOn := entry.Get("env", name).Exists() || entry.Get("environment", name).Exists() || entry.Get("transport", "env", name).Exists()
		isInherited := value == os.Getenv(name) && !isPassedOn
		return isInherited && (slices.Contains(secrets, strings.ToUpper(name)) || holdsURL(value, storeURL))
	})
	return program
}

// holdsURL finds the variable that a server's URL came from, as in -store "$DATABASE_URL?schema=a".
func holdsURL(value, url string) bool {
	base, _, _ := strings.Cut(url, "?")
	_, rest, found := strings.Cut(strings.TrimSpace(value), base)
	isWhole := rest == "" || strings.ContainsAny(rest[:1], `?"' ,;`) // Not the start of another database's URL.
	return strings.Contains(base, "://") && found && isWhole
}
