package openapicmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

const maxDocumentBytes = 128 << 20

func isURL(spec string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(spec), "://")
	return found && (scheme == "http" || scheme == "https")
}

func readDocument(ctx context.Context, spec string, c credential) ([]byte, error) {
	open := func() (io.ReadCloser, error) { return os.Open(spec) }
	if isURL(spec) {
		open = func() (io.ReadCloser, error) { return fetch(ctx, spec, c) }
	}
	source, err := open()
	if err != nil {
		return nil, err
	}
	defer source.Close()
	document, err := io.ReadAll(io.LimitReader(source, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, fmt.Errorf("the document is over %d MiB", maxDocumentBytes>>20)
	}
	return document, err
}

func fetch(ctx context.Context, spec string, c credential) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, spec, nil)
	if err != nil {
		return nil, errors.Unwrap(err) // Without the URL, whose query may hold a key.
	}
	resp, err := (&http.Client{Transport: c, Timeout: time.Minute}).Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err
	} else if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("the server answered %s", resp.Status)
	}
	return resp.Body, nil
}
