package openapi

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/tenon/tenon/protocol"
)

// maxErrorBytes is how much of an error response's body is returned.
const maxErrorBytes = 4 << 10

// A resultMaker turns the responses of one route into the results of its tool.
type resultMaker struct {
	route      *route
	name       string // The tool's.
	structured bool   // The tool has an output schema.
	limit      int    // Options.MaxResponseBytes.
	keep       fieldSet
	trim       func([]byte) ([]byte, error)
	// basePath is the document's, if the API that the options name may not have it.
	basePath string
	// succeeded is shared by a document's tools. It is true once a request has had a
	// 2xx status, which shows that the base URL is right.
	succeeded *atomic.Bool
}

// holdLimit is how much of a response is held in memory. One that is not trimmed needs
// only room for the spaces that are removed from JSON.
func (m *resultMaker) holdLimit() int {
	if m.trims() {
		return scanLimit(m.limit)
	}
	return scanLimit(m.limit) / 4
}

func (m *resultMaker) trims() bool { return m.keep != nil || m.trim != nil }

func statusLine(resp *http.Response) string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode)))
}

func (m *resultMaker) result(resp *http.Response) (*protocol.CallToolResult, error) {
	if resp.StatusCode >= http.StatusMultipleChoices {
		return m.failure(resp), nil
	}
	m.succeeded.Store(true)
	r, err := readReply(resp, m.holdLimit())
	if err != nil {
		return nil, fmt.Errorf("the API answered %s, but its response broke off: %w", statusLine(resp), withoutURL(err))
	}
	var whole io.Reader = bytes.NewReader(r.data)
	if r.partial {
		whole = io.LimitReader(io.MultiReader(whole, resp.Body), int64(scanLimit(m.limit)))
	}
	if r, err = m.trimmed(r); err != nil {
		return nil, fmt.Errorf("the API answered %s, but its response could not be trimmed: %w", statusLine(resp), err)
	}
	result, notes := &protocol.CallToolResult{}, m.route.headerNotes(resp)
	cut := len(r.data) > m.limit
	if cut || m.trims() {
		notes = append(notes, m.route.pagingFields(whole, resp)...)
	}
	switch {
	case len(r.data) == 0:
		notes = append([]string{statusLine(resp)}, notes...)
	case r.isText():
		result.Content = append(result.Content, protocol.Text(r.text(m.limit)))
		if cut {
			notes = append(notes, m.cutNote(resp))
		}
	case cut:
		result.IsError = true
		notes = append(notes, fmt.Sprintf("The API answered %s, but its %.100s response is over the limit of %d bytes.",
			statusLine(resp), mediaType(r.contentType), m.limit))
	default:
		result.Content = append(result.Content, r.binaryContent(m.name))
	}
	if m.structured && !cut && json.Valid(r.data) {
		result.StructuredContent = json.RawMessage(r.text(m.limit))
	} else if m.structured {
		result.IsError = true
		notes = append(notes, "The API answered "+statusLine(resp)+", but not with the whole JSON that the output schema describes.")
	}
	if len(notes) > 0 {
		result.Content = append(result.Content, protocol.Text(strings.Join(notes, "\n")))
	}
	return result, nil
}

// cutNote does not tell the caller of a write to ask again, which would repeat the write.
func (m *resultMaker) cutNote(resp *http.Response) string {
	advice := "Ask for less."
	if !reads(m.route.method) {
		advice = "The call itself succeeded, with " + statusLine(resp) + "."
	}
	return fmt.Sprintf("The response is incomplete: it was cut at %d bytes. %s", m.limit, advice)
}

// trimmed applies Operation.Keep and Operation.Trim. What they might have removed is
// never returned in their place.
func (m *resultMaker) trimmed(r reply) (_ reply, err error) {
	switch {
	case len(r.data) == 0 || !m.trims():
		return r, nil
	case r.partial:
		return r, fmt.Errorf("it is over %d bytes", scanLimit(m.limit))
	case m.keep != nil && !json.Valid(r.data):
		return r, fmt.Errorf("it is %.100s, and not valid JSON", mediaType(r.contentType))
	case m.keep != nil:
		r.data = m.keep.apply(r.data)
	}
	if m.trim != nil {
		r.data, err = m.trim(r.data)
	}
	return r, err
}

// failure reports an error status, or a redirect that was not followed.
func (m *resultMaker) failure(resp *http.Response) *protocol.CallToolResult {
	lines := append([]string{statusLine(resp)}, m.route.headerNotes(resp)...)
	limit := min(m.limit, maxErrorBytes)
	r, _ := readReply(resp, scanLimit(limit)) // The status matters more than the rest of the body.
	redirect := resp.StatusCode < http.StatusBadRequest && resp.Header.Get("Location") != ""
	switch {
	case redirect:
		lines = append(lines, "The redirect was not followed.")
	case len(r.data) == 0:
	case !r.isText():
		lines = append(lines, fmt.Sprintf("The body is %.100s.", mediaType(r.contentType)))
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
	// These are answers: where a download or an outcome is, or that nothing has changed.
	answered := redirect && (reads(m.route.method) || resp.StatusCode == http.StatusSeeOther) || resp.StatusCode == http.StatusNotModified
	return &protocol.CallToolResult{
		Content: []protocol.Content{protocol.Text(strings.Join(lines, "\n"))},
		IsError: !answered || m.structured,
	}
}
