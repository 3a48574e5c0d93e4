//go:build unix

package host

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// SurviveBrokenPipes makes a write to a closed standard output or error fail, rather than
// end the process. It lasts, since a program also logs as it shuts down.
func SurviveBrokenPipes() {
	if !signal.Ignored(syscall.SIGPIPE) { // Children would inherit signal.Ignore, but not a handler.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
}

// IsBrokenPipe reports whether a write failed because its reader has gone.
func IsBrokenPipe(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

func hasNoReader(out *os.File) bool { return hasHungUp(out, unix.PollFd{Events: unix.POLLOUT}) }
func hasNoWriter(in *os.File) bool  { return hasHungUp(in, unix.PollFd{Events: unix.POLLIN}) }

// hasHungUp is false for a file or a terminal. macOS reports a hang-up only for the
// direction that p asks about.
func hasHungUp(f *os.File, p unix.PollFd) bool {
	if info, err := f.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return false
	}
	control(f, func(fd uintptr) {
		p.Fd = int32(fd)
		p = pollNow(p)
	})
	return p.Revents&(unix.POLLHUP|unix.POLLERR) != 0
}

// pollNow fills in the events that are pending.
func pollNow(p unix.PollFd) unix.PollFd {
	fds := []unix.PollFd{p}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0]
		}
	}
}
