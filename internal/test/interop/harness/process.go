package harness

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
)

const (
	startLimit = time.Minute
	stopLimit  = 30 * time.Second
	maxOutput  = 1 << 20
)

// FreeAddr returns the loopback address of a [testenv.FreePort].
func FreeAddr(t testing.TB) string {
	t.Helper()
	return "127.0.0.1:" + testenv.FreePort(t)
}

// Command describes a long-running program.
type Command struct {
	Path string
	Args []string
	Env  []string // added to the test's own
	Dir  string
	Addr string // if set, starting waits until it accepts connections
}

// Process is a running Command. Only Output is safe for concurrent use.
type Process struct {
	Command
	t      testing.TB
	state  string // stands in for the user's state folder
	output tail
	cmd    *exec.Cmd
	exited chan struct{}
	err    error
}

// Start runs c until the test ends. If the test fails, the output is logged. The
// process has a state folder of its own, which lasts over restarts.
func Start(t testing.TB, c Command) *Process {
	t.Helper()
	p := &Process{Command: c, t: t, state: t.TempDir()}
	t.Cleanup(func() {
		_ = p.Stop() // a test that cares how it ends calls Stop itself
		if out := p.Output(); t.Failed() && out != "" {
			t.Logf("output of %s %s:\n%s", p.Path, strings.Join(p.Args, " "), out)
		}
	})
	p.Restart()
	return p
}

// Program builds the program in a folder. A command may follow the folder's name, as in
// "cmd/tenon gateway".
func Program(t testing.TB, program string) Command {
	t.Helper()
	words := strings.Fields(program)
	return Command{Path: Build(t, words[0]), Args: words[1:]}
}

// Serve starts a [Program] with "-http ADDR" on a free address, then args.
func Serve(t testing.TB, program string, env []string, args ...string) *Process {
	t.Helper()
	c := Program(t, program)
	c.Addr, c.Env = FreeAddr(t), env
	c.Args = slices.Concat(c.Args, []string{"-http", c.Addr}, args)
	return Start(t, c)
}

// URL returns the MCP endpoint at the process's address.
func (p *Process) URL() string { return "http://" + p.Addr + "/mcp" }

// PID returns the id of the current run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the current run has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Output returns the last MiB written to stdout and stderr, over all runs.
func (p *Process) Output() string { return p.output.String() }

// Restart stops the process if it runs, and starts its Command again.
func (p *Process) Restart() {
	p.t.Helper()
	_ = p.Stop() // it may have been killed
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Env = slices.Concat(os.Environ(), []string{"XDG_STATE_HOME=" + p.state, "TENON_STORE=", "TENON_KEY="}, p.Env)
	cmd.Dir = p.Dir
	cmd.Stdout, cmd.Stderr = &p.output, &p.output
	cmd.WaitDelay = time.Second // a child may keep the pipes open
	if err := cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		p.err = cmd.Wait()
		close(exited)
	}()
	if p.Addr != "" {
		p.awaitPort()
	}
}

func (p *Process) awaitPort() {
	p.t.Helper()
	limit := time.After(startLimit)
	for {
		if conn, err := net.DialTimeout("tcp", p.Addr, time.Second); err == nil {
			conn.Close()
			return
		}
		select {
		case <-p.exited:
			p.t.Fatalf("%s ended before it listened on %s: %v", p.Path, p.Addr, p.err)
		case <-limit:
			p.t.Fatalf("%s is not listening on %s after %v", p.Path, p.Addr, startLimit)
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// Stop sends SIGTERM, waits, and returns how the process ended: nil for exit
// status 0. A process that still runs after 30 s is killed and fails the test.
func (p *Process) Stop() error {
	if p.cmd == nil {
		return nil
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended
	select {
	case <-p.exited:
	case <-time.After(stopLimit):
		p.t.Errorf("%s still runs %v after SIGTERM", p.Path, stopLimit)
		p.Kill()
	}
	return p.err
}

// Kill ends the process as kill -9 does, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.exited
}

// tail keeps the last maxOutput bytes written to it.
type tail struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (w *tail) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.buf.Write(p)
	w.buf.Next(max(0, w.buf.Len()-maxOutput))
	return len(p), nil
}

func (w *tail) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.buf.String()
}
