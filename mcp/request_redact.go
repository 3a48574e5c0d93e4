package mcp

import (
	"context"
	"crypto/rand"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/mcp/internal/redact"
)

// A redactedError has the text that a client may read.
type redactedError struct {
	text  string
	whole error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.whole }

// forClient returns a handler's error without the text of networks, databases and
// processes. If that leaves something out, it logs the whole error under a reference.
func (r *request) forClient(ctx context.Context, err error) error {
	if err = codeUnauthorized(err); rpcerr.Coded(err) != nil {
		return err
	}
	text := redact.Text(err)
	if text == err.Error() {
		return err
	}
	reference := rand.Text()[:10]
	r.srv.log.ErrorContext(ctx, "mcp: a handler failed, and its client got a summary", "reference", reference, "method", clip(r.Method), "name", r.loggedName(), "error", err)
	return &redactedError{text + " (reference " + reference + ")", err}
}
