package oauth

import "slices"

// A need is a request's reason to want another token.
type need struct {
	stale     *grant // What the request was sent with.
	challenge challenge
	early     bool // The token is about to expire, and no server has refused it.
	stepUp    bool // The response was a 403.
	wasNew    bool // The stale token was issued to this process during this request.
	optional  bool // No server has asked for a token.
	mayPrompt bool
}

// hopeless reports whether another token would fare no better.
func (n *need) hopeless() bool {
	justAsked := containsAll(n.stale.asked, n.challenge.scopes)
	if n.stepUp {
		return !slices.Contains(n.challenge.errors, "insufficient_scope") || justAsked
	}
	return n.wasNew && n.stale.origin == fromAuthorization && justAsked
}

// sameAs reports whether the failure of one need answers the other.
func (n *need) sameAs(other *need) bool {
	return n.early == other.early && n.stepUp == other.stepUp && n.mayPrompt == other.mayPrompt &&
		slices.Equal(n.challenge.scopes, other.challenge.scopes)
}
