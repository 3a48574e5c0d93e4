package clientcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/protocol"
)

// A session is an invocation that has connected.
type session struct {
	*invocation
	server *config.Server
	client *client.Client
}

type action struct {
	least, most int // Of its arguments.
	run         func(s *session, ctx context.Context, args []string) error
}

var actions = map[string]action{
	"tools":     {0, 1, (*session).tools},
	"call":      {1, math.MaxInt, (*session).call},
	"resources": {0, 0, (*session).resources},
	"read":      {1, 1, (*session).read},
	"prompts":   {0, 0, (*session).prompts},
	"prompt":    {1, math.MaxInt, (*session).prompt},
	"info":      {0, 0, (*session).info},
	"logout":    {0, 0, nil},
}

// IsAction reports whether a word is one of the client's actions.
func IsAction(word string) bool {
	_, ok := actions[word]
	return ok
}

// errToolFailed reports a result that has been printed, and that is an error.
var errToolFailed = errors.New("the tool reported an error")

// collect reads a list, if the server has that kind of thing.
func collect[T any](has *protocol.ListCapability, list iter.Seq2[T, error]) ([]T, error) {
	items := []T{}
	for item, err := range list {
		if _, refused := errors.AsType[*client.Error](err); refused && has == nil {
			break
		} else if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (s *session) listTools(ctx context.Context) ([]*protocol.Tool, error) {
	return collect(s.client.Server().Capabilities.Tools, s.client.Tools(ctx))
}

// findTool returns nil for a tool that is not listed.
func (s *session) findTool(ctx context.Context, name string) (*protocol.Tool, error) {
	if !s.server.Allows(name) {
		return nil, command.Usagef("%s does not allow the tool %q", s.config, name)
	}
	tools, err := s.listTools(ctx)
	if i := slices.IndexFunc(tools, func(t *protocol.Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], nil
	}
	return nil, err
}

func (s *session) tools(ctx context.Context, args []string) error {
	if len(args) == 1 {
		tool, err := s.findTool(ctx, args[0])
		if tool == nil {
			return cmp.Or(err, command.Usagef("the server lists no tool %q", args[0]))
		}
		return s.show(tool, func() string { return describeTool(tool) })
	}
	tools, err := s.listTools(ctx)
	if err != nil {
		return err
	}
	return s.show(tools, func() string {
		return table(tools, func(t *protocol.Tool) (string, string) { return t.Name, cmp.Or(t.Description, t.Title) })
	})
}

func (s *session) call(ctx context.Context, args []string) error {
	tool, err := s.findTool(ctx, args[0])
	if err != nil {
		return err
	}
	var fields []field
	if tool != nil { // A server may have tools that it does not list.
		fields = fieldsOf(tool.InputSchema)
	}
	arguments, err := parseArguments(args[1:], fields, s.term.in)
	if err != nil {
		return err
	}
	result, err := s.client.CallTool(ctx, args[0], arguments, s.callOptions())
	if started, ok := errors.AsType[*client.TaskError](err); ok {
		result, err = s.wait(ctx, started.Task.TaskID)
	}
	if err != nil {
		return err
	}
	if result.IsError && !s.json {
		s.term.notef("%s", strings.TrimSuffix(cmp.Or(describeResult(result), errToolFailed.Error()), "\n"))
	} else if err := s.show(result, func() string { return describeResult(result) }); err != nil {
		return err
	}
	if result.IsError {
		return errToolFailed
	}
	return nil
}

// wait waits for a task, and cancels it if the user gives up or cannot answer it.
func (s *session) wait(ctx context.Context, id string) (*protocol.CallToolResult, error) {
	if s.timeout == 0 && s.server.Timeout > 0 { // The endpoint's timeout does not cover WaitTask.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.server.Timeout)
		defer cancel()
	}
	result, err := s.client.WaitTask(ctx, id, s.callOptions())
	stopped, isStopped := errors.AsType[*client.TaskError](err)
	_, failed := errors.AsType[*client.Error](err)
	if err != nil && !failed && (!isStopped || !stopped.Task.Status.Done()) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := s.client.CancelTask(ctx, id); err != nil {
			s.term.notef("tenon: the task may still be running: %v", err)
		}
	}
	return result, err
}

func (s *session) callOptions() *client.CallOptions {
	if s.quiet {
		return nil
	}
	return &client.CallOptions{OnProgress: s.term.progress}
}

func (s *session) resources(ctx context.Context, _ []string) error {
	has := s.client.Server().Capabilities.Resources
	resources, err := collect(has, s.client.Resources(ctx))
	if err != nil {
		return err
	}
	templates, err := collect(nil, s.client.Templates(ctx)) // Many servers with resources lack this method.
	if err != nil {
		return err
	}
	return s.show(map[string]any{"resources": resources, "resourceTemplates": templates}, func() string {
		rows := slices.Clone(resources)
		for _, t := range templates {
			rows = append(rows, &protocol.Resource{URI: t.URITemplate, Name: t.Name, Description: t.Description})
		}
		return table(rows, func(r *protocol.Resource) (string, string) { return r.URI, cmp.Or(r.Description, r.Name) })
	})
}

func (s *session) read(ctx context.Context, args []string) error {
	result, err := s.client.ReadResource(ctx, args[0], s.callOptions())
	if err != nil {
		return err
	}
	if len(result.Contents) == 1 && !s.json && !s.term.outIsScreen { // Byte for byte, so that it can be saved.
		_, err := s.term.out.Write(append(result.Contents[0].Blob, result.Contents[0].Text...))
		return err
	}
	return s.show(result, func() string {
		return lines(result.Contents, func(c protocol.ResourceContents) string { return describeContent(protocol.Embed(c)) })
	})
}

func (s *session) prompts(ctx context.Context, _ []string) error {
	prompts, err := collect(s.client.Server().Capabilities.Prompts, s.client.Prompts(ctx))
	if err != nil {
		return err
	}
	return s.show(prompts, func() string { return table(prompts, describePrompt) })
}

func (s *session) prompt(ctx context.Context, args []string) error {
	arguments := map[string]string{}
	for _, arg := range args[1:] {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			return command.Usagef("write the argument %q as name=value", arg)
		}
		arguments[name] = value
	}
	result, err := s.client.GetPrompt(ctx, args[0], arguments, s.callOptions())
	if err != nil {
		return err
	}
	return s.show(result, func() string {
		return lines(result.Messages, func(m protocol.PromptMessage) string { return string(m.Role) + ": " + describeContent(m.Content) })
	})
}

func (s *session) info(context.Context, []string) error {
	about := s.client.Server()
	return s.show(map[string]any{
		"protocolVersion": about.Version, "serverInfo": about.Info, "capabilities": about.Capabilities, "instructions": about.Instructions,
	}, func() string {
		return strings.TrimSpace(fmt.Sprintf("%s %s, protocol %s\n\n%s", about.Info.Name, about.Info.Version, about.Version, about.Instructions))
	})
}
