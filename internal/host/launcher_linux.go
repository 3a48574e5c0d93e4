package host

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A launcher is a process that started the server, and is not known to be its host. It may
// finish while the host goes on. If it is killed, the server was meant to end with it.
type launcher struct {
	pidfd
	pid int
}

// hasExited is true only for a launcher that was killed. SIGHUP is what nohup is meant to outlast.
func (l launcher) hasExited() bool {
	if !l.pidfd.hasExited() {
		return false
	}
	status := l.status()
	return status.Signaled() && status.Signal() != unix.SIGHUP
}

// status returns 0 where it is unknown, as it is before Linux 6.15 once the process is reaped.
func (l launcher) status() unix.WaitStatus {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", l.pid))
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if unix.PidfdSendSignal(int(l.pidfd), 0, nil, 0) == nil { // It is a zombie, so that was its file.
		info.Exit_code = exitCodeIn(string(stat))
	} else if unix.IoctlPidfdInfo(int(l.pidfd), &info) != nil {
		return 0
	}
	return unix.WaitStatus(info.Exit_code)
}

// exitCodeIn reads field 52 of a stat file. The second is a name, which may hold spaces.
func exitCodeIn(stat string) int32 {
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < 50 {
		return 0
	}
	code, _ := strconv.ParseInt(fields[49], 10, 32)
	return int32(code)
}
