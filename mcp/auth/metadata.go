package auth

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/discovery"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

const metadataPrefix = "/.well-known/oauth-protected-resource"

type metadata struct {
	path, url string
	document  []byte
}

func newMetadata(opts *Options) metadata {
	m := metadata{path: metadataPrefix}
	if opts.URL == "" {
		return m
	}
	resource := oauthurl.Canonical(opts.URL)
	origin, path := oauthurl.Split(resource)
	m.path += path
	if len(opts.Issuers) == 0 {
		return m
	}
	m.url = origin + m.path
	m.document, _ = jsonx.Marshal(struct { // Strings always encode.
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported,omitempty"`
		Methods  []string `json:"bearer_methods_supported"`
	}{resource, advertisedIssuers(opts), opts.AdvertisedScopes, []string{"header"}})
	return m
}

// advertisedIssuers returns the URLs under which a client finds the issuers' metadata.
func advertisedIssuers(opts *Options) []string {
	var all []string
	for _, issuer := range opts.Issuers {
		base, ok := strings.CutSuffix(opts.MetadataURLs[issuer], discovery.OpenIDPath)
		if !ok || base == strings.TrimSuffix(issuer, "/") {
			base = forTenant(issuer, anyTenant)
		}
		if !slices.Contains(all, base) {
			all = append(all, base)
		}
	}
	return all
}

func (m *metadata) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if m.document == nil {
		http.NotFound(w, r)
		return
	}
	h := w.Header()
	h.Set("Access-Control-Allow-Origin", "*")
	h.Set("Allow", "GET, HEAD, OPTIONS")
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		h.Set("Content-Type", "application/json")
		h.Set("Cache-Control", "max-age=300")
		_, _ = w.Write(m.document)
	case http.MethodOptions:
		h.Set("Access-Control-Allow-Headers", "Authorization, *") // The star covers all others.
		w.WriteHeader(http.StatusNoContent)
	default:
		http.Error(w, "fetch the metadata with GET", http.StatusMethodNotAllowed)
	}
}
