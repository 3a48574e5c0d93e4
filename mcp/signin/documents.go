package signin

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/fetch"
	"github.com/tenon/tenon/internal/oauthx/oauthurl"
)

const (
	documentTimeout    = 5 * time.Second
	documentTTL        = 5 * time.Minute // Without Cache-Control.
	maxDocumentTTL     = time.Hour
	maxCachedDocuments = 256
	maxDocumentFetches = 32
)

// documents fetches and caches client ID metadata documents. Their URLs come from
// anyone who can reach /authorize.
type documents struct {
	web     http.Client
	schemes []string
	log     *slog.Logger
	fetches *semaphore.Weighted

	mu    sync.Mutex
	cache map[string]cachedClient
}

type cachedClient struct {
	*client
	expires time.Time
}

func newDocuments(web *http.Client, schemes []string, log *slog.Logger) *documents {
	if web == nil {
		web = &http.Client{Transport: &http.Transport{
			DialContext:            (&net.Dialer{Control: oauthurl.DialPublic}).DialContext,
			DisableKeepAlives:      true,
			MaxResponseHeaderBytes: maxBodyBytes,
			TLSHandshakeTimeout:    documentTimeout,
		}}
	}
	return &documents{
		web: withoutRedirects(web), schemes: schemes, log: log,
		fetches: semaphore.NewWeighted(maxDocumentFetches), cache: map[string]cachedClient{},
	}
}

func (d *documents) get(ctx context.Context, id string) (*client, error) {
	d.mu.Lock()
	cached := d.cache[id]
	d.mu.Unlock()
	if time.Now().Before(cached.expires) {
		return cached.client, nil
	}
	u, err := parseSecure(id)
	if err != nil || len(u.Path) < 2 {
		return nil, refuse("invalid_client", "a client_id that is a URL needs a path, and no fragment, dot segment or password")
	}
	body, header, err := d.fetch(ctx, id)
	if err != nil { // The cause would tell a stranger about this server's network.
		d.log.InfoContext(ctx, "signin: a client's metadata document could not be fetched", "url", id, "error", err)
		return nil, refuse("invalid_client", "the client's metadata document could not be fetched; it must be at a public address, "+
			"without a redirect, and at most %d KiB long", maxBodyBytes>>10)
	}
	found, err := parseDocument(id, body, d.schemes)
	if err != nil {
		return nil, refuse("invalid_client", "the client's metadata document is not valid: %v", err)
	}
	found.publisher = u.Host
	d.remember(id, found, freshFor(header))
	return found, nil
}

func (d *documents) fetch(ctx context.Context, id string) ([]byte, http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, documentTimeout)
	defer cancel()
	if err := d.fetches.Acquire(ctx, 1); err != nil {
		return nil, nil, errors.New("too many documents are being fetched")
	}
	defer d.fetches.Release(1)
	return fetch.Body(ctx, &d.web, id, fetch.MediaJSON, maxBodyBytes)
}

func (d *documents) remember(id string, found *client, ttl time.Duration) {
	if ttl <= 0 {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for other := range d.cache { // Map order picks one at random.
		if len(d.cache) < maxCachedDocuments {
			break
		}
		delete(d.cache, other)
	}
	d.cache[id] = cachedClient{found, time.Now().Add(ttl)}
}

func parseDocument(id string, body []byte, schemes []string) (*client, error) {
	var m metadata
	switch {
	case jsonx.Unmarshal(body, &m) != nil:
		return nil, errors.New("it is not a JSON object of client metadata")
	case m.ID != id:
		return nil, errors.New("its client_id is not its URL")
	case displayName(m.Name) == "":
		return nil, errors.New("it has no client_name")
	case m.AuthMethod != "" && m.AuthMethod != "none" && !slices.Contains(m.AuthMethods, "none"):
		return nil, errors.New("its token_endpoint_auth_method must be none")
	}
	return m.client(schemes)
}

// freshFor returns how long a response may be cached.
func freshFor(header http.Header) time.Duration {
	ttl := documentTTL
	for directive := range strings.SplitSeq(lowerASCII(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			seconds, _ := strconv.ParseUint(value, 10, 32) // A malformed age is 0.
			ttl = min(time.Duration(seconds)*time.Second, maxDocumentTTL)
		}
	}
	return ttl
}
