package openapi

import (
	"bytes"
	"io"
	"math"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/tenon/tenon/protocol"
)

// scanLimit is how much of a response is read, to trim it or to find its next page.
func scanLimit(limit int) int { return min(limit, math.MaxInt/16) * 16 }

// A reply is the body of a response, as far as it was read.
type reply struct {
	data        []byte
	contentType string
	partial     bool // The response is longer than data.
}

func readReply(resp *http.Response, limit int) (reply, error) {
	data, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit)))
	r := reply{data: data, contentType: resp.Header.Get("Content-Type"), partial: len(data) == limit}
	// A model's API refuses an image whose type is wrong, such as image/jpg.
	media, detected := mediaType(r.contentType), http.DetectContentType(data)
	if media == "" || strings.HasSuffix(media, "/octet-stream") || strings.HasPrefix(media, "image/") && strings.HasPrefix(detected, "image/") {
		r.contentType = detected
	}
	_, parameters, _ := mime.ParseMediaType(r.contentType)
	if charset, unknown := htmlindex.Get(parameters["charset"]); unknown == nil && r.isText() && !utf8.Valid(data) {
		if decoded, err := charset.NewDecoder().Bytes(data); err == nil {
			r.data = decoded
		}
	}
	if r.isText() {
		r.data = bytes.TrimPrefix(r.data, []byte("\uFEFF"))
	}
	if isJSON(r.contentType) && !r.partial {
		r.data = compact(r.data)
	}
	return r, err
}

// isText also accepts text under a type of its own, such as application/vnd.github.diff.
func (r reply) isText() bool {
	return isText(r.contentType) || strings.HasPrefix(mediaType(r.contentType), "application/") &&
		strings.HasPrefix(http.DetectContentType(r.data), "text/") && utf8.Valid(r.data)
}

// text returns at most limit bytes, and ends between characters.
func (r reply) text(limit int) string {
	for limit < len(r.data) && limit > 0 && !utf8.RuneStart(r.data[limit]) {
		limit--
	}
	return strings.ToValidUTF8(string(r.data[:min(limit, len(r.data))]), "\uFFFD")
}

func (r reply) binaryContent(tool string) protocol.Content {
	switch media := mediaType(r.contentType); {
	case strings.HasPrefix(media, "image/"):
		return protocol.Image(r.data, media)
	case strings.HasPrefix(media, "audio/"):
		return protocol.Audio(r.data, media)
	default:
		return protocol.Embed(protocol.ResourceContents{URI: "openapi://response/" + url.PathEscape(tool), MIMEType: media, Blob: r.data})
	}
}
