package openapi

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	charsets "golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/mcp"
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
	_, parameters, _ := mime.ParseMediaType(contentType)
	charset, err := htmlindex.Get(cmp.Or(parameters["charset"], "utf-8"))
	if err != nil || charset == charsets.Replacement {
		return nil, fmt.Errorf("its charset %.40q is not supported", parameters["charset"])
	} else if charset == unicode.UTF8 {
		charset = charsets.Nop // Its decoder would replace invalid bytes without a word.
	}
	return transform.NewReader(body, unicode.BOMOverride(charset.NewDecoder())), nil
}

// readCounted reads up to limit bytes, once the caller has room for them in the server's
// memory. Until then the API waits to send them. length is the one declared, if above zero.
func readCounted(ctx context.Context, body io.Reader, length int64, limit int) ([]byte, error) {
	var data []byte
	for len(data) < limit {
		if len(data) == cap(data) {
			size := int(min(max(length+1, 2<<10, nextSize(len(data))), int64(limit)))
			room := size
			if size > max(int(length+1), 8<<10) {
				// Few steps let responses finish in turn, where many would fill the memory with their starts.
				room = max(size, min(512<<10, limit))
			}
			if mcp.ReserveReply(ctx, 2*room) != nil { // The bytes, and one copy at a time.
				// The error is not wrapped, since its code would make a client repeat the call.
				return nil, cmp.Or(ctx.Err(), errors.New("the server has no memory free for it (Limits.MaxHeldBytes)"))
			}
			data = append(make([]byte, 0, size), data...)
		}
		n, err := body.Read(data[len(data):cap(data)])
		if data = data[:len(data)+n]; err == io.EOF { //nolint:errorlint // A reader returns it unwrapped.
			break
		} else if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// nextSize grows a buffer fourfold, and only twofold once it is large.
func nextSize(size int) int64 { return max(2*int64(size), min(4*int64(size), 4<<20)) }
