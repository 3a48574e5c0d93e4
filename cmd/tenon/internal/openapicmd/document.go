package openapicmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenon/tenon/mcp/openapi"
)

const maxDocumentBytes = 128 << 20

func isURL(spec string) bool {
	scheme, _, found := strings.Cut(strings.ToLower(spec), "://")
	return found && (scheme == "http" || scheme == "https")
}

// openFolder gives opts the folder of a document that is a file, and returns what closes it.
func openFolder(spec string, opts *openapi.Options) (closeFolder func()) {
	if info, err := os.Stat(spec); !isURL(spec) && err == nil && info.Mode().IsRegular() {
		if root, err := os.OpenRoot(filepath.Dir(spec)); err == nil { // A document of one file needs none.
			opts.Files = root.FS()
			return func() { root.Close() }
		}
	}
	return func() {}
}

// readDocument reads a file or a URL. It updates opts.DocumentURL after a redirect within
// the origin, since a relative server is relative to where the document was found.
func readDocument(ctx context.Context, spec string, c credential, opts *openapi.Options) ([]byte, error) {
	open := func() (io.ReadCloser, error) { return os.Open(spec) }
	if isURL(spec) {
		open = func() (io.ReadCloser, error) { return fetch(ctx, spec, c, opts) }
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

func fetch(ctx context.Context, spec string, c credential, opts *openapi.Options) (io.ReadCloser, error) {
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
	if origin(resp.Request.URL) == origin(req.URL) {
		opts.DocumentURL = resp.Request.URL.String()
	}
	return resp.Body, nil
}
