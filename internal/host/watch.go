// Package host notices that the program which a stdio server talks to has gone, where
// the end of standard input does not show it.
//
// The host is the process at the other end of standard input or output. The parent process
// is no guide: a launcher may exit while the host goes on, and a wrapper may outlive the host.
package host

import (
	"context"
	"os"
	"slices"
	"time"
)

// period is the time between two checks, each of which is a few system calls.
const period = 500 * time.Millisecond

// A process is one whose end is the end of the server.
type process interface {
	hasExited() bool
	close()
}

// Watch returns at once. Until ctx ends, it calls gone if out loses its last reader, or if
// the host exits while another process keeps in open.
func Watch(ctx context.Context, in, out *os.File, gone func()) {
	watched := find(in, out)
	go func() {
		for _, p := range watched {
			defer p.close()
		}
		tick := time.NewTicker(period)
		defer tick.Stop()
		// Input that has ended is left to its reader, since another process may take the replies.
		for !hasNoReader(out) && (!slices.ContainsFunc(watched, process.hasExited) || hasNoWriter(in)) {
			select {
			case <-tick.C:
			case <-ctx.Done():
				return
			}
		}
		gone()
	}()
}

// control calls use with a file's descriptor, unless the file is closed.
func control(f *os.File, use func(fd uintptr)) {
	if conn, err := f.SyscallConn(); err == nil {
		_ = conn.Control(use)
	}
}
