package msglog

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/protocol"
)

const (
	redacted = "[redacted]"
	// minSecret keeps a short value, such as a cookie of "1", from blotting out other text.
	minSecret = 6
	// maxSecrets bounds what a connection remembers of its posts.
	maxSecrets = 256
	// maxDepth leaves room for the line around a message, within the encoder's limit.
	maxDepth = 1000

	// secretWords end the name of a credential.
	secretWords = `(?:token|secret|password|passwd|passphrase|(?:api|private|access|secret)[_-]?key|authorization|cookie|session[_-]?id|requestState)`
)

var (
	secretName   = regexp.MustCompile(`(?i)` + secretWords + `$`)
	secretHeader = regexp.MustCompile(`(?i)auth|token|secret|password|key|cookie|session|jwt`)
	// secretInText matches a credential after its label: in JSON, in a URL or an
	// assignment, or in an Authorization header. A JWT needs no label.
	secretInText = regexp.MustCompile(`(?i:((?:progress)?` + secretWords + `"\s*:\s*")(?:[^"\\]|\\.)+|(` + secretWords + `=["']?)[^\s&"']+|` +
		`(\bBearer |Authorization: Basic )[\w.~+/=-]{8,})|\beyJ[\w-]+\.[\w-]+\.[\w.-]*`)
)

// secrets are the credentials that an exchange is known to have.
type secrets struct {
	mu     sync.Mutex
	values []string // Oldest first.
}

func (s *secrets) addHeader(h http.Header) {
	for name, lines := range h {
		if strings.HasPrefix(name, protocol.HeaderParamPrefix) || !secretHeader.MatchString(name) {
			continue
		}
		for _, line := range lines {
			for value := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(" \t,;=\"", r) }) {
				if !strings.EqualFold(value, "Bearer") {
					s.add(value)
				}
			}
		}
	}
}

func (s *secrets) add(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(value) < minSecret || slices.Contains(s.values, value) {
		return
	}
	if len(s.values) == maxSecrets { // The first half, with the connection's own id and token, stays.
		s.values = slices.Delete(s.values, maxSecrets/2, maxSecrets/2+1)
	}
	s.values = append(s.values, value)
}

// list puts the longest first, since one may hold another.
func (s *secrets) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(slices.Values(s.values), func(a, b string) int { return len(b) - len(a) })
}

// redactText removes the known secrets, and whatever is labelled as a credential.
func redactText(text string, known []string) string {
	text = secretInText.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "progressToken") {
			return match
		}
		return secretInText.ReplaceAllString(match, "${1}${2}${3}"+redacted)
	})
	for _, secret := range known {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return text
}

// redactJSON returns a message on one line, with each string redacted. It returns nil
// if the message is not one JSON value.
func redactJSON(message []byte, known []string) []byte {
	var out bytes.Buffer
	dec := jsontext.NewDecoder(bytes.NewBuffer(message), jsontext.AllowInvalidUTF8(true))
	enc := jsontext.NewEncoder(&out)
	isSecret := false // The last name was a credential's, and no object has begun or ended since.
	for {
		token, err := dec.ReadToken()
		if err != nil || dec.StackDepth() > maxDepth {
			return nil
		}
		switch within, count := dec.StackIndex(dec.StackDepth()); {
		case token.Kind() == '{' || token.Kind() == '}':
			isSecret = false
		case token.Kind() != '"':
		case within == '{' && count%2 == 1:
			name := token.String()
			isSecret = name != "progressToken" && secretName.MatchString(name)
			token = jsontext.String(redactText(name, known))
		case isSecret:
			token = jsontext.String(redacted)
		default:
			token = jsontext.String(redactText(token.String(), known))
		}
		if enc.WriteToken(token) != nil {
			return nil
		}
		if dec.StackDepth() == 0 {
			if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
				return nil
			}
			return bytes.TrimSpace(out.Bytes())
		}
	}
}
