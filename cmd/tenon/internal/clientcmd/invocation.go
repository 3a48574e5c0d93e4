package clientcmd

import (
	"encoding/json"
	"flag"
	"strings"
	"time"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/cmd/tenon/internal/login"
)

// An invocation is the flags and the streams of one run.
type invocation struct {
	config, version string
	json, quiet     bool
	headers, roots  []string
	timeout         time.Duration
	login           *login.Profile
	term            *terminal
}

func newInvocation(flags *flag.FlagSet) *invocation {
	inv := &invocation{login: login.Client()}
	flags.StringVar(&inv.config, "config", "", "the `file` that names servers (default: .mcp.json, .vscode/mcp.json or .cursor/mcp.json)")
	flags.BoolVar(&inv.json, "json", false, "print the result as JSON")
	flags.BoolVar(&inv.quiet, "quiet", false, "show no progress, and nothing that the server logs")
	flags.DurationVar(&inv.timeout, "timeout", 0, "give up after this long, such as 30s (default: the file's timeout, or none)")
	flags.StringVar(&inv.version, "protocol", "", "insist on this `revision`, such as 2025-11-25")
	flags.Func("header", "send this `header`, such as 'Authorization: Bearer ...'; may be repeated", command.AppendTo(&inv.headers))
	flags.Func("root", "tell the server that it may work in this `folder`; may be repeated", command.AppendTo(&inv.roots))
	inv.login.Define(flags)
	return inv
}

// show prints a result as JSON or as text.
func (inv *invocation) show(result any, text func() string) error {
	if !inv.json {
		return inv.term.print(text())
	}
	var out strings.Builder
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(result); err != nil {
		return err
	}
	return inv.term.print(out.String())
}
