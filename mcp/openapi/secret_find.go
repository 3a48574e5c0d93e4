package openapi

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A field is one value of a request's query, headers or cookies.
type field struct {
	in          location
	name, value string
}

func queryFields(u *url.URL) (fields []field) {
	for name, values := range u.Query() {
		for _, value := range values {
			fields = append(fields, field{inQuery, name, value})
		}
	}
	return fields
}

func fieldsOf(req *http.Request) []field {
	fields := queryFields(req.URL)
	for name, values := range req.Header {
		if name != "Cookie" {
			for _, value := range values {
				fields = append(fields, field{inHeader, name, value})
			}
		}
	}
	return append(fields, cookieFields(req.Header)...)
}

func cookieFields(header http.Header) (fields []field) {
	for _, cookie := range (&http.Request{Header: header}).Cookies() {
		fields = append(fields, field{inCookie, cookie.Name, cookie.Value})
	}
	return fields
}

// These match names in the form that canonicalName gives.
var (
	secretName = regexp.MustCompile(`(key|token|secret|pass(word|wd)?|pwd|auth(orization)?|sig(nature)?|credentials?|cookie|jwt|app-?id|sess(ion)?-?(id)?|\bsid)$`)
	// plainName is for values that responses repeat as data, however random they look.
	plainName = regexp.MustCompile(`^(accept|content-|trace|referer|origin|x-forwarded-)|idempotency|` +
		`(version|agent|host|date|time(stamp)?|user|e-?mail|tenant|org(anization)?|account|project|workspace|\bid|uuid)$`)
)

// minSecret is the length below which a value would match ordinary text.
const minSecret = 6

// looksRandom is true of most keys and tokens, and of few words, dates and host names.
func looksRandom(value string) bool {
	return len(value) >= 16 && strings.ContainsAny(value, "0123456789") && !strings.Contains(value, " ")
}

// namesCredential reports whether a security scheme or common use makes a name a credential's.
func (r *route) namesCredential(in location, key string) bool {
	if in != inHeader && in != inCookie {
		in = inQuery
	}
	// The names that no argument may set include those that route or frame a request.
	return r.credentials.has(in, key) && (in != inHeader || !slices.Contains(reservedHeaders, canonicalName(key)) && !plainName.MatchString(canonicalName(key)))
}

// fixesSecret reports whether Operation.Fix may have given an argument a credential.
func (r *route) fixesSecret(a *argument) bool {
	return a.fixed != nil && (r.namesCredential(a.in, a.key) || secretName.MatchString(canonicalName(a.key)))
}

// secretsOf returns the credentials among what the application has put in a request. own
// are the request's fields before Prepare, and each of sent is the request at a later stage.
func (r *route) secretsOf(bindings []binding, own []field, sent ...*http.Request) (found secrets) {
	added := queryFields(r.base)
	for _, b := range bindings {
		if b.fixed == nil {
			continue
		}
		switch f := (field{b.in, b.key, textOf(b.value)}); {
		case b.in == inHeader && strings.EqualFold(b.key, "Cookie"):
			added = append(added, cookieFields(http.Header{"Cookie": {f.value}})...)
		case b.in == inHeader || b.in == inCookie:
			added = append(added, f)
		case r.fixesSecret(b.argument): // A name such as projectKey may also be that of plain data.
			found.addField(f, looksRandom(f.value) || r.namesCredential(b.in, b.key))
		}
	}
	for _, req := range sent {
		added = append(added, slices.DeleteFunc(fieldsOf(req), func(f field) bool { return slices.Contains(own, f) })...)
		if password, _ := req.URL.User.Password(); req.URL.User != nil {
			found.addLogin(req.URL.User.Username(), password)
		}
	}
	for _, f := range added {
		switch name := canonicalName(f.name); {
		case r.namesCredential(f.in, f.name), secretName.MatchString(name) && !strings.Contains(name, "idempotency"):
			found.addField(f, true)
		case !plainName.MatchString(name) && len(f.value) >= minSecret:
			found.addField(f, looksRandom(f.value))
		}
	}
	return found
}

// addField adds a value that is secret wherever it stands, or else only after its name in a query.
func (s *secrets) addField(f field, anywhere bool) {
	value := f.value
	if scheme, token, found := strings.Cut(value, " "); found && f.in == inHeader {
		value = strings.TrimSpace(token)
		if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(login), ":")
			s.addLogin(user, password)
		}
	}
	switch {
	case anywhere && len(value) >= minSecret:
		s.add(secret{value: value})
		if _, token, found := strings.Cut(strings.TrimRight(value, "="), "="); found && f.in == inHeader && looksRandom(token) {
			s.add(secret{value: strings.Trim(token, `"`)}) // As in "Token token=KEY".
		}
	case f.in == inQuery && value != "":
		s.add(secret{after: f.name + "=", value: value})
	}
}

// addLogin allows for APIs that take their key as the user's name, with a dummy password or none.
func (s *secrets) addLogin(user, password string) {
	if len(password) >= minSecret {
		s.add(secret{value: password})
	}
	if len(password) <= len("X") && len(user) >= minSecret || looksRandom(user) && !strings.Contains(user, "@") {
		s.add(secret{value: user})
	}
}
