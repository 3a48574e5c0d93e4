package protocol

import "encoding/json"

// A Tool is an entry of tools/list.
type Tool struct {
	Name         string           `json:"name"`
	Title        string           `json:"title,omitzero"`
	Description  string           `json:"description,omitzero"`
	InputSchema  json.RawMessage  `json:"inputSchema"`
	OutputSchema json.RawMessage  `json:"outputSchema,omitzero"`
	Annotations  *ToolAnnotations `json:"annotations,omitzero"`
	Icons        []Icon           `json:"icons,omitzero"`
	Meta         Fields           `json:"_meta,omitzero"`
	Extra        Fields           `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ToolAnnotations hint at how a tool behaves. A nil hint is left out, and a false
// one is written; set one with new(true) or new(false).
type ToolAnnotations struct {
	Title           string `json:"title,omitzero"`
	ReadOnlyHint    *bool  `json:"readOnlyHint,omitzero"`
	DestructiveHint *bool  `json:"destructiveHint,omitzero"`
	IdempotentHint  *bool  `json:"idempotentHint,omitzero"`
	OpenWorldHint   *bool  `json:"openWorldHint,omitzero"`
	Extra           Fields `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// ListToolsResult answers tools/list.
type ListToolsResult struct {
	Tools      []*Tool `json:"tools"`
	NextCursor string  `json:"nextCursor,omitzero"`
	CacheHint
	ResultBase
}

// CallToolParams are the params of tools/call.
type CallToolParams struct {
	Meta      Fields          `json:"_meta,omitzero"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Input
}

// CallToolResult answers tools/call.
type CallToolResult struct {
	Content           []Content       `json:"content"`
	StructuredContent json.RawMessage `json:"structuredContent,omitzero"`
	IsError           bool            `json:"isError,omitzero"`
	ResultBase
}
