package main

import (
	"context"
	"log/slog"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// spanLog exports spans to the log, so that the example needs no collector.
type spanLog struct{ log *slog.Logger }

func (l spanLog) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	for _, s := range spans {
		l.log.InfoContext(ctx, "span", "name", s.Name(), "trace", s.SpanContext().TraceID().String(),
			"took", s.EndTime().Sub(s.StartTime()), "status", s.Status().Code.String())
	}
	return nil
}

func (spanLog) Shutdown(context.Context) error { return nil }
