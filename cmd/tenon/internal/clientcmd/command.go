// Cli lists and calls any MCP server from a shell.
//
//	cli [flags] URL  [action]
//	cli [flags] NAME [action]
//	cli [flags] [action] -- COMMAND [argument...]
//
// NAME is a server in a configuration file. Run it with -help for the actions and flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

const usage = `Usage:
  cli [flags] URL  [action]
  cli [flags] NAME [action]                    a server in a configuration file
  cli [flags] [action] -- COMMAND [argument...]
  cli [-config FILE]                           list the file's servers

Actions:
  tools [TOOL]                 list the tools (the default), or describe one
  call TOOL [name=value...]    also name:=JSON, one JSON object, or - to read that from stdin
  resources                    list the resources and their templates
  read URI
  prompts
  prompt PROMPT [name=value...]
  info                         show the server's name, revision and instructions
  logout                       forget the server's tokens

The exit status is 1 if the tool failed, 2 for a mistake in the command, and 3 otherwise.

Flags:
`

// The exit statuses.
const (
	exitToolError   = 1
	exitUsage       = 2
	exitFailure     = 3
	exitInterrupted = 130
)

// errToolFailed reports a result that has been printed, and that is an error.
var errToolFailed = errors.New("the tool reported an error")

// A usageError is a mistake in the command.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// An invocation is one run of the program.
type invocation struct {
	config, tokens, version string
	json, quiet             bool
	headers, roots          []string
	timeout                 time.Duration
	// words are the server, the action and its arguments. command is what follows "--".
	words, command []string

	term *terminal
	// openPage stands in for the browser if it is set.
	openPage func(ctx context.Context, url string) error
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	inv := &invocation{term: newTerminal(os.Stdin, os.Stdout, os.Stderr)}
	os.Exit(inv.main(ctx, os.Args[1:]))
}

// main returns the exit status.
func (inv *invocation) main(ctx context.Context, args []string) int {
	err := inv.parse(args)
	if err == nil {
		err = inv.run(ctx)
	}
	switch {
	case err == nil || errors.Is(err, flag.ErrHelp):
		return 0
	case errors.Is(err, errToolFailed):
		return exitToolError
	case ctx.Err() != nil:
		return exitInterrupted
	}
	inv.term.notef("cli: %v", err)
	for _, page := range requiredPages(err) {
		inv.term.notef("%s\nIf you trust this address, open it in your browser and run the command again:\n  %s", page.Message, page.URL)
	}
	if errors.As(err, &usageError{}) {
		return exitUsage
	}
	return exitFailure
}

// parse takes flags from anywhere before "--".
func (inv *invocation) parse(args []string) error {
	flags := flag.NewFlagSet("cli", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&inv.config, "config", "", "the `file` that names servers (default: .mcp.json, .vscode/mcp.json or .cursor/mcp.json)")
	flags.BoolVar(&inv.json, "json", false, "print the result as JSON")
	flags.BoolVar(&inv.quiet, "quiet", false, "show no progress, and nothing that the server logs")
	flags.DurationVar(&inv.timeout, "timeout", 0, "give up after this long, such as 30s (default: the file's timeout, or none)")
	flags.StringVar(&inv.version, "protocol", "", "insist on this `revision`, such as 2025-11-25")
	flags.StringVar(&inv.tokens, "tokens", "", "keep tokens in this `file` (default: tenon/cli-tokens.json in the user's configuration folder)")
	flags.Func("header", "send this `header`, such as 'Authorization: Bearer ...'; may be repeated", appendTo(&inv.headers))
	flags.Func("root", "tell the server that it may work in this `folder`; may be repeated", appendTo(&inv.roots))
	if i := slices.Index(args, "--"); i >= 0 {
		if args, inv.command = args[:i], args[i+1:]; len(inv.command) == 0 {
			return usagef(`a command must follow "--"`)
		}
	}
	for {
		if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			fmt.Fprint(inv.term.out, usage)
			flags.SetOutput(inv.term.out)
			flags.PrintDefaults()
			return err
		} else if err != nil {
			return usagef("%w; see -help", err)
		}
		if flags.NArg() == 0 {
			return nil
		}
		inv.words, args = append(inv.words, flags.Arg(0)), flags.Args()[1:]
	}
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}
