// Package callertag lets a server tell apart the callers of a gateway, for the values that
// it keeps for them and for their shares of its limits. A tag only divides what one authenticated
// caller has, and so grants nothing.
package callertag

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/limit/share"
)

// Key is the extension that a gateway declares to offer tags and a server to get them, and the
// tag's key in _meta.
const Key = "tenon/caller-tag"

// ShareKey is the key in _meta of the tag that has a share of a server's limits. It is apart from
// Key, whose value a gateway's caller can vary.
const ShareKey = "tenon/caller-share"

// Shares is the extension's setting that says that the server reads ShareKey.
const Shares = "shares"

const maxChars = 64

// New returns the value of Key for a caller. own is the value that the caller sent, if it
// is a gateway too.
func New(issuer, subject, tenant string, own json.RawMessage) json.RawMessage {
	text := fmt.Appendf(nil, "%s %q %q %q", Key, issuer, subject, Read(own))
	if tenant != "" {
		text = fmt.Appendf(text, " %q", tenant)
	}
	return digest(text)
}

// NewShare returns the value of ShareKey for a holder.
func NewShare(h share.Holder) json.RawMessage {
	return digest(fmt.Appendf(nil, "%s %q %q %q %q", ShareKey, h.Issuer, h.Subject, h.Tenant, h.Conn))
}

func digest(text []byte) json.RawMessage {
	sum := sha256.Sum256(text)
	return fmt.Appendf(nil, `"%x"`, sum[:16])
}

// Read returns the tag in a value of Key or ShareKey, or "".
func Read(value json.RawMessage) string {
	if value == nil {
		return ""
	}
	tag, _ := jsonx.String(value)
	return fmt.Sprintf("%.*s", maxChars, tag)
}
