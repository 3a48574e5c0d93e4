// Package openapicmd is "tenon openapi", which serves an HTTP API as MCP tools.
package openapicmd

import (
	"context"
	"flag"
	"io"
	"log/slog"
	"os"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
)

const usage = `Usage: tenon openapi -spec FILE|URL [flags]

Serves an HTTP API as MCP tools, from its OpenAPI or Swagger document.

Environment:
  OPENAPI_HEADER   headers for the API, one a line, such as 'Authorization: Bearer TOKEN'
  TENON_API_KEY    the bearer token, of 16 or more characters, that HTTP callers must send
`

// New returns the command.
func New() *command.Command {
	return &command.Command{
		Name:    "openapi",
		Summary: "serve an HTTP API as tools, from its OpenAPI document",
		Usage:   usage,
		Examples: []command.Example{
			{Purpose: "See which tools a document gives.", Line: "tenon openapi -spec api.yaml -check"},
			{Purpose: "Call one.", Line: "tenon call listPets -- tenon openapi -spec api.yaml -url https://api.example.com"},
			{Purpose: "Serve the operations of one tag on loopback, with those that change things.", Line: "tenon openapi -spec api.yaml -only tag:pets -write -http :8080"},
		},
		Define: define,
	}
}

func define(flags *flag.FlagSet) command.Action {
	var c config
	flags.StringVar(&c.spec, "spec", "", "the OpenAPI or Swagger document: a `file` or a URL")
	flags.StringVar(&c.url, "url", "", "the API's base `URL`, in place of the document's servers")
	flags.Func("trust", "a further `origin` among the document's servers that may get OPENAPI_HEADER; may be repeated", command.AppendTo(&c.trusted))
	flags.Func("only", "serve the operations whose id, tag, path or method matches this `pattern`, such as '/pets/*'; may be repeated", command.AppendTo(&c.only))
	flags.BoolVar(&c.write, "write", false, "also serve the operations that change things")
	flags.BoolVar(&c.search, "search", false, "list a tool that searches the operations, in place of all of them")
	flags.IntVar(&c.budget, "budget", 0, "shorten a result to this many `characters`, and keep the rest for the tool read_result")
	flags.BoolVar(&c.check, "check", false, "print the tools, their size and what was skipped, and exit")
	c.serving.Define(flags)
	return func(ctx context.Context, sys *command.System, _ command.Arguments) error {
		c.serving.StartLog()
		c.header = os.Getenv("OPENAPI_HEADER")
		return run(ctx, c, sys.Stdout)
	}
}

func run(ctx context.Context, c config, out io.Writer) error {
	opts, err := c.serving.RunOptions("call the API as this program")
	if err != nil {
		return err
	}
	api, err := load(ctx, c)
	if err != nil {
		return err
	}
	if c.check {
		if err := report(out, api); err != nil {
			return err
		}
	} else {
		for _, skip := range api.Skipped {
			slog.Warn("skipped", "operation", skip.String())
		}
	}
	srv, err := newServer(api, c)
	if err != nil {
		return err
	}
	if c.check {
		return srv.Shutdown(ctx)
	}
	return srv.Run(ctx, opts)
}
