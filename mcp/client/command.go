package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/jsonrpc"
)

// exitGrace is how long a subprocess has for each step of stopping.
const exitGrace = 2 * time.Second

// A Command is an [Endpoint] that runs a server as a subprocess, with no shell.
// To stop it, the client closes its input, after 2 s sends SIGTERM, and after 2 s
// more kills it. On Unix the signals go to its children too, and children that
// outlive the server get the same two signals, however the server ended. On Windows
// the server and its children are killed together, and also when this process dies.
//
// On Windows a .cmd or .bat file, such as npx, has to be run by cmd.exe. Its arguments
// are quoted so that they arrive unchanged. One with a line break is refused.
type Command struct {
	// Path, if it has no slash, is looked up in the absolute folders of Env's PATH, and
	// then in this process's PATH.
	Path string
	Args []string
	// Env and Dir are as in [exec.Cmd]: a nil Env is this process's.
	Env []string
	Dir string
	// Stderr gets the server's log. The default is this process's standard error.
	Stderr io.Writer
	// Rules ban tools and set timeouts.
	Rules Rules
}

func (c Command) open(_ context.Context, opts linkOptions) (link, error) {
	if _, err := os.Stat(c.Dir); c.Dir != "" && err != nil { // Start would blame the program.
		return nil, lost(fmt.Errorf("the directory to run %s in: %w", c.Path, err))
	}
	cmd := exec.Command(c.program(), c.Args...)
	cmd.Args[0] = c.Path
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.WaitDelay = c.Env, c.Dir, c.Stderr, exitGrace
	if c.Stderr == nil {
		cmd.Stderr = os.Stderr
	}
	// Not StdoutPipe, which Wait closes while replies may still be unread.
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, lost(err)
	}
	defer func() { _ = childOut.Close() }()
	cmd.Stdout = childOut
	childIn, stdin, err := os.Pipe()
	if err != nil {
		_ = stdout.Close()
		return nil, lost(err)
	}
	defer func() { _ = childIn.Close() }()
	cmd.Stdin = childIn
	g, err := startGroup(cmd)
	if err != nil {
		_, _ = stdout.Close(), stdin.Close()
		return nil, lost(err)
	}
	p := &process{cmd: cmd, group: g, stdout: stdout, exited: make(chan struct{}), groupEnded: make(chan struct{})}
	// The server may write until it exits, so stdout outlives the stream.
	lines, longest := clip(struct{ io.Reader }{stdout}, opts.limit)
	p.Stream = jsonrpc.NewLineStream(lines, stdin, &jsonrpc.LineOptions{MaxMessageBytes: longest})
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome.
		_ = stdin.Close()
		close(p.exited)
		// A child of the server may hold the pipe open.
		_ = stdout.SetReadDeadline(time.Now().Add(exitGrace))
		g.end()
		close(p.groupEnded)
	}()
	return newStreamLink(p, &waitlist{log: opts.log}, opts), nil
}

// program returns the file that Env's PATH gives for Path, or else Path.
func (c Command) program() string {
	if filepath.Base(c.Path) != c.Path {
		return c.Path
	}
	var folders string
	for _, pair := range c.Env { // The last one counts.
		if name, value, _ := strings.Cut(pair, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			folders = value
		}
	}
	for _, folder := range filepath.SplitList(folders) {
		if !filepath.IsAbs(folder) { // As in package exec, the working directory supplies no program.
			continue
		}
		if found, err := exec.LookPath(filepath.Join(folder, c.Path)); err == nil {
			return found
		}
	}
	return c.Path
}

// A process is the stream of a subprocess.
type process struct {
	jsonrpc.Stream
	cmd        *exec.Cmd
	group      *group
	stdout     *os.File
	exited     chan struct{}
	groupEnded chan struct{} // Closed after exited, once no child of the server is left.
	stopping   sync.Once
}

func (p *process) Read() ([]byte, error) {
	data, err := p.Stream.Read()
	if err != nil && !errors.Is(err, jsonrpc.ErrTooLarge) {
		err = p.explain(err)
	}
	return data, err
}

func (p *process) Write(message []byte) error {
	if err := p.Stream.Write(message); err != nil {
		return p.explain(err)
	}
	return nil
}

// explain replaces a broken pipe by the exit that caused it.
func (p *process) explain(err error) error {
	if p.exitsSoon() {
		return fmt.Errorf("%s ended: %v", p.cmd.Args[0], p.cmd.ProcessState)
	}
	return err
}

func (p *process) exitsSoon() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(exitGrace):
		return false
	}
}

func (p *process) Close() error {
	p.stopping.Do(func() {
		go func() { _ = p.Stream.Close() }() // It waits for a server that does not read.
		if !p.exitsSoon() {
			p.group.terminate()
			p.exitsSoon()
			p.group.kill()
		}
		<-p.groupEnded
		_ = p.stdout.Close()
	})
	return nil
}
