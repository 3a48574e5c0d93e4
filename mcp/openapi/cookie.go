package openapi

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// endsCookie matches what would end a value that is not escaped. Some servers also start
// a new cookie after a space or a comma.
var endsCookie = regexp.MustCompile(`[;\p{Cc}]|[\s\p{Z},].*=`)

// cookies returns the Cookie header that the arguments give.
func (r *route) cookies(bindings []binding) (string, error) {
	var written []string
	for _, b := range parametersIn(bindings, inCookie) {
		unescaped := b.style.name == "cookie"
		escape := func(text string) string { return escapeBut(text, "!#$&'()*+/:<=>?@[]^`{|}") }
		if unescaped {
			escape = verbatim
		}
		pairs, err := r.pairs(b, escape)
		if err != nil {
			return "", err
		}
		for _, p := range pairs {
			if !unescaped {
				p.key = escapeBut(p.key, "$")
			} else if !httpToken.MatchString(p.key) || endsCookie.MatchString(p.value) {
				return "", b.blame(errors.New(`it is sent as a cookie without escaping, so percent-encode ";", "=" and control characters`))
			}
			written = append(written, p.key+"="+p.value)
		}
	}
	return strings.Join(written, "; "), nil
}

// mergeCookies gives req one Cookie header, with the application's cookies and those of
// the arguments. given is the header that the arguments made, which the application may
// since have replaced or added to. Of two cookies with one name, the application's is
// sent, whether it is in the header or in jar, which may be nil.
func mergeCookies(req *http.Request, given string, jar http.CookieJar) {
	if given == "" {
		return
	}
	header := "; " + strings.Join(req.Header.Values("Cookie"), "; ") + "; "
	var cookies, taken []string
	for cookie := range strings.SplitSeq(strings.Replace(header, "; "+given+"; ", "; ", 1), ";") {
		if cookie = strings.TrimSpace(cookie); cookie != "" {
			name, _, _ := strings.Cut(cookie, "=")
			cookies, taken = append(cookies, cookie), append(taken, stem(name))
		}
	}
	if jar != nil {
		site := *req.URL
		site.Host = cmp.Or(req.Host, site.Host)
		for _, cookie := range jar.Cookies(&site) { // The client adds them.
			taken = append(taken, stem(cookie.Name))
		}
	}
	for cookie := range strings.SplitSeq(given, "; ") {
		name, _, _ := strings.Cut(cookie, "=")
		if plain, _ := url.PathUnescape(name); !slices.Contains(taken, stem(name)) && !slices.Contains(taken, stem(plain)) {
			cookies = append(cookies, cookie)
		}
	}
	req.Header.Del("Cookie")
	if cookies != nil {
		req.Header.Set("Cookie", strings.Join(cookies, "; "))
	}
}
