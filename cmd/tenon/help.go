package main

import (
	"cmp"
	"context"
	"flag"
	"io"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
)

func newHelp(helpOn func(topic string) (string, error)) *command.Command {
	show := func(_ context.Context, sys *command.System, args command.Arguments) error {
		if len(args.Words) > 1 || args.Program != nil {
			return command.Usagef("help takes one command at most")
		}
		text, err := helpOn(cmp.Or(args.Words...))
		if err == nil {
			_, err = io.WriteString(sys.Stdout, text)
		}
		return err
	}
	return &command.Command{
		Name:           "help",
		Summary:        "show a command's flags and examples",
		Usage:          "Usage: tenon help [COMMAND]\n",
		Examples:       []command.Example{{Purpose: "See how to run a gateway.", Line: "tenon help gateway"}},
		TakesArguments: true,
		Define:         func(*flag.FlagSet) command.Action { return show },
	}
}
