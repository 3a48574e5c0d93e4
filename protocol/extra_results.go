package protocol

import "github.com/tenon/tenon/internal/jsonx"

// MarshalJSON writes the fields and Extra.
func (x OpenResult) MarshalJSON() ([]byte, error) {
	type plain OpenResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *OpenResult) UnmarshalJSON(data []byte) error {
	type plain OpenResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x InitializeResult) MarshalJSON() ([]byte, error) {
	type plain InitializeResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *InitializeResult) UnmarshalJSON(data []byte) error {
	type plain InitializeResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x DiscoverResult) MarshalJSON() ([]byte, error) {
	type plain DiscoverResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *DiscoverResult) UnmarshalJSON(data []byte) error {
	type plain DiscoverResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ListToolsResult) MarshalJSON() ([]byte, error) {
	type plain ListToolsResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ListToolsResult) UnmarshalJSON(data []byte) error {
	type plain ListToolsResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x CallToolResult) MarshalJSON() ([]byte, error) {
	type plain CallToolResult
	x.Extra = unlessSet(x.IsError, "isError", x.Extra)
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *CallToolResult) UnmarshalJSON(data []byte) error {
	type plain CallToolResult
	err := jsonx.Unmarshal(data, (*plain)(x))
	keepFalse(data, x.IsError, "isError", &x.Extra)
	return err
}

// MarshalJSON writes the fields and Extra.
func (x ListResourcesResult) MarshalJSON() ([]byte, error) {
	type plain ListResourcesResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ListResourcesResult) UnmarshalJSON(data []byte) error {
	type plain ListResourcesResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ListTemplatesResult) MarshalJSON() ([]byte, error) {
	type plain ListTemplatesResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ListTemplatesResult) UnmarshalJSON(data []byte) error {
	type plain ListTemplatesResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ReadResourceResult) MarshalJSON() ([]byte, error) {
	type plain ReadResourceResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ReadResourceResult) UnmarshalJSON(data []byte) error {
	type plain ReadResourceResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ListPromptsResult) MarshalJSON() ([]byte, error) {
	type plain ListPromptsResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ListPromptsResult) UnmarshalJSON(data []byte) error {
	type plain ListPromptsResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x GetPromptResult) MarshalJSON() ([]byte, error) {
	type plain GetPromptResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *GetPromptResult) UnmarshalJSON(data []byte) error {
	type plain GetPromptResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x CompleteResult) MarshalJSON() ([]byte, error) {
	type plain CompleteResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *CompleteResult) UnmarshalJSON(data []byte) error {
	type plain CompleteResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x InputRequiredResult) MarshalJSON() ([]byte, error) {
	type plain InputRequiredResult
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *InputRequiredResult) UnmarshalJSON(data []byte) error {
	type plain InputRequiredResult
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x Task) MarshalJSON() ([]byte, error) {
	type plain Task
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Task) UnmarshalJSON(data []byte) error {
	type plain Task
	return jsonx.Unmarshal(data, (*plain)(x))
}
