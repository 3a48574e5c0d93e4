package openapi

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
)

// Options configure [Install] and [Load]. The zero value serves the reading operations,
// and calls the document's first server without credentials.
type Options struct {
	// BaseURL replaces all of the document's servers. One without a path, such as
	// "http://localhost:3000", keeps the document's base path. Any path, even "/",
	// replaces it.
	BaseURL string
	// DocumentURL is where the document came from. A relative server URL is resolved
	// against it.
	DocumentURL string
	// Files is the document's folder. A $ref to another file is read from it, and never
	// from outside it, even by a symbolic link. It is used only while the document loads.
	Files fs.FS
	// TrustedOrigins are further origins, such as "https://uploads.example.com", whose
	// operations may be called with credentials: Client, ClientFor, Prepare, or one from
	// Operation.Fix. Otherwise only the origin of BaseURL gets them, or else that of
	// DocumentURL, or else that of the document's first top-level server. An operation
	// with any other server is skipped.
	TrustedOrigins []string
	// Variables replace the defaults of the document's server variables.
	Variables map[string]string

	// Handler serves the calls in this process. Each request has the context of the
	// tool's call, so mcp.CallerFrom works in the handler. Its path starts with the
	// document's base path; set BaseURL to "/" if the handler's routes do not.
	Handler http.Handler
	// Client sends the calls. The default gives up after a minute. No client follows
	// a redirect to another origin.
	Client *http.Client
	// ClientFor returns the client for one call, such as one that acts as the caller.
	// Set at most one of Handler, Client and ClientFor.
	ClientFor func(ctx context.Context) (*http.Client, error)
	// Prepare changes each request before it is sent, usually to add a credential. It
	// is called concurrently. Its error ends the call, as a tool's error does.
	Prepare func(req *http.Request) error

	// Write also serves the operations that change things. Without it, only GET,
	// HEAD, OPTIONS and QUERY are served, whatever Include says.
	Write bool
	// Include, if set, serves only the operations that match one of its patterns.
	//
	// A pattern is an operation id, a tool name, a tag, a path or a method, in which *
	// stands for any text. "id:" or "tag:" before it says which is meant, and a method
	// before that narrows it: "listPets", "/pets/*", "DELETE", "GET tag:pets". A
	// pattern that matches nothing is an error.
	Include []string
	// Exclude leaves out the operations that match one of its patterns.
	Exclude []string
	// Edit is called with each chosen operation before it becomes a tool.
	Edit func(op *Operation)

	// OutputSchemas publishes the schemas of JSON responses, and returns structured
	// content. A response that breaks its schema is then an error.
	OutputSchemas bool
	// MaxResponseBytes is how much of a response is returned. The default is 1 MiB, or
	// 50 MiB of text and 4 MiB of other bytes if package overflow holds the tool to a budget.
	MaxResponseBytes int
	// MaxSchemaBytes is the size past which a tool's schema leaves out its most deeply
	// nested fields. The caller can still send them. The default is 64 KiB.
	MaxSchemaBytes int
}

func (o *Options) check() error {
	switch {
	case o.Handler != nil && o.Client != nil, o.ClientFor != nil && (o.Handler != nil || o.Client != nil):
		return errors.New("set only one of Handler, Client and ClientFor")
	case o.MaxResponseBytes < 0 || o.MaxSchemaBytes < 0:
		return errors.New("MaxResponseBytes and MaxSchemaBytes cannot be negative")
	}
	return nil
}
