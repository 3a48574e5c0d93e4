package main

import (
	"context"
	"flag"
	"fmt"
	"runtime"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
)

func newVersion() *command.Command {
	return &command.Command{
		Name:    "version",
		Summary: "print the program's version",
		Usage: `Usage: tenon version

The version is a tag, or a pseudo-version that ends in the commit. It is "devel" if
Go recorded none, as with "go run" in a clone.
`,
		Examples: []command.Example{{Purpose: "Print the versions of Tenon and Go, for a bug report.", Line: "tenon version"}},
		Define:   func(*flag.FlagSet) command.Action { return printVersion },
	}
}

func printVersion(_ context.Context, sys *command.System, _ command.Arguments) error {
	_, err := fmt.Fprintf(sys.Stdout, "tenon %s %s %s/%s\n", command.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
