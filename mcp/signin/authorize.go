package signin

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/oauth2"

	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

// A request is a client's authorization request, checked. It travels sealed in the
// consent form, and then in an attempt.
type request struct {
	Client    string   `json:"client"` // The digest of its id.
	Redirect  string   `json:"redirect"`
	State     string   `json:"state,omitempty"`
	Challenge string   `json:"challenge"`
	Scopes    []string `json:"scopes,omitempty"`
}

// An attempt is a request that the user has allowed, kept in a cookie while the
// browser is at the provider.
type attempt struct {
	Request  request `json:"request"`
	Grant    string  `json:"grant"`    // The id of the grant to come.
	Verifier string  `json:"verifier"` // For PKCE with the provider.
	Nonce    string  `json:"nonce"`
}

// maxFormBytes is the most for a sealed request, so that its attempt fits a cookie.
const maxFormBytes = maxCookieBytes - 250

var challengeSyntax = regexp.MustCompile(`^[A-Za-z0-9_-]{43}$`)

// authorize shows the consent page. It does so for every request: with a remembered
// answer, any site could borrow a client's public id and get a code unseen.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) error {
	params, err := readParams(r)
	if err != nil {
		return err
	}
	id := params.Get("client_id")
	c, err := s.clients.find(r.Context(), id)
	if err != nil {
		return err
	}
	target, redirect, err := c.redirect(params.Get("redirect_uri"))
	if err != nil {
		return err
	}
	req := &request{Client: digest(id), Redirect: redirect, State: params.Get("state"), Challenge: params.Get("code_challenge")}
	if req.Scopes, err = s.checkRequest(params); err != nil {
		// Anyone can register a web address, so going there unasked would make this
		// an open redirector.
		if !c.listed && !oauthurl.IsLoopback(target.Hostname()) {
			return err
		}
		return s.returnError(w, r, req, err)
	}
	endpoints, err := s.provider.discover(r.Context())
	if err != nil {
		return err
	}
	form := consentForms.seal(s.sealer, s.cookies.markBrowser(w, r), req, time.Now().Add(stepTTL))
	if len(form) > maxFormBytes {
		return refuse("invalid_request", "state, scope and redirect_uri may have about 1,700 bytes together")
	}
	return render(w, http.StatusOK, "consent", &consentPage{
		Server: s.name, Client: c.Name, Listed: c.listed, Publisher: c.publisher,
		Redirect: redirect, Destination: destinationOf(target), Local: oauthurl.IsLoopback(target.Hostname()) || isAppScheme(target.Scheme),
		Scopes: req.Scopes, Provider: s.provider.Name, ProviderScopes: endpoints.oauth.Scopes,
		Action: s.prefix + "/consent", Form: form,
	})
}

// checkRequest returns the scopes that a request asks for.
func (s *Server) checkRequest(params url.Values) ([]string, error) {
	switch {
	case params.Get("response_type") != "code":
		return nil, refuse("unsupported_response_type", "response_type must be code")
	case params.Get("code_challenge_method") != "S256" || !challengeSyntax.MatchString(params.Get("code_challenge")):
		return nil, refuse("invalid_request", "PKCE is required: send a code_challenge with code_challenge_method S256")
	case !utf8.ValidString(params.Get("state")):
		return nil, refuse("invalid_request", "state is not text")
	}
	if err := s.checkResource(params); err != nil {
		return nil, err
	}
	scopes, err := parseScopes(params.Get("scope"))
	if len(scopes) == 0 {
		scopes = s.scopes
	}
	return scopes, err
}

// consent takes the user's answer, and on Allow sends the browser to the provider.
func (s *Server) consent(w http.ResponseWriter, r *http.Request) error {
	params, err := readParams(r)
	if err != nil {
		return err
	}
	var req *request
	for _, mark := range s.cookies.family(r, browserCookie) {
		if req == nil {
			req, _ = consentForms.open(s.sealer, mark.Value, params.Get("request"))
		}
	}
	if req == nil || s.sameOrigin.Check(r) != nil {
		return errOtherBrowser()
	}
	if params.Get("decision") != "allow" {
		return s.returnError(w, r, req, refuse("access_denied", "the user denied the request"))
	}
	endpoints, err := s.provider.discover(r.Context())
	if err != nil {
		return err
	}
	state := rand.Text()
	a := &attempt{Request: *req, Grant: rand.Text(), Verifier: oauth2.GenerateVerifier(), Nonce: rand.Text()}
	s.cookies.addAttempt(w, r, state, attempts.seal(s.sealer, state, a, time.Now().Add(stepTTL)))
	return seeOther(w, s.provider.authURL(endpoints, state, a))
}

func errOtherBrowser() error {
	return refuse("access_denied", "this sign-in has expired, is already finished, or was started in another browser; it needs cookies").
		withStatus(http.StatusForbidden)
}

// returnToClient sends the browser to the client's redirect URI, whose own query
// stays as it is.
func (s *Server) returnToClient(w http.ResponseWriter, req *request, params url.Values) error {
	params.Set("iss", s.issuer())
	if req.State != "" {
		params.Set("state", req.State)
	}
	separator := "?"
	if strings.Contains(req.Redirect, "?") {
		separator = "&"
	}
	return seeOther(w, req.Redirect+separator+params.Encode())
}

func (s *Server) returnError(w http.ResponseWriter, r *http.Request, req *request, err error) error {
	refused := s.refusalOf(r.Context(), err)
	return s.returnToClient(w, req, url.Values{"error": {refused.Code}, "error_description": {refused.Reason}})
}

func seeOther(w http.ResponseWriter, location string) error {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
	return nil
}
