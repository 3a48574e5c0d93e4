package gatewaycmd

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/cmd/tenon/internal/serve"
	"github.com/tenon/tenon/mcp/client/config"
)

// An accessReader reads who may call from a file.
type accessReader struct {
	servers  []string // The names under which they are served.
	access   access
	warnings []error
}

func (r *accessReader) read(root config.Value) error {
	// A slip must not leave the gateway open.
	for slip, meant := range map[string]string{"keys": "apiKeys", "apiKey": "apiKeys", "issuer": "jwt", "issuers": "jwt", "jwtIssuer": "jwt", "oidc": "jwt"} {
		if v := root.Get(slip); v.Exists() {
			return v.Errorf("did you mean %q at the top level?", meant)
		}
	}
	return errors.Join(r.readKeys(root.Get("apiKeys")), r.readJWT(root.Get("jwt")), r.readSites(root))
}

func (r *accessReader) readSites(root config.Value) error {
	a := &r.access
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

func (r *accessReader) readKeys(keys config.Value) error {
	a := &r.access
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
		case !serve.IsStrongKey(k.Key):
			return at.Errorf(`"key" must be %s`, serve.KeyRule)
		case holders[k.Key] != "":
			return at.Errorf("%q has the same key", holders[k.Key])
		case k.Allow == nil:
			return at.Errorf(`a key needs "allow", such as ["files__read_*"], or ["*"] for everything`)
		default:
			holders[k.Key], a.byHolder[name] = name, r.compile(at.Get("allow"), k.Allow)
		}
	}
	return nil
}

// authNames puts the file's keys in the errors of package auth.
var authNames = strings.NewReplacer("auth: URL:", `"url":`, "auth: in Issuers:", `"issuer":`, "auth: in AdvertisedScopes:", `"scopes":`, "auth: ", "")

func (r *accessReader) readJWT(at config.Value) error {
	a := &r.access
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
	a.jwt, a.byToken = j, r.compile(at.Get("allow"), j.Allow)
	a.byScope, a.bySubject = map[string]*grant{}, map[string]*grant{}
	for scope, patterns := range j.Scopes {
		a.byScope[scope] = r.compile(at.Get("scopes", scope), patterns)
	}
	for subject, patterns := range j.Subjects {
		a.bySubject[subject] = r.compile(at.Get("subjects", subject), patterns)
	}
	return nil
}

// compile warns of a pattern that can fit nothing.
func (r *accessReader) compile(list config.Value, patterns []string) *grant {
	for i, pattern := range patterns {
		if !slices.ContainsFunc(r.servers, func(server string) bool { return couldMatch(pattern, server) }) {
			r.warnings = append(r.warnings, list.Get(fmt.Sprint(i)).Errorf("%q fits no server; write server__tool", pattern))
		}
	}
	return newGrant(patterns)
}
