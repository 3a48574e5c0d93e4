// Package msglog writes the messages that a transport.Handler receives and sends to
// a file, as JSON lines, without their credentials.
package msglog

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/transport"
)

// Variable is the environment variable that names the file if no option does.
const Variable = "TENON_MESSAGE_LOG"

// A Log is safe for concurrent use. It holds no file open, so it needs no closing, and
// its file may be deleted or shared with other processes.
type Log struct {
	path, server string
	logger       *slog.Logger
	exchanges    atomic.Int64
	conns        sync.Map // The *secrets of each open connection, by its id.

	mu      sync.Mutex
	failing bool
}

// New returns the log of a server at path, or else at the path in [Variable]. It
// returns nil if both are empty. Failures to write go to logger.
func New(path, server string, logger *slog.Logger) *Log {
	if path = cmp.Or(path, os.Getenv(Variable)); path == "" {
		return nil
	}
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	l := &Log{path: path, server: server, logger: logger}
	logger.Warn("mcp: writing every message to a file, arguments and results included", "path", path)
	l.write(nil)
	return l
}

// A line is one message in the file.
type line struct {
	Time     time.Time       `json:"time"`
	Server   string          `json:"server"`
	Session  string          `json:"session,omitzero"`
	Exchange int64           `json:"exchange"`
	From     string          `json:"from"`
	Status   int             `json:"status,omitzero"`
	Message  json.RawMessage `json:"message,omitzero"`
	Text     string          `json:"text,omitzero"`  // In place of a message that is not JSON.
	Error    string          `json:"error,omitzero"` // Why a message could not be read.
}

// Handle passes an exchange to next, and logs what it brings and what is sent for it.
func (l *Log) Handle(ctx context.Context, ex *transport.Exchange, next func(context.Context, *transport.Exchange) transport.Outcome) transport.Outcome {
	r := &recorder{log: l, number: l.exchanges.Add(1), next: ex.Sender}
	r.secrets.addHeader(ex.Header)
	r.join(ex.SessionID)
	r.join(ex.Conn)
	if stream, ok := l.conns.Load(ex.Conn); ok { // The reply to a post goes out on its stream.
		stream.(*secrets).addHeader(ex.Header)
	}
	if ex.Err != nil {
		r.record(line{From: "client", Error: ex.Err.Error()}, nil)
	} else if ex.Op == transport.OpMessage {
		r.record(line{From: "client"}, ex.Body)
	}
	if ex.Sender != nil {
		ex.Sender = r
		defer func() { ex.Sender = r.next }()
	}
	out := next(ctx, ex)
	if id := r.opened.Load(); id != nil {
		l.conns.Delete(*id)
	}
	r.join(out.SessionID)
	sent := line{From: "server"}
	if ex.Header != nil {
		sent.Status = out.Status
	}
	if len(out.Reply) > 0 || sent.Status >= 400 {
		r.record(sent, out.Reply)
	}
	return out
}

// A recorder logs one exchange, and stands in for its Sender.
type recorder struct {
	log     *Log
	number  int64
	next    transport.Sender
	secrets secrets
	session atomic.Pointer[string] // A hash, which cannot be used to join the session.
	opened  atomic.Pointer[string] // The id of the connection that the exchange holds.
}

// join notes the id of the exchange's session or connection.
func (r *recorder) join(id string) {
	if id != "" {
		r.secrets.add(id)
		sum := sha256.Sum256([]byte(id))
		r.session.Store(new(hex.EncodeToString(sum[:4])))
	}
}

func (r *recorder) Send(e transport.Event) error {
	if e.Conn != "" {
		r.join(e.Conn)
		r.opened.Store(&e.Conn)
		r.log.conns.Store(e.Conn, &r.secrets)
	}
	if len(e.Data) > 0 {
		r.record(line{From: "server"}, e.Data)
	}
	return r.next.Send(e)
}

func (r *recorder) record(entry line, message []byte) {
	entry.Time, entry.Server, entry.Exchange = time.Now().UTC(), r.log.server, r.number
	if session := r.session.Load(); session != nil {
		entry.Session = *session
	}
	known := r.secrets.list()
	if entry.Message = redactJSON(message, known); entry.Message == nil {
		entry.Text = redactText(string(message), known)
	}
	encoded, _ := jsonx.Marshal(entry) // The message has just been written as valid JSON.
	r.log.write(append(encoded, '\n'))
}

// write appends in one call, which keeps the lines of several processes apart.
func (l *Log) write(data []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err == nil {
		_, err = file.Write(data)
		err = errors.Join(err, file.Close())
	}
	if err != nil && !l.failing {
		l.logger.Error("mcp: cannot write the message log", "error", err)
	}
	l.failing = err != nil
}
