package clientcmd

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/client/oauth"
	"github.com/tenon/tenon/protocol"
)

// maxRounds bounds the rounds of questions in one action.
const maxRounds = 32

// server returns the server that the line names, and the words of the action.
func (inv *invocation) server(line command.Arguments) (*config.Server, []string, error) {
	if line.Program != nil {
		return &config.Server{Endpoint: client.Command{Path: line.Program[0], Args: line.Program[1:]}}, line.Words, nil
	}
	name, action := line.Words[0], line.Words[1:]
	if strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://") {
		return &config.Server{Endpoint: client.HTTP{URL: name, Header: http.Header{}}}, action, nil
	}
	file, err := inv.loadConfig()
	if err != nil {
		return nil, nil, err
	}
	server, err := file.Server(name)
	if err != nil && !slices.Contains(file.Names(), name) {
		return nil, nil, command.Unknownf("%s", strings.ReplaceAll(err.Error(), strconv.Quote(name), command.Quote(name)))
	} else if err != nil {
		return nil, nil, command.Usagef("%w", err)
	}
	inv.warn(server.Warnings)
	return server, action, nil
}

func (inv *invocation) warn(warnings []error) {
	for _, warning := range warnings {
		inv.term.notef("tenon: %v", warning)
	}
}

func (inv *invocation) loadConfig() (*config.File, error) {
	for _, path := range []string{".mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"} {
		if _, err := os.Stat(path); err == nil && inv.config == "" {
			inv.config = path
		}
	}
	if inv.config == "" {
		return nil, command.Unknownf(`name a server: a URL with http:// or https://, a program after "--", or a name with -config; see "tenon help"`)
	}
	file, err := config.Load(inv.config, &config.Options{Ask: inv.term.askInput})
	if err != nil {
		return nil, command.Usagef("%w", err)
	}
	inv.warn(file.Warnings)
	return file, nil
}

// endpoint applies the flags to a server's endpoint. account is nil if it does not sign in.
func (inv *invocation) endpoint(server *config.Server) (to client.Endpoint, account *oauth.Transport, err error) {
	if program, ok := server.Endpoint.(client.Command); ok {
		if len(inv.headers) > 0 {
			return nil, nil, command.Usagef("-header is for a server with a URL")
		}
		program.Stderr, program.Rules = inv.log(), inv.rules(program.Rules)
		return program, nil, nil
	}
	web := server.Endpoint.(client.HTTP)
	web.Rules = inv.rules(web.Rules)
	for _, header := range inv.headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, nil, command.Usagef(`write -header as "Name: value"`)
		}
		web.Header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	if server.NoOAuth || web.Header.Get("Authorization") != "" {
		return web, nil, nil
	}
	if account, err = inv.login.Transport(server); err != nil {
		return web, nil, nil // A token must not travel in the clear, but such a server may need none.
	}
	web.Client = account.Client()
	return web, account, nil
}

// rules lets -timeout replace the file's timeouts.
func (inv *invocation) rules(file client.Rules) client.Rules {
	if inv.timeout > 0 {
		return client.Rules{Tools: file.Tools}
	}
	return file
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
		return nil, command.Usagef("-protocol must be one of %q", protocol.Versions())
	}
	roots, err := rootsOf(inv.roots)
	if err != nil {
		return nil, err
	}
	opts := &client.Options{
		Info:    protocol.Implementation{Name: "tenon-cli", Version: command.Version()},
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
			if command.IsUsage(err) { // A legacy server would go on without the answer.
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
			return nil, command.Usagef("-root: %w", errors.Join(err, missing))
		}
		uri := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(abs), "/")}
		roots = append(roots, protocol.Root{URI: uri.String(), Name: filepath.Base(abs)})
	}
	return roots, nil
}
