package client

import (
	"context"
	"errors"

	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/internal/interim"
	"github.com/tenon/tenon/protocol"
)

var errNoTaskTool = errors.New("the server lists no tool for the task")

// taskTools returns the names of the tools that may have a role for a task. None of them is
// listed without the role's mark.
func (c *Client) taskTools(ctx context.Context, t toolTask, role string, opts *CallOptions) ([]string, error) {
	named := t.Named[role]
	if known := c.tools.get(named); known != nil && known.taskRole == role {
		return []string{named}, nil
	}
	var marked []string
	var taken bool
	for tool, err := range List[protocol.Tool](ctx, c, protocol.MethodListTools, "tools", opts.aboutTask()) {
		if _, passing := retryAfter(err); passing || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err())
		} else if err != nil {
			break
		}
		if interim.Role(tool.Meta) == role {
			marked = append(marked, tool.Name)
		} else if tool.Name == named {
			taken = true
		}
	}
	if names := t.choose(role, marked, taken); len(names) > 0 {
		return names, nil
	}
	return nil, errNoTaskTool
}

// passesTaskTool reports whether the client is a proxy, and the tool is one with which its
// callers wait for a task or cancel it. Another server's "cancel_task" lacks the mark.
func (c *Client) passesTaskTool(ctx context.Context, name string) bool {
	if c.opts.MaxRounds >= 0 || interim.UsualRole(name) == "" {
		return false
	}
	known := c.tools.get(name)
	if known == nil {
		known = c.lookUp(ctx, name, nil)
	}
	return known != nil && known.taskRole != ""
}

// isUnknownTask reports whether the tasks extension has refused a request in a way that leaves
// the task to be sought through tools.
func isUnknownTask(err error) bool {
	e, refused := errors.AsType[*Error](err)
	return refused && (e.Code == jsonrpc.CodeInvalidParams || e.Code == jsonrpc.CodeMethodNotFound || e.Code == protocol.CodeMissingCapability)
}

// eitherWay serves a request about a task through the tasks extension or through tools,
// whichever knows the task. extension reports refused if the server did not find the task so.
func (c *Client) eitherWay(id string, extension func() (refused bool, _ error), tools func(toolTask) error) error {
	if c.opts.MaxRounds < 0 { // A proxy's callers call the tools themselves.
		_, err := extension()
		return err
	}
	t, known := c.toolTasks.get(id)
	t.ID = id
	if known || !c.Server().Version.Has(protocol.Stateless) {
		err := tools(t)
		if errors.Is(err, errNoTaskTool) {
			_, err = extension()
		}
		return err
	}
	refused, refusal := extension()
	if !refused {
		return refusal
	}
	if err := tools(t); !errors.Is(err, errNoTaskTool) {
		return err
	}
	return refusal
}
