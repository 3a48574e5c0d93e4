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
		Restartable: true,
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
	// A client with tasks gets its handle here. Any other waits, and after 45 s is told
	// to go on with the tool wait_for_task.
	ctx, err := mcp.Detach(ctx)
	if err != nil {
		return reportOut{}, err
	}
	// A restart or the answer runs this function again, maybe on another replica. Once
	// makes that run skip the pages that are written.
	for page := 1; page <= in.Pages; page++ {
		_, err := mcp.Once(ctx, fmt.Sprint("page ", page), func() (int, error) { return page, write(ctx, in, page) })
		if err != nil {
			return reportOut{}, err
		}
	}
	answer, err := mcp.Elicit[approval](ctx, "publish", fmt.Sprintf("Publish the %d-page report?", in.Pages))
	if err != nil {
		return reportOut{}, err
	}
	return reportOut{Pages: in.Pages, Published: answer.Publish}, nil
}

// write stands for real work. It reports its own progress, so a skipped page reports none.
func write(ctx context.Context, in reportIn, page int) error {
	select {
	case <-time.After(time.Duration(in.PageMs) * time.Millisecond):
		mcp.Progress(ctx, float64(page), float64(in.Pages), fmt.Sprintf("wrote page %d of %d", page, in.Pages))
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
