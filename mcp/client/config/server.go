package config

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/oauth"
)

// A Server is one entry of a file, with its placeholders filled in.
type Server struct {
	Name string
	// Endpoint is a [client.Command] or a [client.HTTP], whose [client.Rules] hold the file's
	// bans and timeouts. A command inherits this process's environment, less the variables
	// that the file names, so that it sees no other server's token.
	Endpoint client.Endpoint
	// Timeout is the limit for one call of a tool, or zero if the file sets none. The
	// endpoint has it too.
	Timeout time.Duration
	// OAuth is how to sign in, or nil if the entry does not say. It has no Store.
	OAuth *oauth.Options
	// NoOAuth reports that the entry turns signing in off.
	NoOAuth bool
	// Entry is the entry as it is written.
	Entry Value
	// Warnings tell of settings that were ignored, or that may not mean what was meant.
	Warnings []error

	tools toolRules
}

// Allows reports whether the file lets a tool be listed and called. tool is the server's
// own name for it. A ban wins over any list that allows the tool. Allows is safe for
// concurrent use.
func (s *Server) Allows(tool string) bool { return s.tools.Allows(tool) }

// Bans reports whether a rule of the file forbids a tool. [Server.Allows] is also false for a
// tool that a list of allowed ones only leaves out.
func (s *Server) Bans(tool string) bool { return s.tools.Bans(tool) }

func readServer(r *expander, e entry, p policies) (*Server, error) {
	v := e.address()
	s := &Server{Name: e.name, Entry: e.value}
	var program client.Command
	var web client.HTTP
	command, address := r.one(v, "command"), r.one(v, urlKeys...)
	local, remote := isGiven(command), isGiven(address)
	var kind string
	for _, named := range v.all(typeKeys...) {
		if named.kind() == '"' && kind == "" {
			kind = fold(r.text(named))
		}
	}
	if local && remote && kind != "" { // Cline keeps both, and the type chooses.
		local = kind == "stdio" || kind == "local"
		remote = !local
	}
	switch {
	case local == remote:
		r.fail(v, `a server needs either "command" or "url"`)
	case local:
		program = readCommand(r, v, command)
		for _, unused := range append(v.all("headers"), e.value.all(oauthKeys...)...) {
			if !unused.isEmpty() {
				r.warn(unused, `ignored: it needs "url"`)
			}
		}
	default:
		readVariables(r, v)
		web = readWeb(r, v, address)
		web.SSE = kind == "sse"
		s.OAuth, s.NoOAuth = readOAuth(r, e.value, web.URL)
	}
	rules, tools := readTimeouts(r, e.value, p.openCode.timeouts), readToolRules(r, e, p)
	if !tools.isEmpty() {
		rules.Tools = &tools
	}
	s.Timeout, s.tools, program.Rules, web.Rules = rules.CallTimeout, tools, rules, rules
	if s.Endpoint = web; local {
		s.Endpoint = program
	}
	if err := r.err(); err != nil {
		return nil, err
	}
	s.Warnings = r.warnings
	return s, nil
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func readWeb(r *expander, entry, address Value) client.HTTP {
	before := len(r.faults)
	web := client.HTTP{URL: strings.TrimSpace(r.fill(address, withBracedHost(r.text(address)), true)), Header: http.Header{}}
	if u, err := url.Parse(web.URL); len(r.faults) == before && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		r.fail(address, "want a URL that starts with http:// or https://")
	}
	for _, header := range append(r.object(entry.Get("requestInit", "headers")), r.object(r.one(entry, "headers"))...) {
		value := strings.TrimSpace(r.expand(header))
		if !headerName.MatchString(header.key()) || strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			r.fail(header, `want a name such as "X-Api-Key", and a value on one line`)
		}
		web.Header.Set(header.key(), value)
	}
	return web
}
