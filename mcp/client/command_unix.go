//go:build unix

package client

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate gives the server a process group, so that a launcher such as npx is
// stopped with its children, and Ctrl-C leaves the stopping to this process.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminate(p *os.Process) { _ = syscall.Kill(-p.Pid, syscall.SIGTERM) }

func kill(p *os.Process) {
	_ = syscall.Kill(-p.Pid, syscall.SIGKILL)
	_ = p.Kill() // It may have left its group.
}
