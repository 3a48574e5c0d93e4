package openapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// A sender sends the requests of all of a document's tools.
type sender struct {
	client    *http.Client
	clientFor func(context.Context) (*http.Client, error)
	prepare   func(*http.Request) error
}

func newSender(opts *Options) *sender {
	s := &sender{client: opts.Client, clientFor: opts.ClientFor, prepare: opts.Prepare}
	if opts.Handler != nil {
		s.client = &http.Client{Transport: handlerTransport{opts.Handler, scanLimit(opts.MaxResponseBytes)}}
	} else if s.client == nil {
		s.client = defaultClient()
	}
	return s
}

// defaultClient keeps enough idle connections for concurrent calls. They all go to one
// host, for which http.DefaultTransport keeps only two.
func defaultClient() *http.Client {
	client := &http.Client{Timeout: time.Minute}
	if shared, ok := http.DefaultTransport.(*http.Transport); ok {
		own := shared.Clone()
		own.MaxIdleConnsPerHost = 100
		client.Transport = own
	}
	return client
}

func (s *sender) send(req *http.Request) (resp *http.Response, err error) {
	client := s.client
	if s.clientFor != nil {
		if client, err = s.clientFor(req.Context()); err != nil {
			return nil, err
		}
	}
	cookies := req.Header.Get("Cookie")
	if s.prepare != nil {
		if err := s.prepare(req); err != nil {
			return nil, err
		}
	}
	mergeCookies(req, cookies, client.Jar)
	// A client's transport may add credentials to every request, so removing headers
	// would not keep them from another origin.
	guarded := *client
	guarded.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		switch {
		case origin(next.URL) != origin(via[0].URL):
			return http.ErrUseLastResponse
		case next.Method != via[len(via)-1].Method && next.Response.StatusCode != http.StatusSeeOther:
			return http.ErrUseLastResponse // A write that became a GET would look like a success.
		case len(via) >= 10:
			return errors.New("stopped after 10 redirects")
		case client.CheckRedirect != nil:
			return client.CheckRedirect(next, via)
		}
		return nil
	}
	if resp, err = guarded.Do(req); err != nil {
		return nil, fmt.Errorf("the request to the API failed: %w", withoutURL(err))
	}
	return resp, nil
}

func origin(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + port
}

// withoutURL removes the URL from an error, since its query may hold a credential.
func withoutURL(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
