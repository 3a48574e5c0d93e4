package openapi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

// bind pairs the arguments of a call, and the fixed ones, with their values.
func (r *route) bind(ctx context.Context, args value) ([]binding, error) {
	var bindings []binding
	for _, m := range membersOf(args) {
		a := r.arguments.named(m.key)
		if a == nil && r.body.open {
			a = r.body.otherField(m.key, m.key)
			a.hidden = r.claims(a, m.key)
		}
		if a == nil || a.hidden {
			return nil, fmt.Errorf("argument %.100q cannot be set", m.key)
		}
		bindings = append(bindings, binding{a, m.value})
	}
	for _, a := range r.arguments {
		if a.fixed == nil {
			continue
		}
		fixed, err := a.fixed(ctx)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(fixed)
		if err != nil {
			return nil, binding{argument: a}.blame(err)
		}
		bindings = append(bindings, binding{a, encoded})
	}
	return bindings, nil
}

// newRequest makes the request for a call. It holds nothing but the arguments.
func (r *route) newRequest(ctx context.Context, bindings []binding) (*http.Request, error) {
	target, err := r.url(bindings)
	if err != nil {
		return nil, err
	}
	body, contentType, err := r.encodeBody(bindings)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	if contentType != "" {
		req.Header.Set("Content-Type", contentType)
	}
	if r.accept != "" {
		req.Header.Set("Accept", r.accept)
	}
	if err := setHeaders(req.Header, bindings); err != nil {
		return nil, err
	}
	cookies, err := r.cookies(bindings)
	mergeCookies(req, cookies, nil) // The author may have fixed a Cookie header.
	return req, err
}

// parametersIn leaves out the values that a URL or a header cannot express, such as null.
func parametersIn(bindings []binding, in location) []binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool {
		return b.in != in || b.style.omits(b.value) && !isJSON(b.media)
	})
}

func (r *route) url(bindings []binding) (string, error) {
	var replacements []string
	for _, b := range parametersIn(bindings, inPath) {
		text, err := b.expand(b.style.pathEscaper())
		if err = errors.Join(err, b.blame(checkPathValue(b.value))); err != nil {
			return "", err
		}
		replacements = append(replacements, "{"+b.key+"}", text)
	}
	fill := strings.NewReplacer(replacements...).Replace
	path, query := fill(r.path), []string{r.base.RawQuery, fill(r.query)}
	if !strings.HasPrefix(r.path, "//") {
		path = "/" + strings.TrimLeft(path, "/") // In /{+scope}, the value may start with a slash.
	}
	if missing := placeholder.FindString(path + query[1]); missing != "" {
		return "", fmt.Errorf("the path needs a value for %s", missing)
	}
	if err := r.rivals.check(r.method, r.shape, path, r.scopes); err != nil {
		return "", err
	}
	written, err := r.encodeForm(parametersIn(bindings, inQuery))
	if err != nil {
		return "", err
	}
	query = append(query, written)
	for _, b := range parametersIn(bindings, inQueryString) {
		if written, err = r.queryString(b); err != nil {
			return "", err
		}
		query = append(query, written)
	}
	base := *r.base
	base.RawQuery, base.ForceQuery, base.Fragment = "", false, ""
	target := strings.TrimRight(base.String(), "/") + path
	if query = slices.DeleteFunc(query, func(part string) bool { return part == "" }); len(query) > 0 {
		target += "?" + strings.Join(query, "&")
	}
	return target, nil
}

func setHeaders(header http.Header, bindings []binding) error {
	for _, b := range parametersIn(bindings, inHeader) {
		text, err := b.expand(verbatim)
		if err != nil {
			return err
		}
		if strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
			return b.blame(errors.New("it is sent as a header, so it cannot hold a line break or control character"))
		}
		header.Set(b.key, text)
	}
	return nil
}
