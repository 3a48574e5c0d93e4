package main

import (
	"context"
	"fmt"
	"time"

	"github.com/tenon/tenon/mcp"
)

func newServer(opts *mcp.Options) *mcp.Server {
	srv := mcp.NewServer("jobs", "1.0.0", opts)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{
		Name:        "report",
		Description: "Write a report, which takes a while, then ask whether to publish it.",
		Tasks:       mcp.TasksOptional,
	}, report))
	return srv
}

type reportIn struct {
	Pages  int `json:"pages" jsonschema:"how many pages to write" minimum:"1" maximum:"1000" default:"5"`
	PageMs int `json:"pageMs" jsonschema:"how long a page takes, in milliseconds" minimum:"0" maximum:"60000" default:"1000"`
}

type reportOut struct {
	Pages     int  `json:"pages"`
	Published bool `json:"published"`
}

type approval struct {
	Publish bool `json:"publish" jsonschema:"publish the report"`
}

func report(ctx context.Context, in reportIn) (reportOut, error) {
	// A client with tasks gets its handle here. For any other, the call goes on.
	ctx, err := mcp.Detach(ctx)
	if err != nil {
		return reportOut{}, err
	}
	// The answer runs this function again, maybe on another replica. Once keeps that
	// run from writing the pages again.
	pages, err := mcp.Once(ctx, "write", func() (int, error) { return write(ctx, in) })
	if err != nil {
		return reportOut{}, err
	}
	answer, err := mcp.Elicit[approval](ctx, "publish", fmt.Sprintf("Publish the %d-page report?", pages))
	if err != nil {
		return reportOut{}, err
	}
	return reportOut{Pages: pages, Published: answer.Publish}, nil
}

// write stands for real work, and returns the number of pages.
func write(ctx context.Context, in reportIn) (int, error) {
	for page := 1; page <= in.Pages; page++ {
		select {
		case <-time.After(time.Duration(in.PageMs) * time.Millisecond):
			mcp.Progress(ctx, float64(page), float64(in.Pages), fmt.Sprintf("wrote page %d of %d", page, in.Pages))
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return in.Pages, nil
}
