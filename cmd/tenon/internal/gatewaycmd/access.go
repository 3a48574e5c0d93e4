package main

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
	"github.com/tenon/tenon/mcp/client/config"
)

// access says who may call over HTTP, and what each may use.
type access struct {
	keys           map[string]apiKey // By the holder's name.
	jwt            *jwt
	hosts, origins []string

	// These match the names that a key's holder, a token's subject, a token's scope, or
	// any token allows.
	byHolder, bySubject, byScope map[string]*grant
	byToken                      *grant
}

// A grant is a list of patterns.
type grant struct {
	patterns []string
	names    *regexp.Regexp // It matches what any of them does.
}

type apiKey struct {
	Key   string
	Allow []string
}

type jwt struct {
	Issuer   string
	URL      string `json:"url"`
	Audience string
	Allow    []string
	Scopes   map[string][]string
	Subjects map[string][]string
}

const (
	// minKeyBytes keeps a key from being guessed.
	minKeyBytes = 16
	// keyIssuer is the issuer of a key's holder. That of a token is always a URL.
	keyIssuer = "api-key"
)

// isOpen reports whether anyone may call.
func (a *access) isOpen() bool { return a.keys == nil && a.jwt == nil }

// hasSameCallers reports whether the same callers get in, and may use the same things.
func (a *access) hasSameCallers(b *access) bool {
	return reflect.DeepEqual(a.keys, b.keys) && reflect.DeepEqual(a.jwt, b.jwt)
}

// allows reports whether a caller may use an item of a server.
func (a *access) allows(caller *mcp.Caller, server string, item mcp.Item) bool {
	if item.Kind == mcp.KindResource {
		item.Name = "" // A URI must not fit a pattern meant for tools; "server__*" allows them all.
	}
	return a.grants(caller, func(g *grant) bool { return g.names.MatchString(server + "__" + item.Name) })
}

// allowsSome reports whether a caller may use anything of a server.
func (a *access) allowsSome(caller *mcp.Caller, server string) bool {
	return a.grants(caller, func(g *grant) bool {
		return slices.ContainsFunc(g.patterns, func(pattern string) bool { return couldMatch(pattern, server) })
	})
}

// grants reports whether the gateway is open, or one of a caller's grants passes a test.
func (a *access) grants(caller *mcp.Caller, test func(*grant) bool) bool {
	fits := func(g *grant) bool { return g != nil && test(g) }
	switch {
	case a.isOpen():
		return true
	case caller == nil: // Its stream was opened before a reload closed the gateway.
		return false
	case caller.Issuer == keyIssuer:
		return fits(a.byHolder[caller.Subject])
	case a.jwt == nil || caller.Issuer != a.jwt.Issuer:
		return false
	}
	return fits(a.byToken) || fits(a.bySubject[caller.Subject]) || slices.ContainsFunc(caller.Scopes, func(scope string) bool { return fits(a.byScope[scope]) })
}

// guard returns what authenticates the route at /mcp plus suffix. Each route is a resource
// of its own to OAuth, and also takes the tokens for the whole gateway.
func (a *access) guard(suffix string) (*auth.Guard, error) {
	opts := auth.Options{Keys: map[string]mcp.Caller{}}
	for holder, k := range a.keys {
		opts.Keys[k.Key] = mcp.Caller{Issuer: keyIssuer, Subject: holder}
	}
	if j := a.jwt; j != nil {
		opts.Issuers, opts.URL, opts.Audience = []string{j.Issuer}, j.URL, j.Audience
		opts.AdvertisedScopes = slices.Sorted(maps.Keys(j.Scopes))
		if suffix != "" {
			opts.URL, opts.Audience = strings.TrimSuffix(j.URL, "/")+suffix, cmp.Or(j.Audience, j.URL)
		}
	}
	return auth.New(opts)
}

func (s *settings) readAccess(root config.Value) error {
	// A slip must not leave the gateway open.
	for slip, meant := range map[string]string{"keys": "apiKeys", "apiKey": "apiKeys", "issuer": "jwt", "issuers": "jwt", "jwtIssuer": "jwt", "oidc": "jwt"} {
		if v := root.Get(slip); v.Exists() {
			return v.Errorf("did you mean %q at the top level?", meant)
		}
	}
	return errors.Join(s.readKeys(root.Get("apiKeys")), s.readJWT(root.Get("jwt")), s.access.readSites(root))
}

func (a *access) readSites(root config.Value) error {
	hosts, origins := root.Get("allowedHosts"), root.Get("allowedOrigins")
	if err := errors.Join(hosts.Decode(&a.hosts), origins.Decode(&a.origins)); err != nil {
		return err
	}
	for i, host := range a.hosts {
		if host != "*" && (host == "" || strings.ContainsAny(host, "/*, ")) {
			return hosts.Get(fmt.Sprint(i)).Errorf(`want a host such as "mcp.example.com"`)
		}
	}
	for i, origin := range a.origins {
		if u, err := url.Parse(origin); origin != "*" && (err != nil || u.Host == "" || u.Scheme+"://"+u.Host != origin || strings.ContainsAny(origin, "*, ")) {
			return origins.Get(fmt.Sprint(i)).Errorf(`want an origin such as "https://app.example.com"`)
		}
	}
	return nil
}

// unsetVariable matches what is left of "$CI_KEY" if there is no such variable.
var unsetVariable = regexp.MustCompile(`^\$[A-Z_][A-Z0-9_]*$`)

func (s *settings) readKeys(keys config.Value) error {
	a := &s.access
	if err := keys.Decode(&a.keys); err != nil {
		return err
	}
	if len(a.keys) == 0 && keys.Exists() {
		return keys.Errorf("there is no key; add one, or remove the setting")
	}
	holders := map[string]string{}
	a.byHolder = map[string]*grant{}
	for _, name := range slices.Sorted(maps.Keys(a.keys)) {
		switch k, at := a.keys[name], keys.Get(name); {
		case name == "":
			return at.Errorf("a key needs its holder's name")
		case unsetVariable.MatchString(k.Key):
			return at.Get("key").Errorf("this names a variable that is not set")
		case !isStrongKey(k.Key):
			return at.Errorf(`"key" must be %d or more visible ASCII characters`, minKeyBytes)
		case holders[k.Key] != "":
			return at.Errorf("%q has the same key", holders[k.Key])
		case k.Allow == nil:
			return at.Errorf(`a key needs "allow", such as ["files__read_*"], or ["*"] for everything`)
		default:
			holders[k.Key], a.byHolder[name] = name, s.compile(at.Get("allow"), k.Allow)
		}
	}
	return nil
}

func isStrongKey(key string) bool {
	return len(key) >= minKeyBytes && !strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' })
}

// authNames puts the file's keys in the errors of package auth.
var authNames = strings.NewReplacer("auth: URL:", `"url":`, "auth: in Issuers:", `"issuer":`, "auth: in AdvertisedScopes:", `"scopes":`, "auth: ", "")

func (s *settings) readJWT(at config.Value) error {
	a := &s.access
	if !at.Exists() {
		return nil
	}
	j := &jwt{}
	switch err := at.Decode(j); {
	case err != nil:
		return err
	case j.Issuer == "" || j.URL == "":
		return at.Errorf(`set "issuer", and "url" to the gateway's public address, such as "https://mcp.example.com/mcp"`)
	case strings.Contains(j.Issuer, "{tenantid}"):
		return at.Get("issuer").Errorf("want the issuer of one tenant")
	case j.Allow == nil && len(j.Scopes)+len(j.Subjects) == 0:
		return at.Errorf(`say what a token may use, with "scopes", "subjects" or "allow"`)
	}
	if _, err := (&access{jwt: j}).guard(""); err != nil {
		return at.Errorf("%s", authNames.Replace(err.Error()))
	}
	a.jwt, a.byToken = j, s.compile(at.Get("allow"), j.Allow)
	a.byScope, a.bySubject = map[string]*grant{}, map[string]*grant{}
	for scope, patterns := range j.Scopes {
		a.byScope[scope] = s.compile(at.Get("scopes", scope), patterns)
	}
	for subject, patterns := range j.Subjects {
		a.bySubject[subject] = s.compile(at.Get("subjects", subject), patterns)
	}
	return nil
}

// compile matches any of the patterns, in which "*" stands for any text. It warns of one
// that can fit nothing.
func (s *settings) compile(list config.Value, patterns []string) *grant {
	quoted := make([]string, len(patterns))
	for i, pattern := range patterns {
		quoted[i] = strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		if !slices.ContainsFunc(s.servers, func(sv *server) bool { return couldMatch(pattern, sv.upstream.Name) }) {
			s.warnings = append(s.warnings, list.Get(fmt.Sprint(i)).Errorf("%q fits no server; write server__tool", pattern))
		}
	}
	return &grant{patterns, regexp.MustCompile(`^(?s:` + strings.Join(quoted, "|") + `)$`)}
}

// couldMatch reports whether a pattern can fit a name of one server's.
func couldMatch(pattern, server string) bool {
	start, _, open := strings.Cut(pattern, "*")
	return strings.HasPrefix(start, server+"__") || open && strings.HasPrefix(server+"__", start)
}
