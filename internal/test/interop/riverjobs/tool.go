// Package riverjobs has a tool whose work is a job of River, a queue on PostgreSQL.
package riverjobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"github.com/tenon/tenon/mcp"
)

// ExportArgs are the arguments of the job. Its worker passes an [Export] to river.RecordOutput.
type ExportArgs struct {
	TaskID string `json:"task_id" river:"unique"`
	Table  string `json:"table"`
}

// Kind names the job to River.
func (ExportArgs) Kind() string { return "export" }

// An Export is the job's output, and the tool's.
type Export struct {
	URL string `json:"url"`
}

type exportIn struct {
	Table string `json:"table" jsonschema:"the table to export"`
}

// NewTool returns the tool "export". Its workers may run in any process.
func NewTool(jobs *river.Client[pgx.Tx]) mcp.Tool {
	e := exporter{jobs}
	return mcp.NewTool(mcp.ToolInfo{
		Name:        "export",
		Description: "Export a table, which takes a while.",
		Tasks:       mcp.TasksOptional,
		Restartable: true,
		External:    &mcp.External{Check: e.check, Cancel: e.cancel},
	}, e.export)
}

type exporter struct{ jobs *river.Client[pgx.Tx] }

func (e exporter) export(ctx context.Context, in exportIn) (out Export, err error) {
	ref, err := mcp.HandOff(ctx, "export", func(ctx context.Context) (string, error) {
		// If this step is cut off and runs again, River returns the job that the task has.
		args := ExportArgs{TaskID: mcp.TaskID(ctx), Table: in.Table}
		inserted, err := e.jobs.Insert(ctx, args, &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}})
		if err != nil {
			return "", err
		}
		return strconv.FormatInt(inserted.Job.ID, 10), nil
	})
	if err != nil {
		return out, err // It is mcp.ErrPending until the job has ended.
	}
	job, err := onJob(ctx, ref, e.jobs.JobGet)
	if err != nil {
		return out, err
	}
	if job.State != rivertype.JobStateCompleted {
		return out, fmt.Errorf("the export was %s; see job %d", job.State, job.ID)
	}
	err = json.Unmarshal(job.Output(), &out)
	return out, err
}

func (e exporter) check(ctx context.Context, ref string) (done bool, status string, err error) {
	job, err := onJob(ctx, ref, e.jobs.JobGet)
	if err != nil {
		return false, "", err
	}
	return job.FinalizedAt != nil, "the job is " + string(job.State), nil
}

func (e exporter) cancel(ctx context.Context, ref string) error {
	_, err := onJob(ctx, ref, e.jobs.JobCancel)
	return err
}

// onJob calls a method of River's client with the job that ref names.
func onJob(ctx context.Context, ref string, method func(context.Context, int64) (*rivertype.JobRow, error)) (*rivertype.JobRow, error) {
	id, err := strconv.ParseInt(ref, 10, 64)
	if err != nil {
		return nil, err
	}
	job, err := method(ctx, id)
	if errors.Is(err, river.ErrNotFound) {
		return nil, fmt.Errorf("job %d: %w", id, mcp.ErrNotFound)
	}
	return job, err
}

// Announce has srv check a task as soon as its job ends, and not only at the next interval.
// Run it beside the workers, with the events of their client's Subscribe. River sends those
// once it has stored the job's state; a call from within Work would come too early.
func Announce(ctx context.Context, srv *mcp.Server, events <-chan *river.Event) {
	for event := range events {
		var args ExportArgs
		if event.Job.Kind != args.Kind() || json.Unmarshal(event.Job.EncodedArgs, &args) != nil {
			continue
		}
		if err := srv.CheckTask(ctx, args.TaskID); err != nil {
			srv.Logger().Warn("could not announce the end of a job", "job", event.Job.ID, "error", err)
		}
	}
}
