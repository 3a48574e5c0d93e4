package host

import (
	"os"

	"golang.org/x/sys/unix"
)

// find returns the process that last used the other end of a socket, or nil. Without cgo,
// macOS does not tell who holds a pipe.
func find(in, _ *os.File) []process {
	var pid int
	control(in, func(fd uintptr) { pid, _ = unix.GetsockoptInt(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERPID) })
	if pid <= 1 {
		return nil
	}
	queue, err := unix.Kqueue() // No child inherits one.
	if err != nil {
		return nil
	}
	exit := unix.Kevent_t{Ident: uint64(pid), Filter: unix.EVFILT_PROC, Flags: unix.EV_ADD, Fflags: unix.NOTE_EXIT}
	if _, err := unix.Kevent(queue, []unix.Kevent_t{exit}, nil, nil); err != nil {
		_ = unix.Close(queue)
		return nil
	}
	return []process{&exitQueue{fd: queue}}
}

// An exitQueue gets one event, when a process exits.
type exitQueue struct {
	fd     int
	exited bool
}

func (q *exitQueue) hasExited() bool {
	n, _ := unix.Kevent(q.fd, nil, make([]unix.Kevent_t, 1), &unix.Timespec{})
	q.exited = q.exited || n > 0
	return q.exited
}

func (q *exitQueue) close() { _ = unix.Close(q.fd) }
