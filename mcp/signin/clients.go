package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/tenon/tenon/internal/state/seal"
)

const (
	maxRedirectURIs = 32
	maxNameRunes    = 80
)

var (
	authMethods = []string{"none", "client_secret_basic", "client_secret_post"}
	grantTypes  = []string{"authorization_code", "refresh_token"}
)

// A client is what is known of an MCP client, however it registered.
type client struct {
	Name         string   `json:"name,omitempty"`
	RedirectURIs []string `json:"uris"`
	Secret       string   `json:"secret,omitempty"` // A digest. Empty for a public client.

	listed    bool   // It is in Options.Clients.
	publisher string // The host of its metadata document, if it has one.
}

// clients finds a client by its id: in the list, in the id itself, or at its URL.
type clients struct {
	listed    map[string]*client
	open      bool // Clients that are not listed are welcome.
	schemes   []string
	sealer    *seal.Sealer
	documents *documents
}

func newClients(opts *Options, sealer *seal.Sealer, log *slog.Logger) *clients {
	c := &clients{listed: map[string]*client{}, open: !opts.OnlyListedClients, schemes: slices.Clone(opts.RedirectSchemes), sealer: sealer}
	c.documents = newDocuments(opts.DocumentClient, c.schemes, log)
	for _, given := range opts.Clients {
		known := &client{Name: cmp.Or(given.Name, given.ID), RedirectURIs: slices.Clone(given.RedirectURIs), listed: true}
		if given.Secret != "" {
			known.Secret = digest(given.Secret)
		}
		c.listed[given.ID] = known
	}
	return c
}

func (c *clients) hasDocument(id string) bool {
	return c.open && c.listed[id] == nil && strings.HasPrefix(id, "https://")
}

func (c *clients) find(ctx context.Context, id string) (*client, error) {
	if c.hasDocument(id) {
		return c.documents.get(ctx, id)
	}
	found := c.listed[id]
	if found == nil && c.open {
		if found, _ = clientIDs.open(c.sealer, "", id); found != nil {
			// Its id outlives a scheme that the operator withdraws.
			found.RedirectURIs = slices.DeleteFunc(found.RedirectURIs, func(uri string) bool { return !schemeAllowed(uri, c.schemes) })
		}
	}
	if found == nil {
		return nil, refuse("invalid_client", "the client_id is not known here; the client must register again")
	}
	return found, nil
}

// authenticate returns the digest of the id of the client that sent a form.
func (c *clients) authenticate(r *http.Request, form url.Values) (string, error) {
	failed := func(reason string) error {
		return refuse("invalid_client", "%s", reason).withStatus(http.StatusUnauthorized)
	}
	id, secret := form.Get("client_id"), form.Get("client_secret")
	secrets := []string{secret}
	if user, password, ok := r.BasicAuth(); ok {
		// RFC 6749 has both form-encoded, which many clients leave out.
		if c.listed[user] == nil {
			user, _ = url.QueryUnescape(user)
		}
		if id != "" && id != user {
			return "", failed("client_id differs from the one in the Authorization header")
		}
		decoded, _ := url.QueryUnescape(password)
		id, secrets = user, []string{password, decoded}
	}
	if c.hasDocument(id) { // Such a client is public, so its document has nothing to add.
		return digest(id), nil
	}
	found, err := c.find(r.Context(), id)
	if err != nil {
		return "", failed(err.Error())
	}
	if found.Secret != "" && !slices.ContainsFunc(secrets, func(s string) bool { return hasDigest(s, found.Secret) }) {
		return "", failed("the client's secret is missing or wrong")
	}
	return digest(id), nil
}

// redirect returns the redirect URI of a request, which may leave out a client's only one.
func (c *client) redirect(requested string) (*url.URL, string, error) {
	if requested == "" && len(c.RedirectURIs) == 1 {
		requested = c.RedirectURIs[0]
	}
	u, err := parseRedirect(requested)
	if err != nil || !slices.ContainsFunc(c.RedirectURIs, func(uri string) bool { return sameRedirect(uri, requested) }) {
		return nil, "", refuse("invalid_request", "the redirect_uri is not one that this client registered")
	}
	return u, requested, nil
}

// metadata is how a client describes itself (RFC 7591), to /register or in a document.
type metadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	GrantTypes   []string `json:"grant_types"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
}

// client leaves out a redirect URI of an app whose scheme is not allowed, since
// apps list one beside others that work.
func (m *metadata) client(schemes []string) (*client, error) {
	if len(m.RedirectURIs) > maxRedirectURIs {
		return nil, fmt.Errorf("redirect_uris may list at most %d", maxRedirectURIs)
	}
	c := &client{Name: displayName(m.Name)}
	for _, uri := range m.RedirectURIs {
		if _, err := parseRedirect(uri); err != nil {
			return nil, fmt.Errorf("in redirect_uris: %w", err)
		}
		if schemeAllowed(uri, schemes) {
			c.RedirectURIs = append(c.RedirectURIs, uri)
		}
	}
	if len(c.RedirectURIs) == 0 {
		return nil, errors.New("redirect_uris needs one that is https, http on loopback, or of a scheme in the server's RedirectSchemes")
	}
	return c, nil
}

// displayName makes a name one short line, without the invisible characters that
// could reorder the text around it.
func displayName(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, name)
	runes := []rune(strings.Join(strings.Fields(name), " "))
	if len(runes) > maxNameRunes {
		runes = append(runes[:maxNameRunes-1], '…')
	}
	return string(runes)
}
