package clientcmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/protocol"
)

// A terminal is the program's three streams. Results go to out, and all else to err.
type terminal struct {
	in       io.Reader
	out, err io.Writer

	inIsKeyboard, outIsScreen, errIsScreen bool
	interrupt                              <-chan struct{}

	asking  sync.Mutex // Held for a whole question.
	reading sync.Once
	lines   chan string

	writing      sync.Mutex
	showProgress bool // Under writing: the last line of err is progress, to be replaced.
}

func newTerminal(in io.Reader, out, err io.Writer) *terminal {
	return &terminal{in: in, out: out, err: err, inIsKeyboard: isDevice(in), outIsScreen: isDevice(out), errIsScreen: isDevice(err)}
}

func isDevice(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return strings.Join(strings.Fields(line), " ")
}

// Write writes to err, in place of any progress.
func (t *terminal) Write(p []byte) (int, error) {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.clearProgress()
	return t.err.Write(p)
}

// endProgress takes the last progress off the screen.
func (t *terminal) endProgress() {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.clearProgress()
}

func (t *terminal) clearProgress() {
	if t.showProgress {
		fmt.Fprint(t.err, "\r\x1b[K")
		t.showProgress = false
	}
}

func (t *terminal) notef(format string, args ...any) {
	fmt.Fprintln(t, command.Printable(fmt.Sprintf(format, args...)))
}

func (t *terminal) progress(p *protocol.ProgressParams) {
	text := firstLine(p.Message)
	if p.Total > 0 {
		text = fmt.Sprintf("%3.0f%% %s", 100*p.Progress/p.Total, text)
	} else if text == "" {
		text = fmt.Sprint(p.Progress)
	}
	if !t.errIsScreen {
		t.notef("%s", strings.TrimSpace(text))
		return
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	t.clearProgress()
	fmt.Fprintf(t.err, "%.78s", command.Printable(text))
	t.showProgress = true
}

// print writes a result. Only a screen gets it changed.
func (t *terminal) print(text string) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	t.clearProgress()
	if t.outIsScreen {
		text = command.Printable(text)
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	_, err := io.WriteString(t.out, text)
	return err
}

// readLine returns io.EOF at the end of the input.
func (t *terminal) readLine(done <-chan struct{}, prompt string) (string, error) {
	t.reading.Do(func() {
		t.lines = make(chan string)
		go func() { // A read cannot be interrupted, so it has a goroutine of its own.
			defer close(t.lines)
			for in := bufio.NewReader(t.in); ; {
				line, _ := in.ReadString('\n')
				if line == "" {
					return
				}
				t.lines <- strings.TrimRight(line, "\r\n")
			}
		}()
	})
	fmt.Fprint(t, command.Printable(prompt))
	select {
	case line, ok := <-t.lines:
		if !ok || !t.inIsKeyboard {
			fmt.Fprintln(t)
		}
		if !ok {
			return "", io.EOF
		}
		return line, nil
	case <-done:
		fmt.Fprintln(t)
		return "", context.Canceled
	}
}
