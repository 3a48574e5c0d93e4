//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A process is one running server.
type process struct {
	cmd     *exec.Cmd
	stdin   io.Writer
	stdout  *bufio.Reader
	fixedID int // The id of every reply of the bare server.
}

func start(program string, args ...string) (*process, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	return &process{cmd: cmd, stdin: stdin, stdout: bufio.NewReaderSize(stdout, 64<<10)}, cmd.Start()
}

// addr reads the address that an HTTP server prints.
func (p *process) addr() (string, error) {
	line, err := p.stdout.ReadString('\n')
	return strings.TrimSpace(line), err
}

func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// cpu returns the user and system time of all of its threads.
func (p *process) cpu() (time.Duration, error) {
	const schedulerClock = 2 // With the pid, this is the id that clock_getcpuclockid gives.
	var t unix.Timespec
	err := unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// peakKiB returns its largest resident size.
func (p *process) peakKiB() (kib int, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kib)
	return kib, err
}
