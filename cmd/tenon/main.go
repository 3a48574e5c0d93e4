// Tenon calls MCP servers from a shell, serves several of them at one endpoint, and
// serves an HTTP API as tools.
//
//	tenon call greet name=Ada -- ./server
//	tenon gateway -config servers.json -http :8080
//	tenon openapi -spec api.yaml
//
// "tenon help" lists the commands, with their flags and more examples.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenon/tenon/cmd/tenon/internal/clientcmd"
	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/cmd/tenon/internal/gatewaycmd"
	"github.com/tenon/tenon/cmd/tenon/internal/openapicmd"
)

// newProgram lists the commands, in the order of help. None may have the name of one of
// the client's actions.
func newProgram() *program {
	commands := []*command.Command{gatewaycmd.New(), openapicmd.New(), newVersion()}
	p := &program{client: clientcmd.New()}
	p.commands = append(commands, newHelp(p.helpOn))
	return p
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	err := newProgram().run(ctx, &command.System{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}, os.Args[1:])
	os.Exit(command.Report(os.Stderr, err))
}

// A program is the client, and the commands that have a name.
type program struct {
	client   *command.Command
	commands []*command.Command
}

func (p *program) run(ctx context.Context, sys *command.System, line []string) error {
	c, rest := p.choose(line)
	err := c.Run(ctx, sys, rest)
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, err = io.WriteString(sys.Stdout, p.help(c))
	case len(line) == 0 && err != nil: // With a default file, the client has listed its servers.
		fmt.Fprintln(sys.Stderr, p.help(p.client))
	case c == p.client && command.IsUnknown(err):
		if hint := suggest(line, p.commands); hint != "" {
			err = fmt.Errorf("%w\n%s", err, hint)
		}
	}
	return err
}

// choose returns the command that a line starts with, and the rest of the line. A server in
// a configuration file may have a command's name, so a line with an action is the client's.
func (p *program) choose(line []string) (*command.Command, []string) {
	if len(line) == 0 {
		return p.client, nil
	}
	c := p.named(line[0])
	if line[0] == "-version" || line[0] == "--version" {
		c = p.named("version")
	}
	_, args, err := p.client.Parse(line)
	hasAction := err == nil && args.Program == nil && len(args.Words) > 1 && clientcmd.IsAction(args.Words[1])
	if c == nil || hasAction && c.Name != "help" {
		return p.client, line
	}
	return c, line[1:]
}

// named returns nil if there is no such command.
func (p *program) named(name string) *command.Command {
	for _, c := range p.commands {
		if c.Name == name {
			return c
		}
	}
	return nil
}

func (p *program) help(c *command.Command) string {
	if c == p.client {
		return c.Help(p.commands...)
	}
	return c.Help()
}

// helpOn returns the help for a command or an action, or the main help for "".
func (p *program) helpOn(topic string) (string, error) {
	if topic == "" || clientcmd.IsAction(topic) {
		return p.help(p.client), nil
	}
	if c := p.named(topic); c != nil {
		return p.help(c), nil
	}
	return "", command.Usagef("%s", notACommand(topic, p.commands))
}
