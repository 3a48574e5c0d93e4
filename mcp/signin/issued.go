package signin

// What a client is given for a grant.
const (
	codes         kind[code]         = "signin code 1"
	accessTokens  kind[accessToken]  = "signin access 1"
	refreshTokens kind[refreshToken] = "signin refresh 1"
)

// A code is sealed for one client.
type code struct {
	Grant     string `json:"grant"`
	Challenge string `json:"challenge"`
	Redirect  string `json:"redirect"` // The digest of the redirect URI.
}

type accessToken struct {
	Grant  string   `json:"grant"`
	Scopes []string `json:"scopes,omitempty"`
}

// A refreshToken is sealed for one client.
type refreshToken struct {
	Grant      string `json:"grant"`
	Generation int    `json:"generation"`
}
