package protocol

import (
	"maps"

	"github.com/tenon/tenon/internal/jsonx"
)

// encoding/json cannot inline a map, so each type with an Extra field sends its
// JSON through jsonx. The local types drop the methods, which would recurse.

// keepFalse notes in extra that a flag was written as false rather than left
// out, so that it is written again.
func keepFalse(data []byte, flag bool, key string, extra *Fields) {
	if !flag && string(jsonx.Member(data, key)) == "false" {
		if *extra == nil {
			*extra = Fields{}
		}
		(*extra)[key] = []byte("false")
	}
}

// unlessSet drops that note once the flag has been set.
func unlessSet(flag bool, key string, extra Fields) Fields {
	if flag && extra[key] != nil {
		extra = maps.Clone(extra)
		delete(extra, key)
	}
	return extra
}

// MarshalJSON writes the fields and Extra.
func (x Annotations) MarshalJSON() ([]byte, error) {
	type plain Annotations
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Annotations) UnmarshalJSON(data []byte) error {
	type plain Annotations
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ClientCapabilities) MarshalJSON() ([]byte, error) {
	type plain ClientCapabilities
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ClientCapabilities) UnmarshalJSON(data []byte) error {
	type plain ClientCapabilities
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ServerCapabilities) MarshalJSON() ([]byte, error) {
	type plain ServerCapabilities
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ServerCapabilities) UnmarshalJSON(data []byte) error {
	type plain ServerCapabilities
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x Tool) MarshalJSON() ([]byte, error) {
	type plain Tool
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Tool) UnmarshalJSON(data []byte) error {
	type plain Tool
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ToolAnnotations) MarshalJSON() ([]byte, error) {
	type plain ToolAnnotations
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ToolAnnotations) UnmarshalJSON(data []byte) error {
	type plain ToolAnnotations
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x Resource) MarshalJSON() ([]byte, error) {
	type plain Resource
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Resource) UnmarshalJSON(data []byte) error {
	type plain Resource
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x ResourceTemplate) MarshalJSON() ([]byte, error) {
	type plain ResourceTemplate
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ResourceTemplate) UnmarshalJSON(data []byte) error {
	type plain ResourceTemplate
	return jsonx.Unmarshal(data, (*plain)(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *ResourceContents) UnmarshalJSON(data []byte) error {
	type plain ResourceContents
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x Prompt) MarshalJSON() ([]byte, error) {
	type plain Prompt
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Prompt) UnmarshalJSON(data []byte) error {
	type plain Prompt
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x PromptArgument) MarshalJSON() ([]byte, error) {
	type plain PromptArgument
	x.Extra = unlessSet(x.Required, "required", x.Extra)
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *PromptArgument) UnmarshalJSON(data []byte) error {
	type plain PromptArgument
	err := jsonx.Unmarshal(data, (*plain)(x))
	keepFalse(data, x.Required, "required", &x.Extra)
	return err
}

// MarshalJSON writes the fields and Extra.
func (x PromptMessage) MarshalJSON() ([]byte, error) {
	type plain PromptMessage
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *PromptMessage) UnmarshalJSON(data []byte) error {
	type plain PromptMessage
	return jsonx.Unmarshal(data, (*plain)(x))
}

// MarshalJSON writes the fields and Extra.
func (x Completion) MarshalJSON() ([]byte, error) {
	type plain Completion
	x.Extra = unlessSet(x.HasMore, "hasMore", x.Extra)
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *Completion) UnmarshalJSON(data []byte) error {
	type plain Completion
	err := jsonx.Unmarshal(data, (*plain)(x))
	keepFalse(data, x.HasMore, "hasMore", &x.Extra)
	return err
}

// MarshalJSON writes the fields and Extra.
func (x InputRequest) MarshalJSON() ([]byte, error) {
	type plain InputRequest
	return jsonx.Marshal(plain(x))
}

// UnmarshalJSON keeps unknown keys in Extra.
func (x *InputRequest) UnmarshalJSON(data []byte) error {
	type plain InputRequest
	return jsonx.Unmarshal(data, (*plain)(x))
}
