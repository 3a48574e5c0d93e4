package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/client/oauth"
	"github.com/tenon/tenon/protocol"
)

// maxRounds bounds the rounds of questions in one action.
const maxRounds = 32

// server returns the server that the command names, and the words of the action.
func (inv *invocation) server() (*config.Server, []string, error) {
	if inv.command != nil {
		return &config.Server{Endpoint: client.Command{Path: inv.command[0], Args: inv.command[1:]}}, inv.words, nil
	}
	name, action := inv.words[0], inv.words[1:]
	if strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		return &config.Server{Endpoint: client.HTTP{URL: name, Header: http.Header{}}}, action, nil
	}
	file, err := inv.loadConfig()
	if err != nil {
		return nil, nil, err
	}
	server, err := file.Server(name)
	if err != nil {
		return nil, nil, usageError{err}
	}
	for _, warning := range server.Warnings {
		inv.term.notef("cli: %v", warning)
	}
	return server, action, nil
}

func (inv *invocation) loadConfig() (*config.File, error) {
	for _, path := range []string{".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"} {
		if _, err := os.Stat(path); err == nil && inv.config == "" {
			inv.config = path
		}
	}
	if inv.config == "" {
		return nil, usagef(`name a server: a URL with http:// or https://, a command after "--", or a name with -config; see -help`)
	}
	file, err := config.Load(inv.config, &config.Options{Ask: inv.term.askInput})
	if err != nil {
		return nil, usageError{err}
	}
	return file, nil
}

// endpoint applies the flags to a server's endpoint. login is nil if it does not sign in.
func (inv *invocation) endpoint(server *config.Server) (to client.Endpoint, login *oauth.Transport, err error) {
	if command, ok := server.Endpoint.(client.Command); ok {
		if len(inv.headers) > 0 {
			return nil, nil, usagef("-header is for a server with a URL")
		}
		command.Stderr = inv.log()
		return command, nil, nil
	}
	web := server.Endpoint.(client.HTTP)
	for _, header := range inv.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, nil, usagef(`write -header as "Name: value"`)
		}
		web.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if server.NoOAuth || web.Header.Get("Authorization") != "" {
		return web, nil, nil
	}
	var opts oauth.Options
	if server.OAuth != nil {
		opts = *server.OAuth
	}
	opts.Name, opts.Open = "Tenon CLI", inv.openPage
	if dir, err := os.UserConfigDir(); inv.tokens == "" && err == nil {
		inv.tokens = filepath.Join(dir, "tenon", "cli-tokens.json")
	}
	if inv.tokens != "" {
		opts.Store = oauth.File(inv.tokens)
	}
	if login, err = oauth.New(web.URL, &opts); err != nil {
		return web, nil, nil // A token must not travel in the clear, but such a server may need none.
	}
	web.Client = login.Client()
	return web, login, nil
}

// log is where the server's own output goes.
func (inv *invocation) log() io.Writer {
	if inv.quiet {
		return io.Discard
	}
	return inv.term
}

// connect calls abort if the user's answer to a question is not valid.
func (inv *invocation) connect(ctx context.Context, to client.Endpoint, abort context.CancelCauseFunc) (*client.Client, error) {
	if v := protocol.Version(inv.version); v != "" && !slices.Contains(protocol.Versions(), v) {
		return nil, usagef("-protocol must be one of %q", protocol.Versions())
	}
	roots, err := rootsOf(inv.roots)
	if err != nil {
		return nil, err
	}
	opts := &client.Options{
		Info:    protocol.Implementation{Name: "tenon-cli", Version: "1.0.0"},
		Version: protocol.Version(inv.version),
		Capabilities: protocol.ClientCapabilities{
			Elicitation: protocol.Fields{"form": []byte("{}"), "url": []byte("{}")},
			Extensions:  map[string]protocol.Fields{protocol.ExtensionTasks: {}},
		},
		MaxRounds: maxRounds,
		Answer: func(ctx context.Context, q protocol.InputRequest) (any, error) {
			if q.Method == protocol.MethodListRoots {
				return protocol.ListRootsResult{Roots: roots}, nil
			}
			result, err := inv.term.elicit(ctx, q.Params)
			if errors.As(err, &usageError{}) { // A legacy server would go on without the answer.
				abort(err)
			}
			return result, err
		},
		Logger: slog.New(slog.NewTextHandler(inv.log(), nil)),
	}
	if roots != nil {
		opts.Capabilities.Roots = protocol.Fields{}
	}
	if !inv.quiet {
		opts.LogLevel = "warning"
		opts.OnLog = func(_ context.Context, m *protocol.LogParams) { inv.term.notef("%s: %s", m.Level, plain(m.Data)) }
	}
	return client.Connect(ctx, to, opts)
}

func rootsOf(dirs []string) (roots []protocol.Root, err error) {
	for _, dir := range dirs {
		abs, err := filepath.Abs(dir)
		if _, missing := os.Stat(dir); errors.Join(err, missing) != nil {
			return nil, usageError{fmt.Errorf("-root: %w", errors.Join(err, missing))}
		}
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/")}
		roots = append(roots, protocol.Root{URI: uri.String(), Name: filepath.Base(abs)})
	}
	return roots, nil
}
