package schema

import (
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"
)

// A format is a kind of string, as JSON Schema 2020-12 defines it. It is enforced only
// where a struct's tag or a time.Time asks for it.
type format struct {
	phrase string
	fits   func(string) bool
}

var formats = map[string]*format{
	"date":          {`a date such as "2006-01-02"`, isDate},
	"time":          {`an RFC 3339 time with an offset, such as "15:04:05Z"`, isTime},
	"date-time":     {dateTimePhrase, isDateTime},
	"duration":      {`an RFC 3339 duration such as "P3D" or "PT1H30M"`, matcher(durationSyntax)},
	"email":         {`an email address such as "name@example.com"`, isEmail},
	"hostname":      {`a host name such as "example.com"`, isHostname},
	"ipv4":          {`an IPv4 address such as "192.0.2.1"`, isIPv4},
	"ipv6":          {`an IPv6 address such as "2001:db8::1"`, isIPv6},
	"uri":           absoluteURI,
	"url":           absoluteURI, // It is no standard name, but is common.
	"uri-reference": {`a percent-encoded URI or relative reference such as "/a%20b"`, func(s string) bool { return parseURI(s) != nil }},
	"uuid":          {`a UUID such as "123e4567-e89b-12d3-a456-426614174000"`, matcher(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)},
}

var (
	absoluteURI = &format{`an absolute, percent-encoded URI such as "https://example.com/a%20b"`, func(s string) bool {
		u := parseURI(s)
		return u != nil && u.IsAbs()
	}}
	// goTime is a date-time that a time.Time can hold, so it has no leap second.
	goTime = &format{dateTimePhrase, func(s string) bool { return len(s) <= maxExcerpt && new(time.Time).UnmarshalText([]byte(s)) == nil }}
)

const (
	dateTimePhrase = `an RFC 3339 date and time such as "2006-01-02T15:04:05Z"`

	// These follow appendix A of RFC 3339, which allows no fraction and no gap between units.
	clockSyntax    = `T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)`
	durationSyntax = `P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)(` + clockSyntax + `)?|` + clockSyntax + `|\d+W)`

	labelSyntax = `[[:alnum:]]([[:alnum:]-]{0,61}[[:alnum:]])?`
	atomSyntax  = "[[:alnum:]!#$%&'*+/=?^_`{|}~-]+"

	// maxFormatted is the length of the longest email address. It bounds the work on all but URIs.
	maxFormatted = 254
)

func matcher(syntax string) func(string) bool {
	whole := regexp.MustCompile(`^(?:` + syntax + `)$`)
	return func(s string) bool { return len(s) <= maxFormatted && whole.MatchString(s) }
}

var (
	// Package time also takes one digit for an hour, a comma for the point, and an offset of 24:60.
	looksLikeTime = matcher(`\d\d:\d\d:\d\d(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)`)
	isLabels      = matcher(labelSyntax + `(\.` + labelSyntax + `)*`)
	// Package mail also takes names, comments and groups.
	isLocalPart = matcher(atomSyntax + `(\.` + atomSyntax + `)*|"([ !#-\[\]-~]|\\[ -~])*"`)
)

func isDate(s string) bool {
	if len(s) != len(time.DateOnly) {
		return false
	}
	_, err := time.Parse(time.DateOnly, s)
	return err == nil
}

func isTime(s string) bool {
	if !looksLikeTime(s) {
		return false
	}
	leap := s[6:8] == "60"
	if leap {
		s = s[:6] + "59" + s[8:]
	}
	t, err := time.Parse("15:04:05Z07:00", strings.ToUpper(s))
	return err == nil && (!leap || t.UTC().Hour() == 23 && t.UTC().Minute() == 59)
}

func isDateTime(s string) bool {
	const end = len(time.DateOnly)
	return len(s) > end && isDate(s[:end]) && (s[end] == 'T' || s[end] == 't') && isTime(s[end+1:])
}

func isHostname(s string) bool { return len(s) <= 253 && isLabels(s) }

func isIPv4(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Is4()
}

func isIPv6(s string) bool {
	addr, err := netip.ParseAddr(s)
	return err == nil && addr.Is6() && addr.Zone() == ""
}

// isEmail reports whether s is a Mailbox of RFC 5321.
func isEmail(s string) bool {
	at := strings.LastIndexByte(s, '@')
	if at < 0 || at > 64 || len(s) > maxFormatted || !isLocalPart(s[:at]) {
		return false
	}
	domain := s[at+1:]
	if !strings.HasPrefix(domain, "[") || !strings.HasSuffix(domain, "]") {
		return isHostname(domain)
	}
	address, isV6 := strings.CutPrefix(domain[1:len(domain)-1], "IPv6:")
	return isV6 && isIPv6(address) || !isV6 && isIPv4(address)
}

// parseURI returns nil for what is no reference of RFC 3986. Package url alone takes
// spaces and other characters that must be escaped.
func parseURI(s string) *url.URL {
	if strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' }) || strings.ContainsAny(s, "\"<>\\^`{|}") || strings.Count(s, "#") > 1 {
		return nil
	}
	if _, err := url.PathUnescape(s); err != nil {
		return nil
	}
	u, err := url.Parse(s)
	if err != nil {
		return nil
	}
	brackets := 0
	if strings.HasPrefix(u.Host, "[") && isIPv6(u.Hostname()) {
		brackets = 1
	}
	if strings.Count(s, "[") != brackets || strings.Count(s, "]") != brackets {
		return nil
	}
	if _, rest, _ := strings.Cut(s, "@"); u.User != nil {
		if next := strings.IndexAny(rest, "@/?#"); next >= 0 && rest[next] == '@' {
			return nil
		}
	}
	return u
}
