package discovery

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/oauthx/fetch"
)

// ErrNoDocument means that a probe found a document absent, and not merely out of reach.
var ErrNoDocument = errors.New("no metadata")

var errOtherPage = errors.New("holds no metadata")

// A Getter sends one GET, and bounds the body. An error means that there is no response to read.
type Getter func(ctx context.Context, location string) (status int, body []byte, err error)

// Via returns a Getter for documents of at most 1 MiB.
func Via(web *http.Client) Getter {
	return func(ctx context.Context, location string) (int, []byte, error) {
		body, _, err := fetch.Body(ctx, web, location, fetch.MediaJSON, fetch.MaxJSONBytes)
		if failed, ok := errors.AsType[*fetch.StatusError](err); ok {
			return failed.Status, nil, nil
		}
		return http.StatusOK, body, err
	}
}

// A Search tries locations in order. By default it goes on after every failure, and
// its error lists them all.
type Search struct {
	Get       Getter
	Locations []string
	// Probe is for a caller that acts on a document's absence. The search ends at a
	// location that is out of reach, and at a document that is refused. Otherwise its
	// error is the first outage or malformed document, or else ErrNoDocument.
	Probe bool
}

// Document returns the first document of any kind. Sites answer unknown paths in many
// ways, a 200 among them, so isDocument says whether a reply is one.
func Document[T any](ctx context.Context, s Search, isDocument func(*T) bool) (*T, error) {
	return first(ctx, s, func(_ []byte, document *T) error {
		if !isDocument(document) {
			return errOtherPage
		}
		return nil
	})
}

// A failure is how a probe sorts a location that gave no document.
type failure int

const (
	absent failure = iota // The site has no such document.
	broken                // The site may have one.
	final                 // No later location is tried.
)

func first[T any](ctx context.Context, s Search, check func([]byte, *T) error) (*T, error) {
	var faults []error
	for _, location := range s.Locations {
		switch document, kind, err := read(ctx, s.Get, location, check); {
		case err == nil:
			return document, nil
		case !s.Probe || kind == broken:
			faults = append(faults, err)
		case kind == final:
			return nil, err
		}
	}
	switch {
	case len(faults) == 0:
		return nil, fmt.Errorf("%w at %.200q", ErrNoDocument, s.Locations)
	case s.Probe:
		return nil, faults[0]
	}
	return nil, errors.Join(faults...)
}

// read puts the location before an error of check, so that error starts with a verb.
func read[T any](ctx context.Context, get Getter, location string, check func([]byte, *T) error) (*T, failure, error) {
	status, body, err := get(ctx, location)
	switch {
	case err != nil:
		return nil, final, err
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return nil, broken, fmt.Errorf("%.200q answered %d", location, status)
	case status != http.StatusOK:
		return nil, absent, fmt.Errorf("%.200q answered %d", location, status)
	case !jsonx.IsObject(body):
		return nil, absent, fmt.Errorf("reading %.200q: it is not a JSON object", location)
	}
	document := new(T)
	if err := jsonx.Unmarshal(body, document); err != nil {
		return nil, broken, fmt.Errorf("reading %.200q: %w", location, err)
	}
	switch err := check(body, document); {
	case errors.Is(err, errOtherPage):
		return nil, absent, fmt.Errorf("%.200q %w", location, err)
	case err != nil:
		return nil, final, fmt.Errorf("%.200q %w", location, err)
	}
	return document, 0, nil
}
