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
		if a == nil && r.body.open && !r.claims(nil, m.key) {
			a = &argument{name: m.key, key: m.key, in: inField, style: formStyle}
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
	return req, r.setHeaders(req.Header, bindings)
}

// parametersIn leaves out null, which a URL or a header cannot express.
func parametersIn(bindings []binding, in location) []binding {
	return slices.DeleteFunc(slices.Clone(bindings), func(b binding) bool {
		return b.in != in || b.value.Kind() == 'n' && !isJSON(b.media)
	})
}

func (r *route) url(bindings []binding) (string, error) {
	var replacements []string
	for _, b := range parametersIn(bindings, inPath) {
		text, err := b.expand(escapeAll)
		if err = errors.Join(err, b.blame(checkPathValue(b.value))); err != nil {
			return "", err
		}
		replacements = append(replacements, "{"+b.key+"}", text)
	}
	fill := strings.NewReplacer(replacements...).Replace
	path, query := fill(r.path), []string{r.base.RawQuery, fill(r.query)}
	if missing := placeholder.FindString(path + query[1]); missing != "" {
		return "", fmt.Errorf("the path needs a value for %s", missing)
	}
	if err := r.rivals.check(r.method, r.path, path, r.scopes); err != nil {
		return "", err
	}
	for _, b := range parametersIn(bindings, inQuery) {
		pairs, err := r.pairs(b, b.style.escaper())
		if err != nil {
			return "", err
		}
		query = append(query, joinPairs(pairs, "&"))
	}
	base := *r.base
	base.RawQuery, base.ForceQuery, base.Fragment = "", false, ""
	target := strings.TrimRight(base.String(), "/") + path
	if query = slices.DeleteFunc(query, func(part string) bool { return part == "" }); len(query) > 0 {
		target += "?" + strings.Join(query, "&")
	}
	return target, nil
}

func (r *route) setHeaders(header http.Header, bindings []binding) error {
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
	var cookies []pair
	for _, b := range parametersIn(bindings, inCookie) {
		pairs, err := r.pairs(b, func(text string) string { return escapeBut(text, "!#$&'()*+/:<=>?@[]^`{|}") })
		if err != nil {
			return err
		}
		cookies = append(cookies, pairs...)
	}
	if len(cookies) > 0 {
		header.Set("Cookie", joinPairs(cookies, "; "))
	}
	return nil
}
