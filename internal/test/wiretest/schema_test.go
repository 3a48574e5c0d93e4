package wiretest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
)

const tasksSchema = "ext-tasks"

// definitions names the schema's definition of each method's result, or of the
// request or notification itself if the server sends it.
var definitions = map[string]string{
	"initialize":               "InitializeResult",
	"server/discover":          "DiscoverResult",
	"ping":                     "EmptyResult",
	"logging/setLevel":         "EmptyResult",
	"resources/subscribe":      "EmptyResult",
	"resources/unsubscribe":    "EmptyResult",
	"acme/echo":                "Result",
	"tools/list":               "ListToolsResult",
	"tools/call":               "CallToolResult",
	"resources/list":           "ListResourcesResult",
	"resources/templates/list": "ListResourceTemplatesResult",
	"resources/read":           "ReadResourceResult",
	"prompts/list":             "ListPromptsResult",
	"prompts/get":              "GetPromptResult",
	"completion/complete":      "CompleteResult",
	"subscriptions/listen":     "SubscriptionsListenResult",

	"elicitation/create":                       "ElicitRequest",
	"sampling/createMessage":                   "CreateMessageRequest",
	"roots/list":                               "ListRootsRequest",
	"notifications/cancelled":                  "CancelledNotification",
	"notifications/progress":                   "ProgressNotification",
	"notifications/message":                    "LoggingMessageNotification",
	"notifications/tools/list_changed":         "ToolListChangedNotification",
	"notifications/resources/list_changed":     "ResourceListChangedNotification",
	"notifications/prompts/list_changed":       "PromptListChangedNotification",
	"notifications/resources/updated":          "ResourceUpdatedNotification",
	"notifications/subscriptions/acknowledged": "SubscriptionsAcknowledgedNotification",
}

var taskResults = map[string]string{"tasks/get": "GetTaskResult", "tasks/update": "UpdateTaskResult", "tasks/cancel": "CancelTaskResult"}

// modernErrors and modernErrorResponses name the definition of each code.
var (
	modernErrors         = map[string]string{"-32700": "ParseError", "-32600": "InvalidRequestError", "-32601": "MethodNotFoundError", "-32602": "InvalidParamsError", "-32603": "InternalError"}
	modernErrorResponses = map[string]string{"-32020": "HeaderMismatchError", "-32021": "MissingRequiredClientCapabilityError", "-32022": "UnsupportedProtocolVersionError"}
)

// schemas holds the published schemas, by folder, as they are first needed. In each,
// the property of a definition's name refers to that definition.
type schemas map[string]*jsonschema.Resolved

func (s schemas) validate(t *testing.T, folder, definition string, value any) error {
	t.Helper()
	if s[folder] == nil {
		data, err := os.ReadFile(filepath.Join(testenv.SpecDir(t), folder, "schema.json"))
		root := &jsonschema.Schema{Properties: map[string]*jsonschema.Schema{}}
		if err == nil {
			err = json.Unmarshal(data, root)
		}
		for name := range root.Definitions {
			root.Properties[name] = &jsonschema.Schema{Ref: "#/definitions/" + name}
		}
		for name := range root.Defs {
			root.Properties[name] = &jsonschema.Schema{Ref: "#/$defs/" + name}
		}
		if err == nil {
			s[folder], err = root.Resolve(nil)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if s[folder].Schema().Properties[definition] == nil {
		return fmt.Errorf("%s has no definition %q", folder, definition)
	}
	var plain any // The library takes a json.Number for a string.
	encoded, _ := json.Marshal(map[string]any{definition: value})
	_ = json.Unmarshal(encoded, &plain)
	return s[folder].Validate(plain)
}

// check validates a message's envelope, and its content against the one definition
// that it must fit. The schemas' unions would accept almost anything.
func (s schemas) check(t *testing.T, c *trial, m wire.Message) {
	t.Helper()
	fits := func(folder, definition string, value any) {
		t.Helper()
		if err := s.validate(t, folder, definition, value); err != nil {
			t.Errorf("not a %s of %s: %v\n%s", definition, folder, err, m)
		}
	}
	if batch, ok := m.Value("").([]any); ok {
		fits(c.revision(), "JSONRPCBatchResponse", batch)
		for _, element := range m.Items("") {
			s.check(t, c, element)
		}
		return
	}
	method, _ := m.Value("method").(string)
	switch code := m.JSON("error.code"); {
	case method == "notifications/tasks":
		fits(tasksSchema, "TaskStatusNotification", m.Value(""))
	case method != "":
		envelope := "JSONRPCNotification"
		if m.Value("id") != nil {
			envelope = "JSONRPCRequest"
		}
		fits(c.revision(), envelope, m.Value(""))
		fits(c.revision(), definitions[method], m.Value(""))
	case m.Value("error") == nil:
		fits(c.revision(), since(c, v20251125, "JSONRPCResultResponse", "JSONRPCResponse"), m.Value(""))
		switch method := c.Methods[m.JSON("id")]; {
		case m.Value("result.resultType") == "input_required":
			fits(c.revision(), "InputRequiredResult", m.Value("result"))
		case m.Value("result.resultType") == "task":
			fits(tasksSchema, "CreateTaskResult", m.Value("result"))
		case taskResults[method] != "":
			fits(tasksSchema, taskResults[method], m.Value("result"))
		default:
			fits(c.revision(), definitions[method], m.Value("result"))
		}
		if m.Value("result.status") == "completed" {
			fits(c.revision(), "CallToolResult", m.Value("result.result"))
		}
	case m.Value("id") == nil && c.revision() < v20251125: // These schemas cannot express an unreadable id.
	case c.Client.Modern() && modernErrorResponses[code] != "":
		fits(c.revision(), modernErrorResponses[code], m.Value(""))
	default:
		fits(c.revision(), since(c, v20251125, "JSONRPCErrorResponse", "JSONRPCError"), m.Value(""))
		if c.Client.Modern() && modernErrors[code] != "" {
			fits(c.revision(), modernErrors[code], m.Value("error"))
		}
	}
}

// checkAll is the subtest that checks all that the clients received.
func (s schemas) checkAll(t *testing.T, c *trial) {
	t.Run("schema", func(t *testing.T) {
		testenv.SpecDir(t)
		for _, m := range c.received {
			s.check(t, c, m)
		}
	})
}

func TestSchemasTellRevisionsApart(t *testing.T) {
	s := schemas{}
	for result, firstFit := range map[string]string{
		`{"content":[{"type":"audio","data":"","mimeType":"a"}]}`:       v20250326,
		`{"content":[{"type":"resource_link","uri":"a:b","name":"a"}]}`: v20250618,
		`{"content":[{"type":"text"}]}`:                                 "never",
	} {
		for _, revision := range revisions {
			value := json.RawMessage(`{"resultType":"complete",` + result[1:])
			if err := s.validate(t, revision, "CallToolResult", value); (err == nil) != (revision >= firstFit) {
				t.Errorf("%s in %s: %v", result, revision, err)
			}
		}
	}
}
