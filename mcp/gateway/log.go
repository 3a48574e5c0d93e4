package gateway

import (
	"bytes"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// maxWarnings bounds the different warnings about the entries of one upstream.
const maxWarnings = 256

// warnings logs the faults in the entries of a list, which each list would show again.
type warnings struct {
	log *slog.Logger

	mu   sync.Mutex
	seen map[[2]string]bool
}

func (w *warnings) once(message, name string, args ...any) {
	key := [2]string{message, fmt.Sprintf("%.256s", name)}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen[key] || len(w.seen) == maxWarnings {
		return
	}
	if w.seen == nil {
		w.seen = map[[2]string]bool{}
	}
	w.seen[key] = true
	w.log.With("name", key[1]).Warn(message, args...)
}

// loggingStderr gives a command that has no Stderr one that writes to log.
func loggingStderr(to client.Endpoint, log *slog.Logger) client.Endpoint {
	if pointer, ok := to.(*client.Command); ok {
		to = *pointer
	}
	if command, ok := to.(client.Command); ok && command.Stderr == nil {
		command.Stderr = &lineLog{log: log}
		return command
	}
	return to
}

const (
	// maxLogLine is where a longer line is split.
	maxLogLine = 8 << 10
	// lineWait is how long the rest of a line is waited for. A crash may leave one unfinished.
	lineWait = 200 * time.Millisecond
)

// A lineLog is a writer that makes a log record of each line.
type lineLog struct {
	log *slog.Logger

	mu    sync.Mutex
	line  []byte
	timer *time.Timer
}

func (l *lineLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for rest := p; len(rest) > 0; {
		text, _, ended := bytes.Cut(rest[:min(len(rest), maxLogLine-len(l.line))], []byte("\n"))
		l.line, rest = append(l.line, text...), rest[len(text):]
		if ended {
			rest = rest[1:]
		}
		if ended || len(l.line) == maxLogLine {
			l.flush()
		}
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	if len(l.line) > 0 {
		l.timer = time.AfterFunc(lineWait, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.flush()
		})
	}
	return len(p), nil
}

func (l *lineLog) flush() {
	if line := bytes.TrimRight(l.line, " \r"); len(line) > 0 {
		l.log.Info("gateway: stderr", "line", string(line))
	}
	l.line = l.line[:0]
}
