package transport_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
)

// The processes of these tests tell what happens to them on descriptor 3, which ends when all have exited.
func init() {
	roles["reporter"] = serveAndReport
	roles["host"] = hostAndLeak
}

func serveAndReport() {
	events := os.NewFile(3, "events")
	syscall.CloseOnExec(3)
	var filled atomic.Bool
	srv := mcp.NewServer("reporter", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "work"}, func(ctx context.Context, j job) (string, error) {
		switch j.Text {
		case "hang":
			fmt.Fprintln(events, "started")
			<-ctx.Done()
			filled.Store(true)
			fmt.Fprintln(events, "cancelled")
			return strings.Repeat("x", 512<<10), nil // More than a pipe holds.
		case "slow":
			select {
			case <-time.After(severalChecks):
			case <-ctx.Done():
				return "", ctx.Err()
			}
		case "log":
			slog.Info("lost")
			log.Print("lost")
			fmt.Println("lost")
			return fmt.Sprint("child: ", exec.Command("sh", "-c", "kill -PIPE $$").Run()), nil
		case "notify":
			own := make(chan os.Signal, 1)
			signal.Notify(own, syscall.SIGPIPE)
			log.Print("lost")
			<-own
			signal.Stop(own)
			log.Print("lost")
		}
		return "did " + j.Text, nil
	}))
	err := srv.Run(context.Background(), nil)
	log.Print("after serving")
	if !filled.Load() { // The write would wait for the process that holds the pipe.
		fmt.Println()
	}
	fmt.Fprintln(events, "returned", err)
}

// severalChecks is long enough for the server to look for its host twice.
const severalChecks = 1200 * time.Millisecond

// channel returns the ends of a pipe or a socket pair.
func channel(kind string) (r, w *os.File) {
	var fds [2]int
	var err error
	if kind == "socket" {
		fds, err = syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	} else {
		err = syscall.Pipe2(fds[:], syscall.O_CLOEXEC)
	}
	if err != nil {
		panic(err)
	}
	return os.NewFile(uintptr(fds[0]), kind), os.NewFile(uintptr(fds[1]), kind)
}

// hostAndLeak starts a server by a script, and a process that holds the host's ends until
// the test closes its input.
func hostAndLeak() {
	kind, script, holds := os.Args[1], os.Args[2], os.Args[3]
	serverIn, in := channel(kind)
	out, serverOut := channel(kind)
	server := launch(script)
	server.Stdin, server.Stdout, server.ExtraFiles = serverIn, serverOut, []*os.File{os.NewFile(3, "events")}
	syscall.CloseOnExec(3)
	holder := exec.Command("cat")
	holder.Stdin, holder.ExtraFiles = os.Stdin, map[string][]*os.File{"stdin": {in}, "both": {in, out}}[holds]
	for _, cmd := range []*exec.Cmd{server, holder} {
		if err := cmd.Start(); err != nil {
			panic(err)
		}
	}
	fmt.Fprintf(in, "%s\n%s\n", initialize, job{Text: "hang"}.call(1, legacyMeta))
	_ = holder.Wait()
}

// launch returns a shell script in which $0 is the server.
func launch(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script, os.Args[0])
	cmd.Env = self("reporter").Env
	return cmd
}

// start returns the events of a command and its children. It closes the files that it gives away.
func start(t *testing.T, cmd *exec.Cmd, given ...*os.File) *bufio.Reader {
	t.Helper()
	events, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.ExtraFiles = append([]*os.File{w}, cmd.ExtraFiles...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for _, f := range append(given, w) {
		f.Close()
	}
	_ = events.SetReadDeadline(time.Now().Add(20 * time.Second)) // Less than DrainTimeout and WriteTimeout.
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		events.Close()
	})
	return bufio.NewReader(events)
}

func wantLine(t *testing.T, from *bufio.Reader, want string) {
	t.Helper()
	line, err := from.ReadString('\n')
	if err != nil {
		t.Fatalf("waiting for %q: %v", want, err)
	}
	wire.WantText(t, line, want)
}

func wantExit(t *testing.T, events *bufio.Reader) {
	t.Helper()
	wantLine(t, events, "returned <nil>")
	if rest, err := io.ReadAll(events); err != nil {
		t.Fatalf("still running after %q: %v", rest, err)
	}
}

// A hosted is a server whose host is the test. Its standard error is closed.
type hosted struct {
	in, out         *os.File
	replies, events *bufio.Reader
}

func hostServer(t *testing.T, kind string, cmd *exec.Cmd) *hosted {
	serverIn, in := channel(kind)
	out, serverOut := channel(kind)
	logs, serverErr := channel(kind)
	logs.Close()
	t.Cleanup(func() { in.Close(); out.Close() })
	cmd.Stdin, cmd.Stdout, cmd.Stderr = serverIn, serverOut, serverErr
	h := &hosted{in, out, bufio.NewReader(out), start(t, cmd, serverIn, serverOut, serverErr)}
	fmt.Fprintln(in, initialize)
	wantLine(t, h.replies, "serverInfo")
	return h
}

func (h *hosted) call(text string) { fmt.Fprintln(h.in, job{Text: text}.call(1, legacyMeta)) }

func overEachKind(t *testing.T, name string, test func(t *testing.T, kind string)) {
	for _, kind := range []string{"pipe", "socket"} {
		t.Run(name+"/"+kind, func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

func TestClosedStderr(t *testing.T) {
	overEachKind(t, "logs", func(t *testing.T, kind string) {
		h := hostServer(t, kind, self("reporter"))
		h.call("log")
		wantLine(t, h.replies, "child: signal: broken pipe")
		h.call("notify")
		wantLine(t, h.replies, "did notify")
		h.in.Close()
		wantExit(t, h.events)
	})
}

func TestClosedStdout(t *testing.T) {
	overEachKind(t, "idle", func(t *testing.T, kind string) {
		h := hostServer(t, kind, self("reporter"))
		h.out.Close()
		wantExit(t, h.events)
	})
	overEachKind(t, "draining", func(t *testing.T, kind string) {
		h := hostServer(t, kind, self("reporter"))
		h.call("hang")
		wantLine(t, h.events, "started")
		h.in.Close()
		h.out.Close()
		wantLine(t, h.events, "cancelled")
		wantExit(t, h.events)
	})
	t.Run("shut down for reading", func(t *testing.T) { // Only a write shows that.
		h := hostServer(t, "socket", self("reporter"))
		if err := syscall.Shutdown(int(h.out.Fd()), syscall.SHUT_RD); err != nil {
			t.Fatal(err)
		}
		h.call("nothing")
		wantExit(t, h.events)
	})
}

func TestHostDies(t *testing.T) {
	for name, tc := range map[string]struct{ script, holds string }{
		"stdin is held":    {`exec "$0"`, "stdin"},
		"both are held":    {`exec "$0"`, "both"},
		"behind a wrapper": {`"$0"; true`, "both"},
		"output to a file": {`exec "$0" >/dev/null`, "stdin"},
		"behind tee":       {`exec 5<&0; tee /dev/null <&5 3>&- | "$0" & exec 3>&-; wait`, "both"},
	} {
		overEachKind(t, name, func(t *testing.T, kind string) {
			host := self("host")
			host.Args = append(host.Args, kind, tc.script, tc.holds)
			holding, release := channel("pipe")
			defer release.Close()
			host.Stdin = holding
			events := start(t, host, holding)
			wantLine(t, events, "started")
			if err := host.Process.Kill(); err != nil { // It stays a zombie.
				t.Fatal(err)
			}
			wantLine(t, events, "cancelled")
			wantExit(t, events)
		})
	}
}

func TestHostExitsWhileOthersKeepBothStreams(t *testing.T) {
	replies, serverOut := channel("pipe")
	defer replies.Close()
	host := launch(`exec bash -c 'exec 5> >("$0"); sleep 60 3>&- & echo "$1" >&5; read -r -u 4 _' "$0" "$1"`)
	staying, leave := channel("pipe")
	host.Args, host.Stdout, host.ExtraFiles = append(host.Args, initialize), serverOut, []*os.File{staying}
	events := start(t, host, serverOut, staying)
	wantLine(t, bufio.NewReader(replies), "serverInfo")
	leave.Close()
	wantExit(t, events)
}

func TestLauncherIsKilled(t *testing.T) {
	for _, reaped := range []bool{false, true} {
		overEachKind(t, fmt.Sprint("reaped=", reaped), func(t *testing.T, kind string) {
			launcher := launch(`"$0"; true`)
			h := hostServer(t, kind, launcher)
			fd, err := unix.PidfdOpen(launcher.Process.Pid, 0)
			if err != nil {
				t.Fatal(err)
			}
			defer unix.Close(fd)
			if err := launcher.Process.Kill(); err != nil {
				t.Fatal(err)
			}
			if reaped {
				_ = launcher.Wait()
				if unix.IoctlPidfdInfo(fd, &unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}) != nil {
					h.call("slow") // Before Linux 6.15, it passes for a launcher that has finished.
					wantLine(t, h.replies, "did slow")
					return
				}
			}
			wantExit(t, h.events)
		})
	}
}

func TestHostIsStillThere(t *testing.T) {
	for name, script := range map[string]string{
		"launcher exits":          `exec 5<&0; "$0" <&5 & read -r _ <&4`,
		"launcher leaks our end":  `exec 5<&0; [ -p /dev/stdin ] && exec 6>/dev/stdin; "$0" <&5 6>&- & read -r _ <&4`,
		"launcher relays input":   `exec bash -c 'exec 5> >("$0"); cat <&0 >&5 & read -r _ <&4' "$0"`,
		"launcher relays output":  `exec bash -c 'exec 6<&0; exec 5< <("$0" <&6); cat <&5 & read -r _ <&4' "$0"`,
		"launcher has gone early": `exec 5<&0; ("$0" <&5 &)`,
	} {
		overEachKind(t, name, func(t *testing.T, kind string) {
			launcher := launch(script)
			staying, leave := channel("pipe")
			defer staying.Close()
			launcher.ExtraFiles = []*os.File{staying}
			h := hostServer(t, kind, launcher)
			leave.Close()
			h.call("slow")
			wantLine(t, h.replies, "did slow")
		})
	}
	t.Run("one socket, half closed", func(t *testing.T) {
		t.Parallel()
		ours, theirs := channel("socket")
		defer ours.Close()
		cmd := self("reporter")
		cmd.Stdin, cmd.Stdout = theirs, theirs
		events, replies := start(t, cmd, theirs), bufio.NewReader(ours)
		fmt.Fprintf(ours, "%s\n%s\n", initialize, job{Text: "slow"}.call(1, legacyMeta))
		if err := syscall.Shutdown(int(ours.Fd()), syscall.SHUT_WR); err != nil {
			t.Fatal(err)
		}
		wantLine(t, replies, "serverInfo")
		wantLine(t, replies, "did slow")
		wantExit(t, events)
	})
	t.Run("replies go to a file after the host's exit", func(t *testing.T) {
		t.Parallel()
		file := filepath.Join(t.TempDir(), "replies")
		// The shell holds the only writing end of the server's input, and exits at the first reply.
		cmd := launch(`echo | { exec 5</dev/stdin 6>/dev/stdin 0</dev/null; "$0" <&5 6>&- >"$1" &
			printf '%s\n%s\n' "$2" "$3" >&6; until [ -s "$1" ]; do sleep 0.05; done; }`)
		cmd.Args = append(cmd.Args, file, initialize, job{Text: "slow"}.call(1, legacyMeta))
		wantExit(t, start(t, cmd))
		replies, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		wire.WantText(t, string(replies), "did slow")
	})
}
