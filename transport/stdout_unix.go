//go:build unix

package transport

import (
	"os"

	"golang.org/x/sys/unix"
)

// claimStdout returns the real standard output, and points its descriptor at
// standard error, which also catches C code and loggers made earlier.
func claimStdout() (out *os.File, restore func(), err error) {
	stdout := int(os.Stdout.Fd())
	fd, err := unix.Dup(stdout)
	if err != nil {
		return nil, nil, err
	}
	unix.CloseOnExec(fd)
	out = os.NewFile(uintptr(fd), "stdout")
	if err := unix.Dup2(unix.Stderr, stdout); err != nil {
		_ = out.Close()
		return nil, nil, err
	}
	return out, func() {
		_ = unix.Dup2(fd, stdout)
		_ = out.Close()
	}, nil
}
