// Package callertag lets a server tell apart the callers of a gateway, for the values that
// it keeps for them and for their shares of its limits. A tag only divides what one authenticated
// caller has, and so grants nothing.
package callertag

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
)

// Key is the extension that a gateway declares to offer tags and a server to get them, and the
// tag's key in _meta.
const Key = "tenon/caller-tag"

// Shares is the extension's setting that says that the server gives each tag a share of its limits.
const Shares = "shares"

const maxChars = 64

// New returns the value of Key for a caller. own is the value that the caller sent, if it
// is a gateway too.
func New(issuer, subject, tenant string, own json.RawMessage) json.RawMessage {
	text := fmt.Appendf(nil, "%s %q %q %q", Key, issuer, subject, Read(own))
	if tenant != "" {
		text = fmt.Appendf(text, " %q", tenant)
	}
	sum := sha256.Sum256(text)
	return fmt.Appendf(nil, `"%x"`, sum[:16])
}

// Read returns the tag in a value of Key, or "".
func Read(value json.RawMessage) string {
	if value == nil {
		return ""
	}
	tag, _ := jsonx.String(value)
	return fmt.Sprintf("%.*s", maxChars, tag)
}
