package signin

import "time"

const (
	// reuseGrace is how long a refresh token still works after it was replaced.
	reuseGrace = 30 * time.Second
	// maxRecentGenerations bounds grant.Issued. An older refresh token gets no grace.
	maxRecentGenerations = 32
	maxUserBytes         = 64 << 10
)

// A grant is one user's sign-in through one client.
type grant struct {
	ID      string        `json:"id"`
	Client  string        `json:"client"` // The digest of its id.
	User    User          `json:"user"`
	Token   providerToken `json:"token"`
	Expires time.Time     `json:"expires"`
	// IDClaims are those of the provider's latest ID token that has been checked.
	IDClaims map[string]any `json:"id_claims,omitempty"`
	// HasUserInfo says that the UserInfo endpoint has answered for this grant. The ID
	// token may then lack claims, and no longer names the user alone.
	HasUserInfo bool `json:"has_user_info,omitzero"`
	// Granted are the scopes of the sign-in, and Scopes those that the rule still allows.
	Granted []string `json:"granted,omitempty"`
	Scopes  []string `json:"scopes,omitempty"`
	// Generation is that of the current refresh token, or 0 until the code is redeemed.
	Generation int `json:"generation"`
	// Issued holds when the latest generations began, newest last.
	Issued []time.Time `json:"issued,omitempty"`
}

func (g *grant) lastUsed() time.Time {
	if len(g.Issued) == 0 {
		return time.Now() // Its code is about to be redeemed.
	}
	return g.Issued[len(g.Issued)-1]
}

func (g *grant) advance() {
	g.Generation++
	g.Issued = append(g.Issued[max(0, len(g.Issued)+1-maxRecentGenerations):], time.Now())
}

// inGrace reports whether an earlier generation was replaced less than reuseGrace ago.
func (g *grant) inGrace(generation int, now time.Time) bool {
	successor := len(g.Issued) - (g.Generation - generation)
	return successor >= 0 && now.Sub(g.Issued[successor]) < reuseGrace
}

// grantClaim is the claim of a caller that names its grant.
const grantClaim = "sid"
