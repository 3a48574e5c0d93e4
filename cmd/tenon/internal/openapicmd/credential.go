package openapicmd

import (
	"bufio"
	"errors"
	"maps"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"
)

// A credential is the headers of OPENAPI_HEADER, with the origin that may get them when the document is fetched.
type credential struct {
	header http.Header
	origin string
}

// parseCredential ties the headers to the origin of the URL owner.
func parseCredential(lines, owner string) (credential, error) {
	header, err := textproto.NewReader(bufio.NewReader(strings.NewReader(strings.TrimSpace(lines) + "\n\n"))).ReadMIMEHeader()
	if err != nil { // Its text would show the secret.
		return credential{}, errors.New("OPENAPI_HEADER must have the form 'Name: value', one header a line")
	}
	c := credential{header: http.Header(header)}
	if u, err := url.Parse(owner); err == nil && owner != "" { // Load reports a bad URL.
		c.origin = origin(u)
	}
	return c, nil
}

func origin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}

// prepare adds the headers to a call of the API.
func (c credential) prepare(req *http.Request) error {
	maps.Copy(req.Header, c.header.Clone())
	return nil
}

// RoundTrip fetches the document, with the headers only if the API itself serves it.
func (c credential) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin(req.URL) == c.origin {
		req = req.Clone(req.Context())
		maps.Copy(req.Header, c.header.Clone())
	}
	return http.DefaultTransport.RoundTrip(req)
}
