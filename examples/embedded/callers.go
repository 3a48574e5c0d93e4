package main

import (
	"crypto/rand"
	"fmt"
	"log/slog"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
)

const (
	scopeRead  = "tickets:read"
	scopeWrite = "tickets:write"
)

// isLead reads a claim, which the issuer decides, where a scope is something that
// a client can ask for.
func isLead(c *mcp.Caller) bool { return c != nil && c.Claims["role"] == "lead" }

// newGuard returns the service's authentication, and text that says how to pass it.
func newGuard(publicURL, issuer string, logger *slog.Logger) (guard *auth.Guard, help string, err error) {
	opts := auth.Options{Implies: map[string][]string{scopeWrite: {scopeRead}}, Logger: logger}
	if issuer != "" {
		opts.URL, opts.Issuers = publicURL, []string{issuer}
		// Both, since a model is not shown the tools whose scopes its token lacks.
		opts.AdvertisedScopes = []string{scopeRead, scopeWrite}
		help = "Tokens come from " + issuer + "\n"
	} else {
		opts.Keys = map[string]mcp.Caller{}
		help = "For this run, send one of these headers:\n"
		for _, caller := range []mcp.Caller{
			{Subject: "viewer", Scopes: []string{scopeRead}},
			{Subject: "agent", Scopes: []string{scopeWrite}},
			{Subject: "lead", Scopes: []string{scopeWrite}, Claims: map[string]any{"role": "lead"}},
		} {
			key := rand.Text()
			opts.Keys[key] = caller
			help += fmt.Sprintf("  %-7s Authorization: Bearer %s\n", caller.Subject, key)
		}
	}
	guard, err = auth.New(opts)
	return guard, help, err
}
