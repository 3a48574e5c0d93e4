//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A lab holds the servers of one load. Its context bounds the load.
type lab struct {
	ctx     context.Context
	redis   string
	cap     int64
	servers []*process
}

// A process is a server, which is killed if its resident memory passes the cap.
type process struct {
	lab    *lab
	cmd    *exec.Cmd
	url    string
	stdin  io.Writer
	stdout io.Reader
	peak   atomic.Int64
	exited chan struct{}
	err    error // Set before exited is closed.
}

func (l *lab) start(opts serverOptions) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, _ := json.Marshal(opts) // It holds only text and flags.
	p := &process{lab: l, cmd: exec.CommandContext(l.ctx, self, "-serve", string(encoded)), exited: make(chan struct{})}
	stdin, err1 := p.cmd.StdinPipe()
	stdout, err2 := p.cmd.StdoutPipe()
	logs, err3 := p.cmd.StderrPipe()
	if err := errors.Join(err1, err2, err3, p.cmd.Start()); err != nil {
		return nil, err
	}
	p.stdin, p.stdout, l.servers = stdin, stdout, append(l.servers, p)
	go p.watch()
	var first struct{ URL string }
	err = json.NewDecoder(logs).Decode(&first)
	go func() {
		_, _ = io.Copy(os.Stderr, logs) // It ends when the server does.
		p.err = p.cmd.Wait()
		close(p.exited)
	}()
	if p.url = first.URL; err != nil {
		return nil, fmt.Errorf("reading the server's URL: %w", err)
	}
	return p, nil
}

func (p *process) watch() {
	for p.measure() <= p.lab.cap {
		select {
		case <-p.exited:
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	_ = p.cmd.Process.Kill() // It may have exited.
}

// measure returns the most resident memory that the kernel has recorded for the server.
func (p *process) measure() int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)) // After the exit, the last figure stands.
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err == nil {
		p.peak.Store(kib << 10)
	}
	return p.peak.Load()
}

// stop sends SIGTERM, and returns nil if the server then exits with status 0.
func (p *process) stop() error {
	err := p.cmd.Process.Signal(syscall.SIGTERM)
	<-p.exited
	return errors.Join(err, p.err)
}

// target returns a client of the server. An empty key makes it anonymous.
func (p *process) target(key string) *target {
	return &target{ctx: p.lab.ctx, server: p, key: key, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}
}

// close kills the servers, and returns the highest peak of memory among them.
func (l *lab) close() (peak int64, err error) {
	for _, p := range l.servers {
		peak = max(peak, p.measure())
		_ = p.cmd.Process.Kill() // It may have exited.
		<-p.exited
	}
	if peak > l.cap || peak == 0 && len(l.servers) > 0 {
		err = fmt.Errorf("a server's peak memory was %d MiB, and the cap is %d", peak>>20, l.cap>>20)
	}
	return peak, err
}

// flood runs a heavy client beside another, which must be served all the while.
func (l *lab) flood(heavy func(*target) (string, error), heavyKey, otherKey string) error {
	p, err := l.start(serverOptions{Auth: heavyKey != ""})
	if err != nil {
		return err
	}
	return whileServing(p.target(otherKey), func() (string, error) { return heavy(p.target(heavyKey)) })
}

// whileServing has another client use the server until work has returned, and once
// more. What work leaves open stays so until the load ends.
func whileServing(other *target, work func() (outcome string, err error)) error {
	done := make(chan error, 1)
	go func() {
		outcome, err := work()
		fmt.Println(outcome)
		done <- err
	}()
	var slowest time.Duration
	for rounds, last := 1, false; ; rounds++ {
		start := time.Now()
		if err := other.useNormally(); err != nil {
			return fmt.Errorf("another client was not served: %w", err)
		}
		if slowest = max(slowest, time.Since(start)); last {
			fmt.Printf("another client was served %d times, the slowest in %d ms\n", rounds, slowest.Milliseconds())
			return nil
		}
		select {
		case err := <-done:
			if last = true; err != nil {
				return err
			}
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// useNormally makes a small call and runs a task. An authenticated caller has a share
// of memory too, so it also sends and reads something large.
func (t *target) useNormally() error {
	if err := t.expect("echo", `{"text":"small"}`, `"text":"small"`); err != nil {
		return err
	}
	if _, err := t.runTask(10); err != nil || t.key == "" {
		return err
	}
	large := strings.Repeat("x", 100_000)
	return t.expect("echo", `{"text":"`+large+`"}`, large)
}
