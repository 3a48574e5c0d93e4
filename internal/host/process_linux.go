package host

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// find returns the host and the launchers between it and this process. With no host, the parent
// is the one launcher.
func find(in, _ *os.File) (found []process) {
	host := hostOf(in)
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

// hostOf returns the ancestor that is at the other end of in, or 0. A named pipe has no host,
// since its writers may come and go.
func hostOf(in *os.File) (host int) {
	var name string
	var peer *unix.Ucred
	control(in, func(fd uintptr) {
		name, _ = os.Readlink(fmt.Sprint("/proc/self/fd/", fd))
		peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	})
	for pid := os.Getppid(); pid > 0; pid = parentOf(pid) {
		reads, writes := false, peer != nil && int(peer.Pid) == pid
		if strings.HasPrefix(name, "pipe:") {
			reads, writes = endsHeld(pid, name)
		}
		if writes {
			host = pid
		}
		if writes && !reads { // One that holds both ends may be a launcher that has inherited them.
			break
		}
	}
	return host
}

// parentOf returns 0 if a process has no parent that this one can see.
func parentOf(pid int) (parent int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	_, _ = fmt.Sscan(rest, &parent)
	return parent
}

// endsHeld reports which ends of a pipe a process holds. It sees none in another user's.
func endsHeld(pid int, pipe string) (reads, writes bool) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	fds, _ := os.ReadDir(dir)
	for _, fd := range fds {
		if name, _ := os.Readlink(dir + fd.Name()); name != pipe {
			continue
		}
		if link, err := fd.Info(); err == nil { // Its mode says how the file was opened.
			reads, writes = reads || link.Mode()&0o400 != 0, writes || link.Mode()&0o200 != 0
		}
	}
	return reads, writes
}

// A pidfd becomes readable when all threads of its process have exited.
type pidfd int32

func (p pidfd) hasExited() bool {
	return pollNow(unix.PollFd{Fd: int32(p), Events: unix.POLLIN}).Revents&unix.POLLIN != 0
}

func (p pidfd) close() { _ = unix.Close(int(p)) }
