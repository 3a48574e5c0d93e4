package wiretest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A codec decodes JSON into one of Tenon's types, and encodes it again.
type codec func([]byte) ([]byte, error)

func via[T any](data []byte) ([]byte, error) {
	var value T
	if err := json.Unmarshal(data, &value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

// inMessage is the codec of a message whose params, result or error data is a T.
func inMessage[T any](data []byte) (_ []byte, err error) {
	var m jsonrpc.Message
	if err := json.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	payload := &m.Params
	if m.Error != nil {
		payload = &m.Error.Data
	} else if m.IsResponse() {
		payload = &m.Result
	}
	if *payload != nil {
		if *payload, err = via[T](*payload); err != nil {
			return nil, err
		}
	}
	return json.Marshal(m)
}

// question is the codec of an input request whose params are a T.
func question[T any](data []byte) (_ []byte, err error) {
	var q protocol.InputRequest
	if err = json.Unmarshal(data, &q); err == nil && q.Params != nil {
		q.Params, err = via[T](q.Params)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(q)
}

// orQuestions is the codec of a response whose result is a T, or asks for input.
func orQuestions[T any](data []byte) ([]byte, error) {
	if bytes.Contains(data, []byte(`"input_required"`)) {
		return inMessage[protocol.InputRequiredResult](data)
	}
	return inMessage[T](data)
}

// codecs has the type of each folder of examples.
func codecs() map[string]codec {
	byFolder := map[string]codec{}
	for folders, c := range map[string]codec{
		"AudioContent EmbeddedResource ImageContent ResourceLink TextContent ToolResultContent ToolUseContent": via[protocol.Content],

		// The fields of a form are JSON Schema, which stays raw.
		"BooleanSchema NumberSchema StringSchema TitledMultiSelectEnumSchema TitledSingleSelectEnumSchema UntitledMultiSelectEnumSchema UntitledSingleSelectEnumSchema": via[protocol.Fields],

		"ListPromptsRequest ListResourceTemplatesRequest ListResourcesRequest ListToolsRequest":                     inMessage[protocol.ListParams],
		"DiscoverRequest PromptListChangedNotification ResourceListChangedNotification ToolListChangedNotification": inMessage[protocol.RequestParams],

		"BlobResourceContents TextResourceContents":                        via[protocol.ResourceContents],
		"InternalError InvalidParamsError MethodNotFoundError ParseError":  via[jsonrpc.Error],
		"SubscriptionsListenRequest SubscriptionsAcknowledgedNotification": inMessage[protocol.ListenParams],
		"ElicitRequestFormParams ElicitRequestURLParams":                   via[protocol.ElicitParams],

		"CallToolRequest":                      inMessage[protocol.CallToolParams],
		"CallToolRequestParams":                via[protocol.CallToolParams],
		"CallToolResult":                       via[protocol.CallToolResult],
		"CallToolResultResponse":               orQuestions[protocol.CallToolResult],
		"CancelledNotification":                inMessage[protocol.CancelledParams],
		"CancelledNotificationParams":          via[protocol.CancelledParams],
		"ClientCapabilities":                   via[protocol.ClientCapabilities],
		"CompleteRequest":                      inMessage[protocol.CompleteParams],
		"CompleteRequestParams":                via[protocol.CompleteParams],
		"CompleteResult":                       via[protocol.CompleteResult],
		"CompleteResultResponse":               inMessage[protocol.CompleteResult],
		"CreateMessageRequest":                 question[protocol.CreateMessageParams],
		"CreateMessageRequestParams":           via[protocol.CreateMessageParams],
		"CreateMessageResult":                  via[protocol.CreateMessageResult],
		"DiscoverResult":                       via[protocol.DiscoverResult],
		"DiscoverResultResponse":               inMessage[protocol.DiscoverResult],
		"ElicitRequest":                        question[protocol.ElicitParams],
		"ElicitResult":                         via[protocol.ElicitResult],
		"GetPromptRequest":                     inMessage[protocol.GetPromptParams],
		"GetPromptRequestParams":               via[protocol.GetPromptParams],
		"GetPromptResult":                      via[protocol.GetPromptResult],
		"GetPromptResultResponse":              orQuestions[protocol.GetPromptResult],
		"HeaderMismatchError":                  via[jsonrpc.Message],
		"InputRequests":                        via[map[string]protocol.InputRequest],
		"InputRequiredResult":                  via[protocol.InputRequiredResult],
		"InputResponses":                       via[protocol.Fields],
		"ListPromptsResult":                    via[protocol.ListPromptsResult],
		"ListPromptsResultResponse":            inMessage[protocol.ListPromptsResult],
		"ListResourceTemplatesResult":          via[protocol.ListTemplatesResult],
		"ListResourceTemplatesResultResponse":  inMessage[protocol.ListTemplatesResult],
		"ListResourcesResult":                  via[protocol.ListResourcesResult],
		"ListResourcesResultResponse":          inMessage[protocol.ListResourcesResult],
		"ListRootsRequest":                     question[protocol.RequestParams],
		"ListRootsResult":                      via[protocol.ListRootsResult],
		"ListToolsResult":                      via[protocol.ListToolsResult],
		"ListToolsResultResponse":              inMessage[protocol.ListToolsResult],
		"LoggingMessageNotification":           inMessage[protocol.LogParams],
		"LoggingMessageNotificationParams":     via[protocol.LogParams],
		"MissingRequiredClientCapabilityError": inMessage[protocol.MissingCapabilityData],
		"ModelPreferences":                     via[protocol.ModelPreferences],
		"PaginatedRequestParams":               via[protocol.ListParams],
		"ProgressNotification":                 inMessage[protocol.ProgressParams],
		"ProgressNotificationParams":           via[protocol.ProgressParams],
		"ReadResourceRequest":                  inMessage[protocol.ReadResourceParams],
		"ReadResourceResult":                   via[protocol.ReadResourceResult],
		"ReadResourceResultResponse":           orQuestions[protocol.ReadResourceResult],
		"Resource":                             via[protocol.Resource],
		"ResourceUpdatedNotification":          inMessage[protocol.URIParams],
		"ResourceUpdatedNotificationParams":    via[protocol.URIParams],
		"Root":                                 via[protocol.Root],
		"SamplingMessage":                      via[protocol.SamplingMessage],
		"ServerCapabilities":                   via[protocol.ServerCapabilities],
		"SubscriptionsListenResult":            via[protocol.OpenResult],
		"SubscriptionsListenResultResponse":    inMessage[protocol.OpenResult],
		"Tool":                                 via[protocol.Tool],
		"UnsupportedProtocolVersionError":      inMessage[protocol.UnsupportedVersionData],
	} {
		for folder := range strings.FieldsSeq(folders) {
			byFolder[folder] = c
		}
	}
	return byFolder
}

func TestExamplesSurvive(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(testenv.SpecDir(t), v20260728, "examples", "*", "*.json"))
	if len(paths) == 0 {
		t.Fatal("MCP_SPEC_DIR has no examples")
	}
	byFolder := codecs()
	for _, path := range paths {
		folder := filepath.Base(filepath.Dir(path))
		t.Run(folder+"/"+filepath.Base(path), func(t *testing.T) {
			data, err := os.ReadFile(path)
			if err != nil || byFolder[folder] == nil {
				t.Fatalf("no codec, or no file: %v", err)
			}
			again, err := byFolder[folder](data)
			var want, got any
			if err := errors.Join(err, json.Unmarshal(data, &want), json.Unmarshal(again, &got)); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
