// Gateway serves the MCP servers of a configuration file at one endpoint.
//
//	gateway -config FILE [-http ADDR [-open]]
//
// FILE is the one that an editor or a desktop client uses. With -http, /mcp has every
// server and /mcp/{server} has one under its original names. Without it, the gateway
// serves one client on standard input and output. SIGHUP reloads the file.
//
// If TENON_API_KEY is set, it is a bearer token that may use everything. An address beyond
// loopback needs that key, keys or an issuer in the file, or -open.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/tenon/tenon/transport"
)

// drainTimeout is how long calls may go on after a signal.
const drainTimeout = 10 * time.Second

func main() {
	p := &program{log: slog.Default()}
	flag.StringVar(&p.path, "config", "", "the `file` that lists the servers")
	addr := flag.String("http", "", "serve HTTP at this `address`, such as :8080 (loopback) or 0.0.0.0:8080, rather than stdio")
	flag.BoolVar(&p.open, "open", false, "serve anyone who reaches the address, even beyond loopback, if neither TENON_API_KEY nor the file checks callers")
	check := flag.Bool("check", false, "read the file, list its servers and exit")
	login := flag.String("login", "", "sign in to this `server` with a browser, save its tokens and exit")
	flag.StringVar(&p.tokens, "tokens", "", "keep upstreams' tokens in this `file` (default: tenon/gateway-tokens.json in the user's configuration folder)")
	logJSON := flag.Bool("log-json", false, "write the log as lines of JSON")
	flag.Parse()
	if p.path == "" || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *logJSON {
		p.log = slog.New(slog.NewJSONHandler(os.Stderr, nil))
		slog.SetDefault(p.log)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := p.run(ctx, *addr, *login, *check); err != nil {
		fmt.Fprintln(os.Stderr, "gateway:", err)
		os.Exit(1)
	}
}

func (p *program) run(ctx context.Context, addr, login string, check bool) error {
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, syscall.SIGHUP)
	defer signal.Stop(reloads)
	if addr != "" && login == "" {
		var err error
		if p.address, err = resolve(addr); err != nil {
			return err
		}
	}
	s, err := p.load()
	switch {
	case err != nil:
		return err
	case check:
		for _, sv := range s.servers {
			fmt.Println(sv.upstream.Name)
		}
		return nil
	case login != "":
		return p.signIn(ctx, s, login)
	case addr == "":
		return p.serveStdio(ctx, s, reloads)
	}
	listener, err := net.ListenTCP("tcp", p.address)
	if err != nil {
		return err
	}
	return p.serveHTTP(ctx, s, reloads, listener)
}

func (p *program) serveStdio(ctx context.Context, s *settings, reloads <-chan os.Signal) error {
	if err := p.start(s); err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() {
		served <- transport.ServeStdio(context.WithoutCancel(ctx), p.gateway.Server(), &transport.StdioOptions{MaxMessageBytes: s.tuning.limits.MaxMessageBytes})
	}()
	if ended, err := p.follow(ctx, reloads, served); ended {
		return cmp.Or(err, drain(p.gateway.Shutdown))
	}
	return cmp.Or(drain(p.gateway.Shutdown), <-served)
}

func (p *program) serveHTTP(ctx context.Context, s *settings, reloads <-chan os.Signal, listener net.Listener) error {
	defer listener.Close()
	if err := p.start(s); err != nil {
		return err
	}
	// The handler limits each write itself, so that streams can last.
	server := &http.Server{Handler: p, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}
	p.log.Info("listening", "url", "http://"+listener.Addr().String()+"/mcp")
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	_, err := p.follow(ctx, reloads, served)
	return errors.Join(err, drain(p.gateway.Shutdown), drain(server.Shutdown))
}

func drain(shutdown func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	if err := shutdown(ctx); err != nil {
		return fmt.Errorf("calls were still running after %v: %w", drainTimeout, err)
	}
	return nil
}
