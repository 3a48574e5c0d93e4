package openapi

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/protocol"
)

// A reply is the body of a response, as far as it was read, without the request's secrets.
type reply struct {
	data    []byte
	size    int // Of data as it was read.
	media   string
	isText  bool
	partial bool      // The response is longer than data.
	whole   io.Reader // The body from its start. It may hold secrets.
}

func readReply(ctx context.Context, resp *response, limit, likely int) (r reply, err error) {
	body, err := decodedBody(resp.Response)
	if err == io.EOF { //nolint:errorlint // A wrapped one is the fault of a body that is not empty.
		return reply{whole: http.NoBody}, nil
	} else if err != nil {
		return r, err
	}
	if r.data, err = readCounted(ctx, resp, body, limit, likely); err != nil {
		return reply{}, withoutURL(err)
	}
	r.size = len(r.data)
	if r.partial, r.whole = len(r.data) == limit, bytes.NewReader(r.data); r.partial {
		r.whole = io.MultiReader(r.whole, body)
	}
	if r.classify(resp.Header.Get("Content-Type")); !r.isText {
		r.data = resp.secrets.overwrite(r.data)
		return r, nil
	}
	if r.data = bytes.TrimPrefix(r.data, []byte("\uFEFF")); isJSON(r.media) && !r.partial {
		r.data = compact(r.data)
		r.whole = bytes.NewReader(r.data)
	}
	if r.data = resp.secrets.redact(r.data); r.partial {
		r.data = resp.secrets.withoutTail(r.data)
	}
	return r, nil
}

// certainImages have signatures too long to occur by chance. They are the types that models take.
var certainImages = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// classify keeps the declared type, but for an image: a model's API refuses one whose type is
// wrong. Text may have a type of its own, such as application/vnd.github.diff.
func (r *reply) classify(contentType string) {
	r.media = cmp.Or(mediaType(contentType), bytesMedia)
	unstated, detected := strings.HasSuffix(r.media, "/octet-stream"), http.DetectContentType(r.data)
	r.isText = isText(r.media) || (unstated || strings.HasPrefix(r.media, "application/")) && detected != r.media && r.isReadable()
	if !r.isText && (unstated || strings.HasPrefix(r.media, "image/")) && slices.Contains(certainImages, detected) {
		r.media = detected
	}
}

// isReadable reports whether the bytes are UTF-8 without the control characters of binary formats.
func (r *reply) isReadable() bool {
	data := r.start(len(r.data))
	return utf8.Valid(data) && !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' && (b < '\t' || b > '\r') && b != '\x1b' })
}

// start returns at most limit bytes, and ends between characters.
func (r *reply) start(limit int) []byte {
	if limit >= len(r.data) && !r.partial {
		return r.data
	}
	limit = max(min(limit, len(r.data)-1), 0)
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(r.data[limit]); back++ {
		limit--
	}
	return r.data[:limit]
}

func (r *reply) text(limit int) string { return strings.ToValidUTF8(string(r.start(limit)), "\uFFFD") }

func (r *reply) binaryContent(tool string) protocol.Content {
	switch {
	case strings.HasPrefix(r.media, "image/"):
		return protocol.Image(r.data, r.media)
	case strings.HasPrefix(r.media, "audio/"):
		return protocol.Audio(r.data, r.media)
	default:
		return protocol.Embed(protocol.ResourceContents{URI: "openapi://response/" + url.PathEscape(tool), MIMEType: r.media, Blob: r.data})
	}
}
