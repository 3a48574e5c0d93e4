package openapi

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

const (
	defaultResponseBytes = 1 << 20
	// keptResponseBytes is the default for text that overflow keeps. It fits the default
	// of Limits.MaxStoredBytes.
	keptResponseBytes = 50 << 20
	// keptBinaryBytes is lower, since bytes go to the model as they are.
	keptBinaryBytes = 4 << 20
	// maxErrorBytes is how much of an error response's body is returned.
	maxErrorBytes = 4 << 10
)

// A resultMaker turns the responses of one route into the results of its tool.
type resultMaker struct {
	route      *route
	name       string // The tool's.
	structured bool   // The tool has an output schema.
	limit      int    // Options.MaxResponseBytes, or zero.
	keep       fieldSet
	trim       func([]byte) ([]byte, error)
	// basePath is the document's, if the API that the options name may not have it.
	basePath string
	// succeeded is shared by a document's tools. It is true once a request has had a
	// 2xx status, which shows that the base URL is right.
	succeeded *atomic.Bool
	// lastLarge is the size of the tool's last response that was not small.
	lastLarge atomic.Int64
}

// sizes are the limits for one response, in bytes.
type sizes struct {
	text, binary int // What is returned.
	held         int // What is read into memory: more, since spaces and trimmed fields are removed.
	scanned      int // What is searched for the next page.
}

func (m *resultMaker) sizes(ctx context.Context) sizes {
	limit := cmp.Or(m.limit, defaultResponseBytes)
	s := sizes{text: limit, binary: limit, scanned: min(limit, math.MaxInt/32) * 16}
	if s.held = s.scanned; !m.trims() {
		s.held /= 4
	}
	if m.limit == 0 && overflow.Budget(ctx) > 0 {
		s.binary = keptBinaryBytes
		s.text, s.held, s.scanned = keptResponseBytes, keptResponseBytes+1, 2*keptResponseBytes
	}
	return s
}

func (m *resultMaker) trims() bool { return m.keep != nil || m.trim != nil }

func statusLine(resp *response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
}

func (m *resultMaker) result(ctx context.Context, resp *response) (*protocol.CallToolResult, error) {
	if resp.StatusCode < http.StatusMultipleChoices || resp.accepted {
		m.succeeded.Store(true)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return m.failure(ctx, resp), nil
	}
	limits := m.sizes(ctx)
	r, err := readReply(ctx, resp, limits.held, int(cmp.Or(m.lastLarge.Load()/4*5, 4<<20)))
	if r.size > smallBody {
		m.lastLarge.Store(int64(r.size))
	}
	if err != nil {
		return nil, fmt.Errorf("%s, but its response could not be read: %w", m.answered(resp), err)
	}
	if r, err = m.trimmed(r, limits.held); err != nil {
		return nil, fmt.Errorf("%s, but its response could not be trimmed: %w", m.answered(resp), err)
	}
	result, notes := &protocol.CallToolResult{}, m.route.headerNotes(resp)
	cut := r.partial || len(r.data) > limits.text
	if cut || m.trims() {
		notes = append(notes, m.route.pagingFields(io.LimitReader(r.whole, int64(limits.scanned)), resp)...)
	}
	var text string
	switch {
	case len(r.data) == 0 && !cut:
		notes = append([]string{statusLine(resp)}, notes...)
	case r.isText:
		text = r.text(limits.text)
		result.Content = append(result.Content, protocol.Text(text))
		if !utf8.Valid(r.start(limits.text)) {
			notes = append(notes, "The response has bytes that are not UTF-8, and declares no other charset. They are shown as \uFFFD.")
		}
		if cut {
			notes = append(notes, m.cutNote(resp, limits.text))
		}
	case cut || len(r.data) > limits.binary:
		return nil, fmt.Errorf("%s, but its %.100s response is over the limit of %d bytes", m.answered(resp), r.media, limits.binary)
	default:
		result.Content = append(result.Content, r.binaryContent(m.name))
	}
	if m.structured && !cut && r.isText && json.Valid(r.data) {
		result.StructuredContent = json.RawMessage(text)
	} else if m.structured {
		result.IsError = true
		notes = append(notes, "No structured content: "+m.answered(resp)+", but not with the whole JSON that the output schema describes.")
	}
	if len(notes) > 0 {
		result.Content = append(result.Content, protocol.Text(resp.secrets.redactString(strings.Join(notes, "\n"))))
	}
	return result, nil
}

// answered starts an error about the body of a success, which must not make a caller repeat a write.
func (m *resultMaker) answered(resp *response) string {
	if reads(m.route.method) {
		return "the API answered " + statusLine(resp)
	}
	return "the API accepted the " + m.route.method + ", so do not repeat it; it answered " + statusLine(resp)
}

// cutNote does not tell the caller of a write to ask again, which would repeat the write.
func (m *resultMaker) cutNote(resp *response, limit int) string {
	advice := "Ask for less."
	if !reads(m.route.method) {
		advice = "The call itself succeeded, with " + statusLine(resp) + "."
	}
	return fmt.Sprintf("The response is incomplete: it was cut at %d bytes. %s", limit, advice)
}

// trimmed applies Operation.Keep and Operation.Trim. What they might have removed is
// never returned in their place.
func (m *resultMaker) trimmed(r reply, held int) (_ reply, err error) {
	switch {
	case len(r.data) == 0 && !r.partial || !m.trims():
		return r, nil
	case r.partial:
		return r, fmt.Errorf("it is over %d bytes", held)
	case m.keep != nil && !json.Valid(r.data):
		return r, fmt.Errorf("it is %.100s, and not valid JSON", r.media)
	case m.keep != nil:
		r.data = m.keep.apply(r.data)
	}
	if m.trim != nil {
		r.data, err = m.trim(r.data)
		r.isText = r.isText || r.isReadable() // It may make text of bytes.
	}
	return r, err
}

// failure reports an error status, or a redirect that was not followed.
func (m *resultMaker) failure(ctx context.Context, resp *response) *protocol.CallToolResult {
	lines := append([]string{statusLine(resp)}, m.route.headerNotes(resp)...)
	limit := min(m.sizes(ctx).text, maxErrorBytes)
	r, err := readReply(ctx, resp, smallBody, 0)
	redirect := resp.StatusCode < http.StatusBadRequest && resp.Header.Get("Location") != ""
	switch {
	case redirect:
		lines = append(lines, "The redirect was not followed.")
	case err != nil: // The status matters more, and the error of a network is not for the caller.
		lines = append(lines, "The body could not be read.")
	case len(r.data) == 0:
	case !r.isText:
		lines = append(lines, fmt.Sprintf("The body is %.100s.", r.media))
	case len(r.data) > limit:
		lines = append(lines, r.text(limit), fmt.Sprintf("The body was cut at %d bytes.", limit))
	default:
		lines = append(lines, r.text(limit))
	}
	// A router answers an unknown path with 404, and some validating middleware with 400.
	unknown := resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest
	if unknown && m.basePath != "" && !m.succeeded.Load() {
		lines = append(lines, fmt.Sprintf(`The OpenAPI document puts %s before each path. `+
			`If the API is served without it, give this server a base URL whose path is "/".`, m.basePath))
	}
	// These are answers: where a download is, that nothing has changed, or that a write was accepted.
	writes := !reads(m.route.method)
	answered := redirect && !writes || resp.StatusCode == http.StatusNotModified
	switch {
	case resp.accepted && resp.StatusCode == http.StatusSeeOther:
		answered, lines[0] = true, acceptedNote(m.route.method)
	case resp.accepted:
		answered, lines[0] = true, acceptedNote(m.route.method)+" The request for its outcome got "+lines[0]
	case writes && (resp.StatusCode == http.StatusFound || resp.StatusCode == http.StatusGatewayTimeout):
		lines[0] += "; " + mayHaveRun + "."
	}
	return &protocol.CallToolResult{
		Content: []protocol.Content{protocol.Text(resp.secrets.redactString(strings.Join(lines, "\n")))},
		IsError: !answered || m.structured,
	}
}
