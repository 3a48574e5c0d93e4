package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/auth"
)

const (
	stepTTL   = 15 * time.Minute // For the consent page, and again for the provider's pages.
	codeTTL   = 2 * time.Minute
	accessTTL = time.Hour
	// reuseGrace is how long a refresh token still works after it was replaced.
	reuseGrace = 30 * time.Second
	// providerTimeout bounds one step at the provider, and one run of the rule.
	providerTimeout = 10 * time.Second

	maxBodyBytes = 16 << 10
	maxScopes    = 64
)

// A Server signs users in, and authenticates their requests as
// transport.HTTPOptions.Auth. It is safe for concurrent use, and needs no closing.
type Server struct {
	// Guard accepts this Server's access tokens and no others. A caller's Issuer is
	// the provider's. Its Claims are the user's, with "email" if that is verified,
	// "name", and the id of the grant as "sid".
	*auth.Guard

	resource, origin, prefix string
	name                     string
	scopes                   []string
	implies                  oauthurl.Hierarchy
	maxAge                   time.Duration
	rule                     Rule
	provider                 *provider
	clients                  *clients
	grants                   *grants
	sealer                   *seal.Sealer
	cookies                  cookies
	sameOrigin               *http.CrossOriginProtection
	log                      *slog.Logger
}

// New returns a Server, or says what is wrong with opts. It does not contact the
// provider.
func New(opts Options) (*Server, error) {
	s, err := newServer(&opts)
	if err != nil {
		return nil, fmt.Errorf("signin: %w", err)
	}
	return s, nil
}

func newServer(opts *Options) (*Server, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	public, _ := url.Parse(opts.URL) // It has been checked.
	s := &Server{
		resource:   canonicalResource(opts.URL),
		origin:     oauthurl.Origin(public),
		prefix:     opts.Prefix,
		name:       cmp.Or(opts.Name, public.Host),
		scopes:     slices.Clone(opts.Scopes),
		implies:    maps.Clone(opts.Implies),
		maxAge:     cmp.Or(opts.MaxAge, 30*24*time.Hour),
		cookies:    cookies{secure: public.Scheme == "https"},
		sameOrigin: http.NewCrossOriginProtection(),
		log:        cmp.Or(opts.Logger, slog.Default()),
	}
	// The resource is part of every key, so nothing sealed opens for another one.
	keys, err := seal.New(s.resource, opts.Keys)
	if err != nil {
		return nil, fmt.Errorf("in Keys: %w", err)
	}
	if s.rule, err = newRule(opts); err != nil {
		return nil, err
	}
	// A proxy may change Host, which old browsers' Origin is compared with.
	if err := s.sameOrigin.AddTrustedOrigin(s.origin); err != nil {
		return nil, err
	}
	s.sealer = keys
	s.provider = newProvider(opts.Provider, s.CallbackURL())
	s.clients = newClients(opts, s.sealer, s.log)
	s.grants = &grants{db: kv.New(opts.Store, s.resource, s.log), sealer: s.sealer, provider: s.provider.issuer, log: s.log}
	s.Guard, err = auth.New(auth.Options{
		URL: opts.URL, Issuers: []string{s.issuer()}, AdvertisedScopes: opts.Scopes, Implies: opts.Implies,
		Verify: s.verify, Logger: s.log,
	})
	return s, err
}

func (s *Server) issuer() string { return s.origin + s.prefix }

// CallbackURL returns the redirect URI to register at the provider, such as
// "https://mcp.example.com/callback".
func (s *Server) CallbackURL() string { return s.issuer() + "/callback" }

// Mount adds /authorize, /consent, /callback, /token, /register, /revoke and two
// documents under /.well-known/ to mux. A proxy must pass these paths on as they
// are. mcp.Server.Run calls Mount by itself.
func (s *Server) Mount(mux *http.ServeMux) {
	mux.Handle(s.Metadata())
	mux.Handle("/.well-known/oauth-authorization-server"+s.prefix, s.api(http.MethodGet, s.describe))
	mux.Handle(s.prefix+"/authorize", s.page(http.MethodGet, s.authorize))
	mux.Handle(s.prefix+"/consent", s.page(http.MethodPost, s.consent))
	mux.Handle(s.prefix+"/callback", s.page(http.MethodGet, s.callback))
	mux.Handle(s.prefix+"/token", s.api(http.MethodPost, s.token))
	mux.Handle(s.prefix+"/revoke", s.api(http.MethodPost, s.revoke))
	if s.clients.open {
		mux.Handle(s.prefix+"/register", s.api(http.MethodPost, s.register))
	}
}

// describe serves the authorization server's metadata (RFC 8414).
func (s *Server) describe(w http.ResponseWriter, _ *http.Request) error {
	document := map[string]any{
		"issuer":                                         s.issuer(),
		"authorization_endpoint":                         s.issuer() + "/authorize",
		"token_endpoint":                                 s.issuer() + "/token",
		"revocation_endpoint":                            s.issuer() + "/revoke",
		"response_types_supported":                       []string{"code"},
		"response_modes_supported":                       []string{"query"},
		"grant_types_supported":                          grantTypes,
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          authMethods,
		"revocation_endpoint_auth_methods_supported":     authMethods,
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          s.clients.open,
	}
	if len(s.scopes) > 0 {
		document["scopes_supported"] = s.scopes
	}
	if s.clients.open {
		document["registration_endpoint"] = s.issuer() + "/register"
	}
	return writeJSON(w, http.StatusOK, document)
}

// checkResource accepts no resource at all, as clients of 2025-03-26 send none.
func (s *Server) checkResource(params url.Values) error {
	for _, resource := range params["resource"] {
		if resource != "" && canonicalResource(resource) != s.resource {
			return refuse("invalid_target", "this server issues tokens for %s only", s.resource)
		}
	}
	return nil
}

// grantClaim is the claim of a caller that names its grant.
const grantClaim = "sid"

func (s *Server) verify(ctx context.Context, text string) (*mcp.Caller, error) {
	token, expires := accessTokens.open(s.sealer, "", text)
	if token == nil {
		return nil, auth.ErrInvalidToken
	}
	g, err := s.grants.load(ctx, token.Grant)
	if errors.Is(err, errGrantEnded) {
		return nil, auth.ErrInvalidToken
	} else if err != nil {
		return nil, err
	}
	claims := map[string]any{}
	maps.Copy(claims, g.User.Claims)
	claims[grantClaim] = g.ID
	for name, value := range map[string]string{"email": g.User.Email, "name": g.User.Name} {
		if value != "" {
			claims[name] = value
		}
	}
	return &mcp.Caller{
		Issuer: s.provider.issuer, Subject: g.User.Subject, Scopes: s.within(token.Scopes, g.Scopes), Expires: expires, Claims: claims,
	}, nil
}
