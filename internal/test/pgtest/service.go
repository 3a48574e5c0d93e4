package pgtest

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
)

const (
	waitLimit = time.Minute
	maxLogged = 8 << 10
)

// janitorScript reads the id of the running program, a line for each change. Its input ends
// when the test does, however that happens. It then ends the program, and removes the folder
// and the shared memory that a crash has left. PostgreSQL kills its own frozen children.
const janitorScript = `
while read -r line; do pid=$line; done
if [ -n "$pid" ]; then
	kill -QUIT "$pid"; kill -CONT "$pid"
	for i in $(seq 300); do grep -qv ') Z ' "/proc/$pid/stat" || break; sleep 0.1; done
fi
sed -n 7p "$1/data/postmaster.pid" | while read -r key id; do ipcrm -m "$id"; done
rm -rf "$1"`

// A service is a program with a folder and a port of its own.
type service struct {
	t          testing.TB
	dir, port  string
	args       []string
	readyText  string // It is in the log once the program serves.
	stopSignal syscall.Signal
	janitor    io.Writer

	process *os.Process // It is nil unless the program runs.
	exited  chan struct{}
}

func newService(t testing.TB, readyText string) *service {
	t.Helper()
	if runtime.GOOS != "linux" {
		testenv.Missing(t, "needs Linux to run PostgreSQL")
	}
	dir, err := makeFolder()
	if err != nil {
		t.Fatal(err)
	}
	s := &service{t: t, dir: dir, port: testenv.FreePort(t), readyText: readyText, stopSignal: syscall.SIGINT}
	janitor := exec.Command("sh", "-c", janitorScript, "sh", dir)
	janitor.SysProcAttr = attributes()
	input, err := janitor.StdinPipe()
	s.check(err)
	s.check(janitor.Start())
	s.janitor = input
	t.Cleanup(func() {
		if log := s.Log(); t.Failed() {
			t.Logf("log of %s:\n%s", s.Addr(), log[max(0, len(log)-maxLogged):])
		}
		s.Thaw()
		s.end(syscall.SIGQUIT)
		input.Close()
		s.check(janitor.Wait())
	})
	return s
}

func (s *service) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// write creates a file in the folder, and returns its path.
func (s *service) write(name, text string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	s.check(os.WriteFile(path, []byte(text+"\n"), 0o600))
	s.check(handOver(path))
	return path
}

// Log returns what the program has written, over all runs.
func (s *service) Log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log")) // There is none before the first run.
	return string(text)
}

func (s *service) launch(args []string) *exec.Cmd {
	s.t.Helper()
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	s.check(err)
	defer log.Close()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = s.dir, log, log, attributes()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "LC_ALL=C"}
	s.check(cmd.Start())
	fmt.Fprintln(s.janitor, cmd.Process.Pid)
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // ProcessState has the outcome.
		fmt.Fprintln(s.janitor)
		close(exited)
	}()
	return cmd
}

// prepare runs a program to its end.
func (s *service) prepare(args ...string) {
	s.t.Helper()
	cmd := s.launch(args)
	s.await(args[0]+" to finish", s.hasExited)
	if s.process = nil; !cmd.ProcessState.Success() {
		s.t.Fatalf("%s: %v", args[0], cmd.ProcessState)
	}
}

func (s *service) start() {
	s.t.Helper()
	earlier := len(s.Log())
	s.launch(s.args)
	s.await(s.args[0]+" to start", func() bool { return s.hasExited() || strings.Contains(s.Log()[earlier:], s.readyText) })
	if s.hasExited() {
		s.t.Fatalf("%s ended as it started", s.args[0])
	}
}

func (s *service) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

func (s *service) await(what string, done func() bool) {
	s.t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > waitLimit {
			s.t.Fatalf("waited %v for %s", waitLimit, what)
		}
	}
}

func (s *service) end(signal syscall.Signal) {
	s.t.Helper()
	if s.process != nil {
		_ = s.process.Signal(signal) // It fails only if the program has ended.
		s.await("the program to end", s.hasExited)
		s.process = nil
	}
}

// Stop ends the program cleanly, if it runs. Its connections are closed.
func (s *service) Stop() {
	s.t.Helper()
	s.Thaw()
	s.end(s.stopSignal)
}

// Crash ends all of the program's processes as kill -9 does.
func (s *service) Crash() {
	s.t.Helper()
	if s.process == nil {
		return
	}
	s.Freeze() // No process sees another one end.
	for _, child := range children(s.process.Pid) {
		kill(child)
		s.await("a process to end", func() bool { return !inState(child, "RSDT") })
	}
	s.end(syscall.SIGKILL)
}

// Restart stops the program if it runs, and starts it with the same data and address.
func (s *service) Restart() {
	s.t.Helper()
	s.Stop()
	s.start()
}

// Freeze suspends all of the program's processes. Connections stay open and get no reply,
// as when a machine loses power.
func (s *service) Freeze() {
	s.t.Helper()
	freeze := func(pid int) {
		suspend(pid)
		s.await("a process to stop", func() bool { return !inState(pid, "RSD") })
	}
	freeze(s.process.Pid) // It starts no more children.
	for _, child := range children(s.process.Pid) {
		freeze(child)
	}
}

// Thaw undoes Freeze.
func (s *service) Thaw() {
	if s.process != nil && !s.hasExited() {
		for _, pid := range append(children(s.process.Pid), s.process.Pid) {
			resume(pid)
		}
	}
}

// status returns the state and the parent of a process, or nothing if it is gone.
func status(pid int) (state string, parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	_, _ = fmt.Sscan(string(text[strings.LastIndexByte(string(text), ')')+1:]), &state, &parent)
	return state, parent
}

func inState(pid int, states string) bool {
	state, _ := status(pid)
	return strings.ContainsAny(state, states)
}

// children is needed because each of PostgreSQL's processes has a group of its own.
func children(pid int) []int {
	var found []int
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if child, err := strconv.Atoi(entry.Name()); err == nil {
			if _, parent := status(child); parent == pid {
				found = append(found, child)
			}
		}
	}
	return found
}
