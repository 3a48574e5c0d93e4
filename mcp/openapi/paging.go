package openapi

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxNotes     = 12
	maxNoteBytes = 8 << 10
)

// pagingWords tell next_page from next_of_kin, which Operation.Keep may be meant to remove.
const pagingWords = "page|link|ur[li]|href|token|offset|marker|key|id|start|after|result|record|batch|(max|min)_?id"

var (
	// usefulHeader matches the response headers that a caller needs for its next call.
	usefulHeader = regexp.MustCompile(`(?i)^((operation-)?location|etag|retry-after|content-range)$|next|cursor|continuation|pagina|total|has-?more`)
	headHeader   = regexp.MustCompile(`^(Content-Type|Content-Length|Last-Modified)$`)
	pagingField  = regexp.MustCompile(`(?i)(^|[/._@-])next($|/|[._-]?(` + pagingWords + `))|cursor|continuation|has_?more`)
	linkValue    = regexp.MustCompile(`<([^>]*)>((?:[^<"]|"[^"]*")*)`)
	relNext      = regexp.MustCompile(`(?i);\s*rel\s*=\s*(next\b|"([^"]*\s)?next[\s"])`)
)

// headerNotes returns lines for what a response says outside its body.
func (r *route) headerNotes(resp *response) []string {
	var notes []string
	for _, link := range linkValue.FindAllStringSubmatch(strings.Join(resp.Header.Values("Link"), ","), -1) {
		if relNext.MatchString(link[2]) && len(link[1]) <= maxNoteBytes {
			next := r.withoutCredentials(link[1], resp)
			notes = append(notes, "Next page: "+next)
			if args := r.argumentsFor(next, resp); args != nil {
				notes = append(notes, fmt.Sprintf("To get it, call this tool again with these arguments changed: %s", args))
			}
			break
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		text := resp.Header.Get(name)
		useful := usefulHeader.MatchString(name) || r.method == http.MethodHead && headHeader.MatchString(name)
		if name == "Etag" { // It is of use only to a tool that can send it back.
			useful = r.arguments.parameter(inHeader, "If-None-Match") != nil || r.method == http.MethodHead
		}
		if useful && text != "" && len(text) <= maxNoteBytes && len(notes) < maxNotes {
			notes = append(notes, name+": "+r.withoutCredentials(text, resp))
		}
	}
	return notes
}

// pagingFields returns lines for the fields of a JSON body that lead to the next page,
// for a body that is cut or trimmed. It does not look inside lists.
func (r *route) pagingFields(body io.Reader, resp *response) []string {
	var notes []string
	dec := jsontext.NewDecoder(body, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if dec.PeekKind() != '{' {
		return nil
	}
	for len(notes) < maxNotes {
		if dec.PeekKind() == '[' || dec.PeekKind() == '{' && dec.StackDepth() >= 3 {
			if dec.SkipValue() != nil {
				break
			}
			continue
		}
		token, err := dec.ReadToken()
		if err != nil || dec.StackDepth() == 0 {
			break
		}
		_, read := dec.StackIndex(dec.StackDepth())
		isValue := read%2 == 0 && strings.ContainsRune(`"0tf`, rune(token.Kind()))
		if !isValue {
			continue
		}
		text, at := token.String(), string(dec.StackPointer())
		if pagingField.MatchString(at) && len(at)+len(text) <= maxNoteBytes {
			notes = append(notes, fmt.Sprintf("In the whole response, %s is: %s", at, r.withoutCredentials(text, resp)))
		}
	}
	return notes
}

// withoutCredentials removes from a link the parameters that only the author may set.
// APIs copy a request's query into their links. Other text is returned as it is.
func (r *route) withoutCredentials(link string, resp *response) string {
	before, query, ok := strings.Cut(link, "?")
	if !ok {
		return link
	}
	sent := resp.url.Query()
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(written string) bool {
		escapedKey, escaped, _ := strings.Cut(written, "=")
		key, _ := url.QueryUnescape(escapedKey)
		text, _ := url.QueryUnescape(escaped)
		a := r.arguments.parameter(inQuery, key)
		return r.credentials.has(inQuery, key) || (a == nil || a.hidden) && slices.Contains(sent[key], text)
	})
	return strings.TrimSuffix(before+"?"+strings.Join(kept, "&"), "?")
}
