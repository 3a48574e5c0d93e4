package auth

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
	"strconv"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
	"github.com/tenon/tenon/mcp"
)

const (
	maxTokenBytes = 32 << 10
	// lease is the Expires of a caller from Verify that has none, so that a stream
	// does not outlast a withdrawn credential for good.
	lease = time.Hour
)

// A Guard authenticates requests, as transport.HTTPOptions.Auth. It is safe for
// concurrent use, and needs no closing.
type Guard struct {
	keys     apiKeys
	verify   verifier
	scopes   []string
	implies  oauthurl.Hierarchy
	metadata metadata
	log      *slog.Logger
}

// New returns a Guard, or says what is wrong with opts. It contacts no issuer.
func New(opts Options) (*Guard, error) {
	if err := opts.check(); err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	keys, err := newAPIKeys(opts.Keys)
	if err != nil {
		return nil, fmt.Errorf("auth: %w", err)
	}
	opts.Logger = cmp.Or(opts.Logger, slog.Default())
	g := &Guard{
		keys:     keys,
		scopes:   slices.Clone(opts.AdvertisedScopes),
		implies:  maps.Clone(opts.Implies),
		metadata: newMetadata(&opts),
		log:      opts.Logger,
	}
	switch {
	case opts.VerifyCache > 0:
		g.verify = newVerifyCache(inTime(opts.Verify), opts.VerifyCache).verify
	case opts.Verify != nil:
		g.verify = inTime(opts.Verify)
	case len(opts.Issuers) > 0:
		g.verify = newJWTVerifier(&opts).verify
	}
	return g, nil
}

// Metadata returns the handler of the protected-resource metadata (RFC 9728) and
// its path, in the form that http.ServeMux.Handle takes. For the URL
// https://example.com/mcp, the path is /.well-known/oauth-protected-resource/mcp.
// The handler ignores the path, so it can be mounted in a second place too. The
// document is public, to any web origin. Without Issuers there is none, and the
// handler answers 404.
func (g *Guard) Metadata() (path string, h http.Handler) { return g.metadata.path, &g.metadata }

// Authenticate returns the request's context with its caller, who has an Issuer
// and a Subject. Or it answers 401, 400 for a malformed Authorization header, or
// 503 if the token cannot be checked, and returns false. It checks no scopes. A
// service may call it for its other routes too.
func (g *Guard) Authenticate(w http.ResponseWriter, r *http.Request) (context.Context, bool) {
	ctx := r.Context()
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	switch {
	case len(r.Header["Authorization"]) > 1:
		g.refuse(ctx, w, http.StatusBadRequest, "invalid_request", "send one Authorization header")
		return ctx, false
	case !strings.EqualFold(scheme, "Bearer"):
		// RFC 6750 gives no error code to a request without credentials.
		g.refuse(ctx, w, http.StatusUnauthorized, "", "send a token in the header Authorization: Bearer TOKEN")
		return ctx, false
	case token == "" || !oauthurl.IsVisibleASCII(token):
		g.refuse(ctx, w, http.StatusBadRequest, "invalid_request", "Bearer must be followed by one token of visible ASCII characters")
		return ctx, false
	}
	caller, err := g.identify(ctx, token)
	switch {
	case err == nil:
		return mcp.ContextWithCaller(ctx, caller), true
	case errors.Is(err, ErrInvalidToken):
		reason, _ := errors.AsType[invalid](err)
		g.refuse(ctx, w, http.StatusUnauthorized, "invalid_token", cmp.Or(string(reason), ErrInvalidToken.Error()))
	default:
		if ctx.Err() == nil && !errors.Is(err, errIssuerDown) { // That is logged once a fetch.
			hide := strings.NewReplacer(token, "[token]", url.QueryEscape(token), "[token]", url.PathEscape(token), "[token]")
			g.log.ErrorContext(ctx, "auth: a token could not be checked", "error", hide.Replace(err.Error()))
		}
		w.Header().Set("Retry-After", strconv.Itoa(int(fetchPause/time.Second)))
		writeError(w, http.StatusServiceUnavailable, "temporarily_unavailable", "the token cannot be checked now; try again with the same one")
	}
	return ctx, false
}

// identify returns a caller that is this request's own.
func (g *Guard) identify(ctx context.Context, token string) (*mcp.Caller, error) {
	if len(token) > maxTokenBytes {
		return nil, invalid("the token is longer than 32 KiB")
	}
	found := g.keys.find(token)
	isKey := found != nil // A key cannot be withdrawn from a Guard, and so needs no lease.
	if !isKey && g.verify != nil {
		var err error
		if found, err = g.verify(ctx, token); err != nil {
			return nil, err
		}
	}
	now := time.Now()
	switch {
	case found == nil:
		return nil, ErrInvalidToken
	case found.Subject == "":
		return nil, errors.New("Options.Verify or MapCaller gave a caller without a Subject")
	case !found.Expires.IsZero() && !now.Before(found.Expires):
		return nil, errExpired
	}
	caller := *found
	caller.Issuer = cmp.Or(caller.Issuer, "verify")
	caller.Scopes, caller.Claims = g.implies.Expand(caller.Scopes), maps.Clone(caller.Claims)
	if caller.Expires.IsZero() && !isKey {
		caller.Expires = now.Add(lease)
	}
	return &caller, nil
}

// Challenge returns the WWW-Authenticate value of a 403 that asks for scopes. Any
// that is not a valid OAuth scope is left out.
func (g *Guard) Challenge(scopes []string) string {
	return g.challenge("insufficient_scope", "", scopes)
}

// InvalidTokenChallenge returns the WWW-Authenticate value of the 401 for a handler
// that returns [mcp.ErrUnauthorized].
func (g *Guard) InvalidTokenChallenge() string {
	return g.challenge("invalid_token", "", g.scopes)
}

func (g *Guard) challenge(code, reason string, scopes []string) string {
	scopes = slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return !oauthurl.IsScope(s) || s == offlineAccess })
	var params []string
	add := func(name, value string) {
		if value != "" {
			params = append(params, name+`="`+value+`"`)
		}
	}
	add("error", code)
	add("resource_metadata", g.metadata.url)
	add("scope", strings.Join(scopes, " "))
	if code != "" {
		add("error_description", reason)
	}
	if len(params) == 0 {
		add("realm", "mcp") // A Bearer challenge needs one parameter.
	}
	return "Bearer " + strings.Join(params, ", ")
}

func (g *Guard) refuse(ctx context.Context, w http.ResponseWriter, status int, code, reason string) {
	g.log.DebugContext(ctx, "auth: request refused", "status", status, "reason", reason)
	w.Header().Set("WWW-Authenticate", g.challenge(code, reason, g.scopes))
	writeError(w, status, cmp.Or(code, "unauthorized"), reason)
}

func writeError(w http.ResponseWriter, status int, code, reason string) {
	body, _ := jsonx.Marshal(map[string]string{"error": code, "error_description": reason}) // Strings always encode.
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}
