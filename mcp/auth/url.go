package auth

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
)

// checkIdentifier checks the URL that names a resource or an issuer.
func checkIdentifier(raw string) error {
	u, err := url.Parse(raw)
	switch {
	case err != nil:
		return err
	case u.User != nil:
		return errors.New("it may not hold a user name or a password")
	case strings.ContainsAny(raw, `?#"\`) || !isVisibleASCII(raw):
		return fmt.Errorf("%q may hold no query, fragment, space, quote or non-ASCII character", raw)
	}
	return checkSecure(u, true)
}

func checkSecure(u *url.URL, allowLoopback bool) error {
	if u.Scheme == "https" && u.Hostname() != "" || u.Scheme == "http" && allowLoopback && isLoopback(u.Hostname()) {
		return nil
	}
	return fmt.Errorf("%.200q is not an https URL", u.Redacted())
}

func isLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}

// canonical returns the one spelling of a resource's URL: scheme and host in
// lower case, no default port, and no slash for an empty path. Other text is
// returned as it is.
func canonical(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return raw
	}
	u.Host = strings.ToLower(u.Host)
	if u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	}
	if u.Path == "/" {
		u.Path = ""
	}
	return u.String()
}

// split returns the origin of a checked identifier, and its path without a final
// slash. A well-known name goes between them.
func split(identifier string) (origin, path string) {
	u, _ := url.Parse(identifier)
	return u.Scheme + "://" + u.Host, strings.TrimSuffix(u.EscapedPath(), "/")
}
