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
	// Endpoint is a [client.Command] or a [client.HTTP]. A command inherits this process's
	// environment, less the variables that the file names, so that it sees no other
	// server's token.
	Endpoint client.Endpoint
	// Timeout is the limit for one call of a tool, or zero if the entry sets none.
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
func (s *Server) Allows(tool string) bool { return s.tools.allows(tool) }

// Bans reports whether a rule of the file forbids a tool. [Server.Allows] is also false for a
// tool that a list of allowed ones only leaves out.
func (s *Server) Bans(tool string) bool { return s.tools.bans(tool) }

func readServer(r *expander, e entry, p policies) (*Server, error) {
	v := e.value
	s := &Server{Name: e.name, Entry: v}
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
		s.Endpoint = readCommand(r, v, command)
		for _, unused := range v.all(append([]string{"headers"}, oauthKeys...)...) {
			if !unused.isEmpty() {
				r.warn(unused, `ignored: it needs "url"`)
			}
		}
	default:
		readVariables(r, v)
		web := readWeb(r, v, address)
		web.SSE = kind == "sse"
		s.Endpoint = web
		s.OAuth, s.NoOAuth = readOAuth(r, v, web.URL)
	}
	s.Timeout, s.tools = readTimeout(r, v), readToolRules(r, e, p)
	if err := r.err(); err != nil {
		return nil, err
	}
	s.Warnings = r.warnings
	return s, nil
}

var headerName = regexp.MustCompile("^[\\w!#$%&'*+.^`|~-]+$")

func readWeb(r *expander, entry, address Value) client.HTTP {
	before := len(r.faults)
	web := client.HTTP{URL: strings.TrimSpace(r.expand(address)), Header: http.Header{}}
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

// readTimeout reads a number that Cline and Zed count in seconds, and the others in milliseconds.
func readTimeout(r *expander, entry Value) time.Duration {
	const leastMilliseconds, mostSeconds, longest = 1000, 3600, 100 * 365 * 24 * time.Hour
	v := r.one(entry, "timeout")
	var d time.Duration
	if v.kind() != '0' && v.isSet() {
		var err error
		if d, err = time.ParseDuration(r.expand(v)); err != nil {
			r.fail(v, `want a number, or a duration such as "30s"`)
		}
	} else {
		n, unit := read[float64](r.reader, v), time.Millisecond
		cline := len(entry.all("autoApprove", "alwaysAllow", "transportType")) > 0 || strings.HasSuffix(v.doc.path, "mcp_settings.json")
		switch {
		case n < leastMilliseconds, entry.place.Parent() == "/context_servers", n <= mostSeconds && cline:
			unit = time.Second
		case n <= mostSeconds:
			r.warn(v, `taken as milliseconds; write "%vms" or "%[1]vs" to be sure`, n)
		}
		d = time.Duration(max(-1, min(n*float64(unit), float64(longest))))
	}
	if d < 0 {
		r.fail(v, "a timeout cannot be negative")
	}
	return d
}
