package openapi

import (
	"fmt"
	"slices"
	"strings"

	v3 "github.com/pb33f/libopenapi/datamodel/low/v3"
)

// credentials holds the names that no argument may set, by location, in the form
// that canonicalName gives.
type credentials map[location][]string

// commonCredentials are refused even where a document declares them as plain parameters.
var commonCredentials = []string{
	"access-token", "api-key", "apikey", "api-token", "auth-token", "private-token",
	"x-amz-security-token", "x-amz-credential", "x-amz-signature", "x-amz-signedheaders", "x-amz-algorithm",
}

// jsonCredentials are those that servers also look for in JSON. There the others are mostly data,
// such as the auth_token of a repository to import.
var jsonCredentials = []string{"access-token", "api-key", "apikey"}

// reservedHeaders carry credentials, route the request, or describe its framing.
var reservedHeaders = []string{
	"authorization", "cookie", "token", "x-api-key", "x-api-token", "x-auth-token", "x-access-token",
	"host", "forwarded", "x-host", "x-real-ip", "x-original-url", "x-rewrite-url",
	"x-http-method", "x-http-method-override", "x-method-override",
	"accept", "accept-encoding", "content-type", "content-length", "transfer-encoding",
	"connection", "keep-alive", "upgrade", "expect", "te", "trailer",
}

func readCredentials(doc *document) (credentials, error) {
	schemes, err := doc.securitySchemes()
	if err != nil {
		return nil, fmt.Errorf("a security scheme cannot be read, so its key cannot be hidden: %w", err)
	}
	c := credentials{
		inQuery:  slices.Concat(commonCredentials, []string{"-method"}),
		inHeader: slices.Concat(commonCredentials, reservedHeaders),
		inCookie: slices.Clone(commonCredentials),
		inField:  {"-method"},
	}
	for _, scheme := range schemes {
		if m := model[v3.SecurityScheme](scheme); strings.EqualFold(text(m.Type), "apiKey") {
			in, name := location(strings.ToLower(text(m.In))), canonicalName(text(m.Name))
			c[in] = append(c[in], name)
			// Many servers look for a key in the body too, but none for this header.
			if in != inHeader || name != "authorization" {
				c[inField] = append(c[inField], name)
			}
		}
	}
	return c, nil
}

// has reports whether a parameter is one that only the author may set.
func (c credentials) has(in location, key string) bool {
	name := canonicalName(key)
	return isAmong(c[in], key) || in == inField && isAmong(commonCredentials, key) ||
		in == inHeader && (strings.HasPrefix(name, "proxy-") || strings.HasPrefix(name, "x-forwarded-"))
}

// inJSON reports whether a property of a JSON body is one that only the author may set. A
// required one that no scheme names is the operation's subject, such as a token to revoke.
func (c credentials) inJSON(key string, required []string) bool {
	return isAmong(c[inField], key) || !slices.Contains(required, key) && isAmong(jsonCredentials, key)
}

func isAmong(names []string, key string) bool {
	return slices.Contains(names, canonicalName(key)) || slices.Contains(names, stem(key))
}

// stem returns the canonical name that a key sets. Servers read key[x] as a part of key.
func stem(key string) string {
	key, _, _ = strings.Cut(strings.TrimLeft(key, "[]"), "[")
	return canonicalName(strings.TrimRight(key, "]"))
}

// separators stand for each other on some servers. PHP reads "api.key", "api key" and "api[key" as "api_key".
var separators = strings.NewReplacer("_", "-", ".", "-", " ", "-", "[", "-")

// canonicalName ignores the differences that some servers ignore: case, and the separators.
func canonicalName(key string) string {
	return separators.Replace(strings.ToLower(strings.ToUpper(strings.TrimSpace(key))))
}
