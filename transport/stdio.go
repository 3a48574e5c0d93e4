package transport

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tenon/tenon/internal/host"
	"github.com/tenon/tenon/jsonrpc"
)

// StdioOptions configure [ServeStdio] and [Pipe]. Zero takes the default, and a
// negative value lifts the limit.
type StdioOptions struct {
	// MaxMessageBytes limits a message from the client. The default is 16 MiB.
	MaxMessageBytes int
	// WriteTimeout is how long a client may read nothing, once 1 MiB is waiting
	// for it or serving is over, before it is dropped. The default is 30 s.
	WriteTimeout time.Duration
	// DrainTimeout is how long calls may go on after the client has closed its
	// end, before they are cancelled. The default is 30 s.
	DrainTimeout time.Duration
}

func (o *StdioOptions) lines(r io.Reader, w io.Writer) jsonrpc.Stream {
	return jsonrpc.NewLineStream(r, w, &jsonrpc.LineOptions{MaxMessageBytes: o.MaxMessageBytes, WriteTimeout: o.WriteTimeout})
}

func (o *StdioOptions) serve(ctx context.Context, h Handler, lines jsonrpc.Stream) error {
	return ServeStream(ctx, h, lines, &StreamOptions{DrainTimeout: o.DrainTimeout})
}

// ServeStdio serves one client on the process's standard input and output, and
// returns as [ServeStream] does. While it runs, whatever else is written to
// standard output goes to standard error, and whatever else reads standard input,
// such as a child process, finds it empty. opts may be nil.
//
// If the client closes standard output, or dies while another process keeps standard
// input open, calls are cancelled and it returns nil. From its start until the process
// ends, a write to a closed standard output or error fails without a fatal SIGPIPE.
func ServeStdio(ctx context.Context, h Handler, opts *StdioOptions) error {
	host.SurviveBrokenPipes()
	empty, writer, err := os.Pipe() // A sandbox may have no /dev/null.
	if err != nil {
		return fmt.Errorf("taking over standard input: %w", err)
	}
	_ = writer.Close()
	defer empty.Close()
	in, restoreIn, err := divert(&os.Stdin, empty)
	if err != nil {
		return fmt.Errorf("taking over standard input: %w", err)
	}
	defer restoreIn()
	out, restoreOut, err := divert(&os.Stdout, os.Stderr)
	if err != nil {
		return fmt.Errorf("taking over standard output: %w", err)
	}
	defer restoreOut()
	return serveHost(ctx, h, in, out, cmp.Or(opts, &StdioOptions{}))
}

// serveHost serves until the host has gone, at the latest. It leaves in and out open.
func serveHost(ctx context.Context, h Handler, in, out *os.File, opts *StdioOptions) error {
	present, gone := context.WithCancel(context.Background()) // The watch outlasts ctx, while replies are written.
	defer gone()
	host.Watch(present, in, out, gone)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(present, cancel)

	lines := opts.lines(struct{ io.Reader }{in}, hostWriter{out, gone})
	if err := opts.serve(ctx, h, hostStream{lines, present.Done()}); present.Err() == nil {
		return err
	}
	return nil
}

// A hostWriter calls gone when a write finds no reader.
type hostWriter struct {
	out  io.Writer
	gone func()
}

func (w hostWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	if err != nil && host.IsBrokenPipe(err) {
		w.gone()
	}
	return n, err
}

// A hostStream does not wait to deliver replies to a host that has gone. Another process
// may hold its end, and never read.
type hostStream struct {
	jsonrpc.Stream
	gone <-chan struct{}
}

func (s hostStream) Close() error {
	closed := make(chan error, 1)
	go func() { closed <- s.Stream.Close() }()
	select {
	case err := <-closed:
		return err
	case <-s.gone:
		return nil
	}
}

// Pipe serves h in memory, with the framing of stdio, and returns the client's
// end, which reads messages of any size. Serving stops when that end is closed or
// ctx ends. Handlers see ctx's values, such as a caller. opts may be nil.
func Pipe(ctx context.Context, h Handler, opts *StdioOptions) jsonrpc.Stream {
	opts = cmp.Or(opts, &StdioOptions{})
	serverIn, clientOut := io.Pipe()
	clientIn, serverOut := io.Pipe()
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_ = serverOut.CloseWithError(opts.serve(ctx, h, opts.lines(serverIn, struct{ io.Writer }{serverOut})))
	}()
	return jsonrpc.NewLineStream(cancelOnClose{clientIn, cancel}, clientOut, &jsonrpc.LineOptions{MaxMessageBytes: -1})
}

// cancelOnClose stops the calls whose replies nobody is left to read.
type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	c.cancel()
	return c.ReadCloser.Close()
}
