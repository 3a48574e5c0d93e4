package openapi

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// These match names in the form that wordsOf gives.
var (
	secretName = regexp.MustCompile(`(key|token|secret|passw(or)?d|signature|credentials?|sess(ion)?-?(id)?|\b(pass|pwd|auth|authorization|sig|jwt|sid))$`)
	// vagueName is a credential's only if its value looks random.
	vagueName = regexp.MustCompile(`\b(code|app-?id|(project|partition|cache|sort|object|space|issue|routing)-?key)$`)
	// plainName is for values that responses repeat as data, however random they look.
	plainName = regexp.MustCompile(`^(accept|content-|trace|referer|origin|x-forwarded-)|idempotency|` +
		`\b(version|agent|host|date|time|timestamp|user|e?mail|tenant|org|organization|account|project|workspace|(uu|gu)?ids?)$`)
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// wordsOf puts a hyphen between the words of a name, and gives them in lower case.
func wordsOf(name string) string { return canonicalName(wordStart.ReplaceAllString(name, "$1-$2")) }

// minSecret is the length below which a value would match ordinary text.
const minSecret = 6

var (
	dateOrAddress = regexp.MustCompile(`^\d{4}-\d\d-\d\d|://|^[a-z0-9.@-]+\.[a-z]{2,}$`)
	uuid          = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// looksRandom is true of most keys and tokens, and of few words.
func looksRandom(value string) bool {
	return len(value) >= 16 && strings.ContainsAny(value, "0123456789") && !strings.Contains(value, " ") && !dateOrAddress.MatchString(value)
}

// isDeclared reports whether a security scheme or common use makes a name a credential's.
func (r *route) isDeclared(in location, name string) bool {
	if in == inHeader { // The names that no argument may set include those that route or frame a request.
		return r.credentials.has(in, name) && !slices.Contains(reservedHeaders, canonicalName(name)) && !strings.HasPrefix(wordsOf(name), "x-forwarded-")
	}
	return r.credentials.has(in, name) || r.credentials.has(inQuery, name)
}

// isNamedSecret reports whether a field's name says that it is a credential.
func (r *route) isNamedSecret(f field) bool {
	name := wordsOf(f.name)
	if r.isDeclared(f.in, f.name) {
		return true
	} else if vagueName.MatchString(name) {
		return looksRandom(f.value)
	}
	return secretName.MatchString(name) && !strings.Contains(name, "idempotency")
}

// mayFixSecret reports whether Operation.Fix could give an argument a credential.
func (r *route) mayFixSecret(a *argument) bool {
	name := wordsOf(a.key)
	return a.fixed != nil && (a.in == inHeader || a.in == inCookie || a.types&(typeObject|typeArray) != 0 || a.types == 0 ||
		r.isDeclared(a.in, a.key) || secretName.MatchString(name) || vagueName.MatchString(name))
}

// secretsOf returns the credentials in a call's fixed arguments, its base URL, and the fields
// that the application has added to its request.
func (r *route) secretsOf(bindings []binding, added []field) (found secrets) {
	added = append(added, urlFields(r.base)...)
	for _, b := range bindings {
		switch {
		case b.fixed == nil:
		case b.in == inHeader && strings.EqualFold(b.key, "Cookie"):
			added = append(added, cookieFields(http.Header{"Cookie": {textOf(b.value)}})...)
		case b.in == inHeader || b.in == inCookie:
			added = append(added, jsonFields(b.in, b.key, b.value)...)
		default: // Most fixed values are ids, so here only the name counts.
			for _, f := range jsonFields(b.in, b.key, b.value) {
				if r.isNamedSecret(f) {
					found.addField(f)
				}
			}
		}
	}
	for _, f := range added {
		switch {
		case f.in == inPath: // After a collection, such as accounts, it is an id.
			if looksRandom(f.value) && !uuid.MatchString(f.value) && !strings.HasSuffix(f.name, "s") {
				found.addField(f)
			}
		case f.in == inField: // The caller's own fields are among these.
			if r.isDeclared(f.in, f.name) && !slices.ContainsFunc(bindings, func(b binding) bool { return b.key == f.name }) {
				found.addField(f)
			}
		case r.isNamedSecret(f):
			found.addField(f)
		case len(f.value) < minSecret || plainName.MatchString(wordsOf(f.name)):
		case looksRandom(f.value):
			found.addField(f)
		case f.in == inQuery && !dateOrAddress.MatchString(f.value):
			found.add(secret{after: f.name + "=", value: f.value})
		}
	}
	return found
}

// addField adds a credential, and the parts of it that an API may repeat alone.
func (s *secrets) addField(f field) {
	value := f.value
	if scheme, token, found := strings.Cut(value, " "); found && f.in == inHeader {
		value = strings.TrimSpace(token)
		if login, err := base64.StdEncoding.DecodeString(value); err == nil && strings.EqualFold(scheme, "Basic") {
			user, password, _ := strings.Cut(string(login), ":")
			s.addLogin(user, password)
		}
	}
	if len(value) >= minSecret {
		s.add(secret{value: value})
	} else if f.in == inQuery && value != "" {
		s.add(secret{after: f.name + "=", value: value})
	}
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return strings.ContainsRune(` ,;:="`, r) }) {
		if looksRandom(part) {
			s.add(secret{value: part})
		}
	}
}

// addLogin allows for APIs that take their key as the user's name, with a dummy password or none.
func (s *secrets) addLogin(user, password string) {
	if len(password) >= minSecret {
		s.add(secret{value: password})
	}
	if len(password) <= len("X") && len(user) >= minSecret || looksRandom(user) {
		s.add(secret{value: user})
	}
}
