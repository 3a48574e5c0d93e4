package host

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// find returns the host and the launchers between it and this process. With no host, the parent
// is the one launcher.
func find(in, out *os.File) (found []process) {
	host := hostOf(in, out)
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		if fd, err := unix.PidfdOpen(pid, 0); err == nil && pid == host {
			found = append(found, pidfd(fd))
		} else if err == nil {
			found = append(found, launcher{pidfd(fd), pid})
		}
		if pid == host || host == 0 {
			break
		}
	}
	return found
}

// hostOf returns the ancestor that writes in, unless that one could be a launcher that relays its own
// input. It then returns the farthest that writes in or reads out, or 0.
func hostOf(in, out *os.File) (host int) {
	writer, reader := otherEndOf(in, 0o200), otherEndOf(out, 0o400)
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		if writes := writer.isHeldBy(pid); writes && !couldRelay(pid) {
			return pid
		} else if writes || reader.isHeldBy(pid) {
			host = pid
		}
	}
	return host
}

// couldRelay reports whether a process's own input comes from another process.
func couldRelay(pid int) bool {
	info, err := os.Stat(fmt.Sprintf("/proc/%d/fd/0", pid))
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}

// An end is one end of a pipe or a socket.
type end struct {
	name  string      // As a link in /proc has it.
	mode  fs.FileMode // That link's, which says how the file was opened.
	maker int         // Of a socket.
}

func otherEndOf(f *os.File, mode fs.FileMode) end {
	e := end{mode: mode}
	control(f, func(fd uintptr) {
		e.name, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			e.maker = int(peer.Pid)
		}
	})
	return e
}

// isHeldBy is false for a named pipe, whose users may come and go, and for a pipe in another
// user's process.
func (e end) isHeldBy(pid int) bool {
	if !strings.HasPrefix(e.name, "pipe:") {
		return e.maker == pid
	}
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	fds, _ := os.ReadDir(dir)
	return slices.ContainsFunc(fds, func(fd fs.DirEntry) bool {
		if name, _ := os.Readlink(dir + fd.Name()); name != e.name {
			return false
		}
		link, err := fd.Info()
		return err == nil && link.Mode()&e.mode != 0
	})
}

// parentOf returns 0 if a process has no parent that this one can see.
func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}

// A pidfd becomes readable when all threads of its process have exited.
type pidfd int32

func (p pidfd) hasExited() bool {
	return pollNow(unix.PollFd{Fd: int32(p), Events: unix.POLLIN}).Revents&unix.POLLIN != 0
}

func (p pidfd) close() { _ = unix.Close(int(p)) }
