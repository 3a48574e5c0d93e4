package openapi

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A field is one value that a request carries. The name of a path's segment is the one before it.
type field struct {
	in          location
	name, value string
}

// fieldsOf returns the fields of a request's URL and headers.
func fieldsOf(req *http.Request) []field {
	fields := append(urlFields(req.URL), cookieFields(req.Header)...)
	for name, values := range req.Header {
		if name != "Cookie" {
			for _, value := range values {
				fields = append(fields, field{inHeader, name, value})
			}
		}
	}
	return fields
}

func urlFields(u *url.URL) []field {
	fields, before := formFields(inQuery, u.RawQuery), ""
	for segment := range strings.SplitSeq(u.Path, "/") {
		fields, before = append(fields, field{inPath, before, segment}), segment
	}
	return fields
}

// formFields also reads the fields that url.ParseQuery refuses, such as one with a semicolon.
func formFields(in location, encoded string) (fields []field) {
	for written := range strings.SplitSeq(encoded, "&") {
		name, value, _ := strings.Cut(written, "=")
		fields = append(fields, field{in, unescaped(name, url.QueryUnescape), unescaped(value, url.QueryUnescape)})
	}
	return fields
}

func cookieFields(header http.Header) (fields []field) {
	for _, cookie := range (&http.Request{Header: header}).Cookies() {
		fields = append(fields, field{inCookie, cookie.Name, unescaped(cookie.Value, url.PathUnescape)})
	}
	return fields
}

// unescaped returns text itself if it is not validly escaped.
func unescaped(text string, unescape func(string) (string, error)) string {
	if plain, err := unescape(text); err == nil {
		return plain
	}
	return text
}

// jsonFields returns the scalars of v, each with the name of the nearest key.
func jsonFields(in location, name string, v value) (fields []field) {
	if !isComposite(v) {
		return []field{{in, name, textOf(v)}}
	}
	for _, m := range membersOf(v) {
		if v.Kind() == '{' {
			name = m.key
		}
		fields = append(fields, jsonFields(in, name, m.value)...)
	}
	return fields
}

// bodyFields returns the top-level fields of a form or of JSON, and leaves the body to be sent.
func bodyFields(req *http.Request) (fields []field, err error) {
	media := mediaType(req.Header.Get("Content-Type"))
	if req.Body == nil || media != formMedia && !isJSON(media) {
		return nil, nil
	}
	defer req.Body.Close()
	data, err := io.ReadAll(req.Body)
	if req.Body = io.NopCloser(bytes.NewReader(data)); media == formMedia {
		return formFields(inField, string(data)), err
	}
	for _, m := range membersOf(data) {
		fields = append(fields, field{inField, m.key, textOf(m.value)})
	}
	return fields, err
}
