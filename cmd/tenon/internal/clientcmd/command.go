// Package clientcmd is tenon without a command's name: it lists and calls any MCP server
// from a shell.
package clientcmd

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
)

const usage = `Tenon calls MCP servers from a shell, and runs servers of its own.

Usage:
  tenon [flags] URL  [action]
  tenon [flags] NAME [action]                    a server in a configuration file
  tenon [flags] [action] -- PROGRAM [argument...]
  tenon [-config FILE]                           list the file's servers
  tenon COMMAND [flags]

Actions:
  tools [TOOL]                 list the tools (the default), or describe one
  call TOOL [name=value...]    also name:=JSON, one JSON object, or - to read that from stdin
  resources                    list the resources and their templates
  read URI
  prompts
  prompt PROMPT [name=value...]
  info                         show the server's name, revision and instructions
  logout                       forget the server's tokens

An action exits with 1 if the tool failed, 2 for a mistake in the line, and 3 for any other failure.
`

// The exit statuses, besides [command.StatusUsage].
const (
	exitToolError   = 1
	exitFailure     = 3
	exitInterrupted = 130
)

// New returns the command.
func New() *command.Command {
	return &command.Command{
		Usage: usage,
		Examples: []command.Example{
			{Purpose: "List the tools of a program that serves on stdio.", Line: "tenon -- ./server"},
			{Purpose: "Call one.", Line: "tenon call greet name=Ada -- ./server"},
			{Purpose: "Describe a tool of a server on the web.", Line: "tenon https://mcp.example.com/mcp tools greet"},
			{Purpose: "Call a server that a file names, and print JSON.", Line: "tenon -config servers.json hello call greet name=Ada -json"},
		},
		TakesArguments: true,
		Define:         define,
	}
}

func define(flags *flag.FlagSet) command.Action {
	inv := newInvocation(flags)
	return func(ctx context.Context, sys *command.System, args command.Arguments) error {
		inv.term = newTerminal(sys.Stdin, sys.Stdout, sys.Stderr)
		inv.term.interrupt, inv.login.OpenPage = ctx.Done(), sys.OpenPage
		defer inv.term.endProgress()
		return withStatus(ctx, run(ctx, inv, args))
	}
}

func withStatus(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, errToolFailed):
		return command.Exit(exitToolError, nil)
	case ctx.Err() != nil:
		return command.Exit(exitInterrupted, nil)
	case command.IsUsage(err):
		return err
	}
	return command.Exit(exitFailure, fmt.Errorf("%w%s", err, describeData(err)))
}

func run(ctx context.Context, inv *invocation, line command.Arguments) error {
	if len(line.Words) == 0 && line.Program == nil {
		file, err := inv.loadConfig()
		if err != nil {
			return err
		}
		return inv.show(append([]string{}, file.Names()...), func() string { return strings.Join(file.Names(), "\n") })
	}
	server, words, err := inv.server(line)
	if err != nil {
		return err
	}
	if len(words) == 0 {
		words = []string{"tools"}
	}
	name, args := words[0], words[1:]
	act, ok := actions[name]
	if !ok {
		return command.Usagef(`there is no action %q; see "tenon help"`, name)
	} else if len(args) < act.least || len(args) > act.most {
		return command.Usagef(`wrong number of arguments for %q; see "tenon help"`, name)
	}
	to, account, err := inv.endpoint(server)
	switch {
	case err != nil:
		return err
	case name == "logout" && account == nil:
		return command.Usagef("this server does not use a sign-in")
	case name == "logout":
		return account.SignOut(ctx)
	}
	if inv.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, inv.timeout)
		defer cancel()
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	c, err := inv.connect(ctx, to, abort)
	if err == nil {
		defer c.Close()
		err = act.run(&session{inv, server, c}, ctx, args)
	}
	if cause := context.Cause(ctx); command.IsUsage(cause) {
		return cause
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer in time: %w", err)
	}
	return err
}
