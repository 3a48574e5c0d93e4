// Package budget bounds the bytes that a server holds in memory for its clients.
//
// A message passes through three stages, and each has a Pool of its own. A message that
// waits for one pool holds only earlier ones, so waiting cannot go round in a circle.
package budget

import "github.com/tenon/tenon/internal/limit/share"

// Free is the size up to which nothing is counted. The limit on calls bounds the sum of
// such small things, and a small call never waits for a large one's memory.
const Free = 16 << 10

// A Budget is safe for concurrent use.
type Budget struct {
	// Reading counts bodies that are still arriving.
	Reading *Pool
	// Requests counts bodies and their decoded values, until the handler returns.
	Requests *Pool
	// Replies counts files that are read for a reply, and replies until they are sent.
	Replies *Pool

	spare *Pool
}

// New divides a number of bytes among the stages.
func New(bytes int, p share.Percent) Budget {
	replies := NewPool(bytes/8*3, p)
	return Budget{Reading: NewPool(bytes/4, p), Requests: NewPool(bytes/8*3, p), Replies: replies, spare: newSpare(replies)}
}
