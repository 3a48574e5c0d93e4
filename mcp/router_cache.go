package mcp

import (
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/shape"
	"github.com/tenon/tenon/protocol"
)

// mayVary reports whether a result must stay out of shared caches because of middleware or
// a custom method. All pages of a list must have one scope. Middleware that passes one page
// unchanged may change another for its caller or client, so with any, a paged list is private.
func (s *router) mayVary(r *request, result protocol.Result) bool {
	if given := r.out.dispatched.Load(); r.out.callerReads.Load() > 0 && (given == nil || *given != result) {
		return true // Whoever made the result knew the caller.
	}
	if !s.handlers.used.Load() || !shape.IsPublic(result) {
		return false
	}
	cursor, _ := jsonx.String(r.msg.Param("cursor"))
	return cursor != "" || shape.HasNextPage(result)
}
