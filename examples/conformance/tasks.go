package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tenon/tenon/mcp"
)

type computeIn struct {
	Seconds float64 `json:"seconds" minimum:"0" maximum:"3600"`
	Label   string  `json:"label,omitempty"`
}

type deleteIn struct {
	Filename string `json:"filename"`
}

type confirmForm struct {
	Confirm bool `json:"confirm"`
}

// task makes a tool that detaches at once, and runs f as the task.
func task[In any](name, description string, support mcp.TaskSupport, f func(context.Context, In) (string, error)) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: name, Description: description, Tasks: support},
		func(ctx context.Context, in In) (string, error) {
			ctx, err := mcp.Detach(ctx)
			if err != nil {
				return "", err
			}
			return f(ctx, in)
		})
}

func addTasks(srv *mcp.Server) {
	srv.AddTools(
		mcp.NewTool(mcp.ToolInfo{Name: "greet", Description: "Greet someone, never as a task."},
			func(_ context.Context, in nameForm) (string, error) { return "Hello, " + in.Name + "!", nil }),
		task("slow_compute", "Wait for a number of seconds.", mcp.TasksOptional, compute),
		task("confirm_delete", "Ask before pretending to delete a file.", mcp.TasksOptional, confirmDelete),
		task("multi_input", "Ask two questions at once, as a task.", mcp.TasksOptional, askTwo),
		task("failing_job", "Fail after a second.", mcp.TasksRequired, failLater),
		task("protocol_error_job", "Panic, as a task.", mcp.TasksOptional,
			func(context.Context, struct{}) (string, error) { panic("protocol_error_job always panics") }),
		mcp.NewTool(mcp.ToolInfo{Name: "test_tool_with_task", Description: "Ask, then become a task.", Tasks: mcp.TasksRequired},
			askThenDetach),
	)
}

func compute(ctx context.Context, in computeIn) (string, error) {
	d := time.Duration(in.Seconds * float64(time.Second))
	return fmt.Sprintf("Computed %q in %v.", in.Label, d), sleep(ctx, d)
}

func confirmDelete(ctx context.Context, in deleteIn) (string, error) {
	form, err := mcp.Elicit[confirmForm](ctx, "confirm", fmt.Sprintf("Delete %q?", in.Filename))
	if err != nil {
		return "", err
	}
	if !form.Confirm {
		return "Kept " + in.Filename + ".", nil
	}
	return "Would delete " + in.Filename + ".", nil
}

func askTwo(ctx context.Context, _ struct{}) (string, error) {
	hello, err1 := greetUser(ctx)
	form, err2 := mcp.Elicit[confirmForm](ctx, "confirm", "Go ahead?")
	return fmt.Sprintf("%s Confirmed: %t.", hello, form.Confirm), errors.Join(err1, err2)
}

func failLater(ctx context.Context, _ struct{}) (string, error) {
	if err := sleep(ctx, time.Second); err != nil {
		return "", err
	}
	return "", errors.New("failing_job always fails")
}

func askThenDetach(ctx context.Context, _ struct{}) (string, error) {
	hello, err := greetUser(ctx)
	if err != nil {
		return "", err
	}
	if ctx, err = mcp.Detach(ctx); err != nil {
		return "", err
	}
	return hello, sleep(ctx, step)
}
