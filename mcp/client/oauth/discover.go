package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/oauthx/discovery"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// maxIssuers bounds how many of a server's authorization servers are tried.
const maxIssuers = 5

// resourceMetadata is RFC 9728's.
type resourceMetadata struct {
	Resource        string   `json:"resource"`
	Issuers         []string `json:"authorization_servers"`
	Scopes          []string `json:"scopes_supported"`
	ProofAlgorithms []string `json:"dpop_signing_alg_values_supported"`
	RequiresDPoP    bool     `json:"dpop_bound_access_tokens_required"`
}

// A provider is an authorization server's metadata (RFC 8414), and what the MCP
// server has said about using it.
type provider struct {
	Issuer              string   `json:"issuer"`
	AuthorizationURL    string   `json:"authorization_endpoint"`
	TokenURL            string   `json:"token_endpoint"`
	RegistrationURL     string   `json:"registration_endpoint"`
	RevocationURL       string   `json:"revocation_endpoint"`
	Scopes              []string `json:"scopes_supported"`
	GrantTypes          []string `json:"grant_types_supported"`
	ChallengeMethods    []string `json:"code_challenge_methods_supported"`
	AuthMethods         []string `json:"token_endpoint_auth_methods_supported"`
	AssertionAlgorithms []string `json:"token_endpoint_auth_signing_alg_values_supported"`
	ProofAlgorithms     []string `json:"dpop_signing_alg_values_supported"`
	SendsIssuer         bool     `json:"authorization_response_iss_parameter_supported"`
	TakesMetadataURL    bool     `json:"client_id_metadata_document_supported"`

	network        *network
	resource       string // As the server spells it, which is how its issuer knows it.
	resourceScopes []string
	metadataURL    string // From the server's challenge, if it gave one.
	offersDPoP     bool
	guessed        bool // There is no metadata at all, so the endpoints are the defaults of 2025-03-26.
}

// discover finds the server's authorization server. Among several, it prefers the
// one in use.
func (t *Transport) discover(ctx context.Context, metadataURL, inUse string) (*provider, error) {
	const wellKnown = "/.well-known/oauth-protected-resource"
	_, path := oauthurl.Split(t.resource)
	locations := slices.Compact([]string{t.origin + wellKnown + path, t.origin + wellKnown})
	if metadataURL != "" {
		locations = slices.Compact(slices.Insert(locations, 0, metadataURL))
	}
	found, err := discovery.Document(ctx, t.network.probe(locations), func(m *resourceMetadata) bool { return m.Resource != "" || m.Issuers != nil })
	if errors.Is(err, discovery.ErrNoDocument) && metadataURL == "" {
		return t.discoverLegacy(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("finding the server's metadata: %w", err)
	}
	if !covers(found.Resource, t.resource) {
		return nil, fmt.Errorf("the server's metadata is for the resource %.200q, not for %s", found.Resource, t.resource)
	}
	issuers := found.Issuers[:min(len(found.Issuers), maxIssuers)]
	switch preferred := cmp.Or(t.opts.Issuer, inUse); {
	case preferred != "" && slices.Contains(found.Issuers, preferred):
		issuers = []string{preferred}
	case len(issuers) == 0:
		return nil, errors.New("the server's metadata lists no authorization_servers")
	case t.opts.Issuer != "":
		return nil, fmt.Errorf("the server uses the issuers %.200q, and Issuer is %q", issuers, t.opts.Issuer)
	}
	var faults []error
	for _, issuer := range issuers {
		p, err := t.fetchProvider(ctx, discovery.Issuer{Name: issuer})
		if err == nil {
			p.resource, p.resourceScopes, p.metadataURL = found.Resource, found.Scopes, metadataURL
			p.offersDPoP = found.RequiresDPoP || slices.Contains(found.ProofAlgorithms, string(proofAlgorithm))
			return p, nil
		}
		faults = append(faults, err)
	}
	return nil, errors.Join(faults...)
}

// discoverLegacy follows 2025-03-26, where the server's origin is the issuer and
// its metadata is optional.
func (t *Transport) discoverLegacy(ctx context.Context) (*provider, error) {
	// Servers differ in whether the origin ends with a slash.
	p, err := t.fetchProvider(ctx, discovery.Issuer{Name: cmp.Or(t.opts.Issuer, t.origin), IgnoreSlash: t.opts.Issuer == ""})
	if errors.Is(err, discovery.ErrNoDocument) && cmp.Or(t.opts.Issuer, t.origin) == t.origin {
		p, err = &provider{
			Issuer: t.origin, AuthorizationURL: t.origin + "/authorize", TokenURL: t.origin + "/token", RegistrationURL: t.origin + "/register",
			ChallengeMethods: []string{"S256"}, network: t.network, guessed: true,
		}, nil
	}
	if err != nil {
		return nil, err
	}
	p.resource = t.resource
	return p, nil
}

func (t *Transport) fetchProvider(ctx context.Context, issuer discovery.Issuer) (*provider, error) {
	if err := oauthurl.CheckIdentifier(issuer.Name); err != nil {
		return nil, fmt.Errorf("the server's issuer: %w", err)
	}
	network := t.network
	if issuer.Name == t.opts.Issuer {
		network = network.trusting(issuer.Name)
	}
	p, err := discovery.Metadata[provider](ctx, network.probe(discovery.Locations(issuer.Name)), issuer, nil)
	if err != nil {
		return nil, fmt.Errorf("finding the metadata of %.200q: %w", issuer.Name, err)
	}
	p.network = network
	if _, err := p.checkEndpoint("token_endpoint", p.TokenURL); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *provider) checkEndpoint(name, endpoint string) (*url.URL, error) {
	u, err := url.Parse(endpoint)
	if err != nil || endpoint == "" || !oauthurl.IsVisibleASCII(endpoint) || strings.ContainsAny(endpoint, "\"'`\\<>^|#") {
		return nil, fmt.Errorf("the %s of %s is missing or malformed: %.200q", name, p.Issuer, endpoint)
	}
	if err := p.network.check(u); err != nil {
		return nil, fmt.Errorf("the %s of %s: %w", name, p.Issuer, err)
	}
	return u, nil
}

// covers reports whether resource is the canonical URL endpoint, or a parent of it.
// A server that could name any resource would be sent tokens meant for others.
func covers(resource, endpoint string) bool {
	u, err := url.Parse(resource)
	if err != nil || u.Host == "" || u.User != nil || u.Fragment != "" {
		return false
	}
	return strings.HasPrefix(endpoint+"/", strings.TrimSuffix(oauthurl.Canonical(withoutQuery(u)), "/")+"/")
}
