package protocol

import (
	"encoding/json"

	"github.com/tenon/tenon/internal/jsonx"
)

// An InputRequest is a question to the client: [MethodElicit],
// [MethodCreateMessage] or [MethodListRoots], with its params.
type InputRequest struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitzero"`
	Extra  Fields          `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

// InputRequiredResult tells a modern client to send the request again, with the
// answers to the questions and with the state.
type InputRequiredResult struct {
	InputRequests map[string]InputRequest `json:"inputRequests,omitzero"`
	RequestState  string                  `json:"requestState,omitzero"`
	ResultBase
}

// Input is what a request carries when it follows an [InputRequiredResult].
type Input struct {
	InputResponses Fields `json:"inputResponses,omitzero"`
	RequestState   string `json:"requestState,omitzero"`
}

// ElicitParams are the params of elicitation/create.
type ElicitParams struct {
	Meta            Fields          `json:"_meta,omitzero"`
	Mode            string          `json:"mode,omitzero"` // "form", which is the default, or "url".
	Message         string          `json:"message"`
	RequestedSchema json.RawMessage `json:"requestedSchema,omitzero"`
	URL             string          `json:"url,omitzero"`
	ElicitationID   string          `json:"elicitationId,omitzero"` // URL mode, legacy only.
}

// An Action is what the user did with a question.
type Action string

// The actions.
const (
	ActionAccept  Action = "accept"
	ActionDecline Action = "decline"
	ActionCancel  Action = "cancel"
)

// ElicitResult answers elicitation/create.
type ElicitResult struct {
	Meta    Fields          `json:"_meta,omitzero"`
	Action  Action          `json:"action"`
	Content json.RawMessage `json:"content,omitzero"`
}

// CreateMessageParams are the params of sampling/createMessage.
type CreateMessageParams struct {
	Meta             Fields            `json:"_meta,omitzero"`
	Messages         []SamplingMessage `json:"messages"`
	MaxTokens        int               `json:"maxTokens"`
	SystemPrompt     string            `json:"systemPrompt,omitzero"`
	ModelPreferences *ModelPreferences `json:"modelPreferences,omitzero"`
	IncludeContext   string            `json:"includeContext,omitzero"`
	Temperature      *float64          `json:"temperature,omitzero"`
	StopSequences    []string          `json:"stopSequences,omitzero"`
	Metadata         Fields            `json:"metadata,omitzero"`
	Tools            []*Tool           `json:"tools,omitzero"`
	ToolChoice       *ToolChoice       `json:"toolChoice,omitzero"`
}

// ToolChoice says whether the sampled model may or must use tools.
type ToolChoice struct {
	Mode string `json:"mode,omitzero"` // "auto", "required" or "none".
}

// ModelPreferences guide the client's choice of model. Priorities run from 0 to 1.
type ModelPreferences struct {
	Hints                []ModelHint `json:"hints,omitzero"`
	CostPriority         *float64    `json:"costPriority,omitzero"`
	SpeedPriority        *float64    `json:"speedPriority,omitzero"`
	IntelligencePriority *float64    `json:"intelligencePriority,omitzero"`
}

// A ModelHint is part of the name of a preferred model.
type ModelHint struct {
	Name string `json:"name,omitzero"`
}

// A SamplingMessage is one turn of a conversation with a model.
type SamplingMessage struct {
	Meta    Fields          `json:"_meta,omitzero"`
	Role    Role            `json:"role"`
	Content SamplingContent `json:"content"`
}

// CreateMessageResult answers sampling/createMessage.
type CreateMessageResult struct {
	SamplingMessage
	Model      string `json:"model"`
	StopReason string `json:"stopReason,omitzero"`
}

// SamplingContent is one block, or an array of them, on the wire.
type SamplingContent []Content

// MarshalJSON writes a single block alone, as every revision can read it.
func (c SamplingContent) MarshalJSON() ([]byte, error) {
	if len(c) == 1 {
		return c[0].MarshalJSON()
	}
	return jsonx.Marshal([]Content(c))
}

// UnmarshalJSON reads either form.
func (c *SamplingContent) UnmarshalJSON(data []byte) error {
	if jsonx.IsObject(data) {
		*c = make(SamplingContent, 1)
		return (*c)[0].UnmarshalJSON(data)
	}
	return jsonx.Unmarshal(data, (*[]Content)(c))
}

// ListRootsResult answers roots/list.
type ListRootsResult struct {
	Meta  Fields `json:"_meta,omitzero"`
	Roots []Root `json:"roots"`
}

// A Root is a folder or file that the client works in.
type Root struct {
	Meta Fields `json:"_meta,omitzero"`
	URI  string `json:"uri"`
	Name string `json:"name,omitzero"`
}
