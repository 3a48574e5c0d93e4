package protocol

// The types of a [Reference].
const (
	RefPrompt   = "ref/prompt"
	RefResource = "ref/resource"
)

// A Reference names the prompt or resource template being completed.
type Reference struct {
	Type  string `json:"type"`
	Name  string `json:"name,omitzero"`  // RefPrompt
	Title string `json:"title,omitzero"` // RefPrompt
	URI   string `json:"uri,omitzero"`   // RefResource
}

// CompleteParams are the params of completion/complete.
type CompleteParams struct {
	Meta     Fields           `json:"_meta,omitzero"`
	Ref      Reference        `json:"ref"`
	Argument CompleteArgument `json:"argument"`
	Context  CompleteContext  `json:"context,omitzero"`
}

// CompleteArgument is the argument being typed, and its value so far.
type CompleteArgument struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// CompleteContext holds the arguments that are already filled in.
type CompleteContext struct {
	Arguments map[string]string `json:"arguments,omitzero"`
}

// CompleteResult answers completion/complete.
type CompleteResult struct {
	Completion Completion `json:"completion"`
	ResultBase
}

// A Completion offers at most 100 values.
type Completion struct {
	Values  []string `json:"values"`
	Total   *int     `json:"total,omitzero"`
	HasMore bool     `json:"hasMore,omitzero"`
	Extra   Fields   `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}
