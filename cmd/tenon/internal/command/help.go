package command

import (
	"flag"
	"fmt"
	"strings"
)

// Help returns the command's usage, examples and flags. It lists the given commands
// after the usage.
func (c *Command) Help(commands ...*Command) string {
	var list, examples, defaults strings.Builder
	for _, other := range commands {
		fmt.Fprintf(&list, "  %-9s %s\n", other.Name, other.Summary)
	}
	for _, e := range c.Examples {
		fmt.Fprintf(&examples, "  # %s\n  %s\n", e.Purpose, e.Line)
	}
	flags := flag.NewFlagSet(c.Name, flag.ContinueOnError)
	flags.SetOutput(&defaults)
	c.Define(flags)
	flags.PrintDefaults()
	return c.Usage + section("Commands", list.String()) + section("Examples", examples.String()) + section("Flags", defaults.String())
}

func section(title, body string) string {
	if body == "" {
		return ""
	}
	return "\n" + title + ":\n" + body
}
