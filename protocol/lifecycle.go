package protocol

// An Implementation names a client or a server. It is self-reported: fit for
// display, never for a decision about access.
type Implementation struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	WebsiteURL  string `json:"websiteUrl,omitzero"`
	Icons       []Icon `json:"icons,omitzero"`
}

// ClientCapabilities says what a client can do. A nil field is absent, and an
// empty one is present with no settings.
type ClientCapabilities struct {
	Roots        Fields            `json:"roots,omitzero"`
	Sampling     Fields            `json:"sampling,omitzero"`    // Keys: "context", "tools".
	Elicitation  Fields            `json:"elicitation,omitzero"` // Keys: "form", "url"; neither means form.
	Extensions   map[string]Fields `json:"extensions,omitzero"`
	Experimental Fields            `json:"experimental,omitzero"`
	Extra        Fields            `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ServerCapabilities says what a server offers. A nil field is absent.
type ServerCapabilities struct {
	Tools        *ListCapability   `json:"tools,omitzero"`
	Resources    *ListCapability   `json:"resources,omitzero"`
	Prompts      *ListCapability   `json:"prompts,omitzero"`
	Completions  Fields            `json:"completions,omitzero"`
	Logging      Fields            `json:"logging,omitzero"`
	Extensions   map[string]Fields `json:"extensions,omitzero"`
	Experimental Fields            `json:"experimental,omitzero"`
	Extra        Fields            `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ListCapability says which changes to a list a server reports.
type ListCapability struct {
	ListChanged bool `json:"listChanged,omitzero"`
	Subscribe   bool `json:"subscribe,omitzero"` // Resources only.
}

// InitializeParams open a legacy session.
type InitializeParams struct {
	Meta            Fields             `json:"_meta,omitzero"`
	ProtocolVersion Version            `json:"protocolVersion"`
	Capabilities    ClientCapabilities `json:"capabilities"`
	ClientInfo      Implementation     `json:"clientInfo"`
}

// InitializeResult answers initialize.
type InitializeResult struct {
	ProtocolVersion Version            `json:"protocolVersion"`
	Capabilities    ServerCapabilities `json:"capabilities"`
	ServerInfo      Implementation     `json:"serverInfo"`
	Instructions    string             `json:"instructions,omitzero"`
	ResultBase
}

// DiscoverResult answers server/discover. The server's name is in Meta, under
// [MetaServerInfo].
type DiscoverResult struct {
	SupportedVersions []Version          `json:"supportedVersions"`
	Capabilities      ServerCapabilities `json:"capabilities"`
	Instructions      string             `json:"instructions,omitzero"`
	CacheHint
	ResultBase
}
