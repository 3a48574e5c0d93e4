package openapi

import (
	"bufio"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	charsets "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodedBody undoes the Content-Encoding and the charset that a response declares.
func decodedBody(resp *http.Response) (body io.Reader, err error) {
	buffered := bufio.NewReader(resp.Body)
	if _, err := buffered.Peek(1); err != nil { // The response to a HEAD has the headers of a body.
		return nil, err
	}
	body = buffered
	for _, coding := range slices.Backward(strings.Split(strings.Join(resp.Header.Values("Content-Encoding"), ","), ",")) {
		switch coding = strings.ToLower(strings.TrimSpace(coding)); coding {
		case "", "identity":
		case "gzip", "x-gzip":
			body, err = gzip.NewReader(body)
		case "deflate":
			body, err = zlib.NewReader(body)
		default:
			err = errors.ErrUnsupported
		}
		if err != nil {
			return nil, fmt.Errorf("its Content-Encoding is %.40q: %w", coding, err)
		}
	}
	contentType := resp.Header.Get("Content-Type")
	if !isText(contentType) { // Some servers give every type a charset, even an image.
		return body, nil
	}
	name := "utf-8"
	if declared := charsetParameter.FindStringSubmatch(contentType); declared != nil {
		name = declared[1]
	}
	charset, err := htmlindex.Get(name)
	if err != nil || charset == charsets.Replacement {
		return nil, fmt.Errorf("its charset %.40q is not supported", name)
	} else if charset == unicode.UTF8 {
		charset = charsets.Nop // Its decoder would replace invalid bytes without a word.
	}
	return transform.NewReader(body, unicode.BOMOverride(charset.NewDecoder())), nil
}
