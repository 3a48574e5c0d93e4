package discovery_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/oauthx/discovery"
)

const (
	issuer = "https://login.example.com"
	good   = `{"issuer":"` + issuer + `","jwks_uri":"keys"}`
)

type metadata struct {
	Keys string `json:"jwks_uri"`
}

// replies is a search whose locations are their own replies: a status, "down" or a body.
func replies(probe bool, locations ...string) discovery.Search {
	return discovery.Search{Probe: probe, Locations: locations, Get: func(_ context.Context, location string) (int, []byte, error) {
		if location == "down" {
			return 0, nil, errors.New("out of reach")
		}
		if status, err := strconv.Atoi(location); err == nil {
			return status, []byte(good), nil
		}
		return http.StatusOK, []byte(location), nil
	}}
}

func TestLocations(t *testing.T) {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	for path, want := range map[string][]string{
		"/":   {issuer + oauth, issuer + openID},
		"/a/": {issuer + oauth + "/a", issuer + openID + "/a", issuer + "/a" + openID},
	} {
		if got := discovery.Locations(issuer + path); !slices.Equal(got, want) {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestFailuresAreSorted(t *testing.T) {
	hasKeys := func(m *metadata) error {
		if m.Keys == "" {
			return errors.New("has no keys")
		}
		return nil
	}
	for _, tc := range []struct {
		reply, want   string
		absent, final bool // For a probe.
	}{
		{reply: "404", want: "answered 404", absent: true},
		{reply: "302", want: "answered 302", absent: true},
		{reply: "<html>", want: "not a JSON object", absent: true},
		{reply: `{"error":"not found","token_endpoint":""}`, want: "holds no metadata", absent: true},
		{reply: "429", want: "answered 429"},
		{reply: "500", want: "answered 500"},
		{reply: `{"jwks_uri":1}`, want: "reading"},
		{reply: "down", want: "out of reach", final: true},
		{reply: `{"token_endpoint":"a"}`, want: "names another issuer", final: true},
		{reply: `{"issuer":"other"}`, want: `names another issuer, "other", a hint`, final: true},
		{reply: `{"issuer":"` + issuer + `"}`, want: "has no keys", final: true},
	} {
		for _, probe := range []bool{false, true} {
			find := func(next string) error {
				_, err := discovery.Metadata(t.Context(), replies(probe, tc.reply, next), discovery.Issuer{Name: issuer, Hint: ", a hint"}, hasKeys)
				return err
			}
			if err := find(good); (err != nil) != (probe && tc.final) {
				t.Errorf("%s, then a document, probe %t: got %v", tc.reply, probe, err)
			}
			err, absent := find("410"), probe && tc.absent
			text := fmt.Sprint(err)
			if errors.Is(err, discovery.ErrNoDocument) != absent || !absent && !strings.Contains(text, tc.want) || strings.Contains(text, "answered 410") == probe {
				t.Errorf("%s, then nothing, probe %t: got %v", tc.reply, probe, err)
			}
		}
	}
}

func TestOnlyAFinalSlashMayDiffer(t *testing.T) {
	for _, suffix := range []string{"", "/", "//", "/a", ":443"} {
		for _, ignore := range []bool{false, true} {
			// A field that the caller does not read may be malformed.
			search := replies(false, `{"issuer":"`+issuer+suffix+`","token_endpoint":[1]}`)
			_, err := discovery.Metadata[metadata](t.Context(), search, discovery.Issuer{Name: issuer, IgnoreSlash: ignore}, nil)
			if want := suffix == "" || ignore && suffix == "/"; (err == nil) != want {
				t.Errorf("%q, IgnoreSlash %t: got %v", suffix, ignore, err)
			}
		}
	}
}

func TestViaBoundsTheDocument(t *testing.T) {
	own := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, good, strings.Repeat(" ", 1<<20))
	}))
	defer own.Close()
	search := discovery.Search{Get: discovery.Via(own.Client()), Locations: []string{own.URL}}
	_, err := discovery.Metadata[metadata](t.Context(), search, discovery.Issuer{Name: issuer}, nil)
	if !strings.Contains(fmt.Sprint(err), "larger than 1 MiB") {
		t.Errorf("got %v", err)
	}
}
