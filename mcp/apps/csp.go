package apps

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A CSP lists the origins that a view may reach, from which the host builds its Content
// Security Policy. An entry is like "https://api.example.com" or "https://*.example.com",
// or is "data:" or "blob:". Some hosts ignore these lists and block every other site.
type CSP struct {
	// Connect is for fetch, XMLHttpRequest, WebSocket and imports of JSON.
	Connect []string `json:"connectDomains,omitempty"`
	// Resources is for scripts, modules, styles, images, fonts and media. [Install] adds "data:"
	// if the page refers to a file that way, as it does to an inlined image.
	Resources []string `json:"resourceDomains,omitempty"`
	// Frames is for nested frames.
	Frames []string `json:"frameDomains,omitempty"`
	// BaseURIs is for the page's base element.
	BaseURIs []string `json:"baseUriDomains,omitempty"`
}

// origin has nothing that could end a source or a directive in the host's policy.
var origin = regexp.MustCompile(`^(?i)(https?|wss?)://((?:\*\.)?[a-z\d-]+(?:\.[a-z\d-]+)*)(?::(\d{1,5}|\*))?$`)

func (c CSP) check() error {
	for _, entry := range slices.Concat(c.Connect, c.Resources, c.Frames, c.BaseURIs) {
		if entry != "data:" && entry != "blob:" && !origin.MatchString(entry) {
			return fmt.Errorf(`CSP: %q is not an origin, such as "https://example.com" or "https://*.example.com", with no path`, entry)
		}
	}
	return nil
}

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// requireDeclared fails for a URL of another site that a host would block. field is the
// name of the list in a CSP.
func requireDeclared(u *url.URL, field string, list []string) error {
	scheme, host := cmp.Or(u.Scheme, "https"), strings.ToLower(u.Hostname())
	if scheme == "data" || scheme == "blob" {
		if slices.Contains(list, scheme+":") {
			return nil
		}
		return fmt.Errorf("hosts would block it; add %q to CSP.%s", scheme+":", field)
	}
	if defaultPorts[scheme] == "" {
		return fmt.Errorf("a view cannot load a %s: URL", scheme)
	}
	for _, entry := range list {
		m := origin.FindStringSubmatch(strings.ToLower(entry))
		if m == nil || m[1] != scheme && m[1] != "http" { // A policy's http also allows https.
			continue
		}
		suffix, wildcard := strings.CutPrefix(m[2], "*")
		samePort := m[3] == "*" || cmp.Or(m[3], defaultPorts[scheme]) == cmp.Or(u.Port(), defaultPorts[scheme])
		if samePort && (host == m[2] || wildcard && strings.HasSuffix(host, suffix)) {
			return nil
		}
	}
	return fmt.Errorf("hosts would block it; add %q to CSP.%s", scheme+"://"+u.Host, field)
}
