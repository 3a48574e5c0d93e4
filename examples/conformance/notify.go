package main

import (
	"context"
	"time"

	"github.com/tenon/tenon/mcp"
)

// step spaces out the notifications of one call, as the suite asks.
const step = 50 * time.Millisecond

func addNotifyingTools(srv *mcp.Server) {
	announce := func(kind mcp.Kind) func(context.Context) (string, error) {
		return func(context.Context) (string, error) {
			srv.ListChanged(kind)
			return "Announced a change to the " + string(kind) + " list.", nil
		}
	}
	srv.AddTools(
		tool("test_tool_with_logging", "Log three messages.", logSteps),
		tool("test_logging_tool", "Log three messages, if the request names a level.", logSteps),
		tool("test_tool_with_progress", "Report progress three times.", reportSteps),
		tool("test_trigger_tool_change", "Tell subscribers that the tools have changed.", announce(mcp.KindTool)),
		tool("test_trigger_prompt_change", "Tell subscribers that the prompts have changed.", announce(mcp.KindPrompt)),
		tool("test_reconnection", "Take long enough for a stream to break; see -resume.",
			func(ctx context.Context) (string, error) { return "Done.", sleep(ctx, 4*step) }),
	)
}

func logSteps(ctx context.Context) (string, error) {
	for _, message := range []string{"Tool execution started", "Tool processing data", "Tool execution completed"} {
		mcp.ClientLogger(ctx).Info(message)
		if err := sleep(ctx, step); err != nil {
			return "", err
		}
	}
	return "Logged three messages.", nil
}

func reportSteps(ctx context.Context) (string, error) {
	for _, done := range []float64{0, 50, 100} {
		mcp.Progress(ctx, done, 100, "")
		if err := sleep(ctx, step); err != nil {
			return "", err
		}
	}
	return "Reported progress three times.", nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
