package protocol

// A Prompt is an entry of prompts/list.
type Prompt struct {
	Name        string           `json:"name"`
	Title       string           `json:"title,omitzero"`
	Description string           `json:"description,omitzero"`
	Arguments   []PromptArgument `json:"arguments,omitzero"`
	Icons       []Icon           `json:"icons,omitzero"`
	Meta        Fields           `json:"_meta,omitzero"`
	Extra       Fields           `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// A PromptArgument describes one argument of a prompt.
type PromptArgument struct {
	Name        string `json:"name"`
	Title       string `json:"title,omitzero"`
	Description string `json:"description,omitzero"`
	Required    bool   `json:"required,omitzero"`
	Extra       Fields `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// A PromptMessage is one turn of a prompt.
type PromptMessage struct {
	Role    Role    `json:"role"`
	Content Content `json:"content"`
	Extra   Fields  `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ListPromptsResult answers prompts/list.
type ListPromptsResult struct {
	Prompts    []*Prompt `json:"prompts"`
	NextCursor string    `json:"nextCursor,omitzero"`
	CacheHint
	ResultBase
}

// GetPromptParams are the params of prompts/get.
type GetPromptParams struct {
	Meta      Fields            `json:"_meta,omitzero"`
	Name      string            `json:"name"`
	Arguments map[string]string `json:"arguments,omitzero"`
	Input
}

// GetPromptResult answers prompts/get.
type GetPromptResult struct {
	Description string          `json:"description,omitzero"`
	Messages    []PromptMessage `json:"messages"`
	ResultBase
}
