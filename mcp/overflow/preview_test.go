package overflow_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

func TestJSONPreviewKeepsItsShape(t *testing.T) {
	inRevisions(t, func(t *testing.T, v protocol.Version) {
		c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "list"}, tickets(500))), v)
		got := c.call("list", `{}`)
		var shown ticketList
		if err := json.Unmarshal([]byte(got.Content[0].Text), &shown); err != nil || len(shown.Tickets) < 10 {
			t.Fatalf("%v in %s", err, got.text())
		}
		want := tickets(len(shown.Tickets))
		want.Total = 500
		wantSame(t, "the preview", got.Content[0].Text, `{"_preview":"Shortened. For the rest, call read_result with uri `+got.uri()+`",`+encoded(want)[1:])
		wire.WantText(t, got.Content[1].Text, fmt.Sprintf("%d of 500 items at /tickets", len(shown.Tickets)))
		if v.Has(protocol.StructuredOutput) {
			wire.WantText(t, got.StructuredContent, `"_preview":"Shortened.`, got.uri(), encoded(want)[1:])
		}
		c.wantKept(got.uri(), encoded(tickets(500)))
	})
}

func TestJSONTextKeepsItsSpacingAndNumbers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text := "{\r\n  \"id\": 9007199254740993,\r\n  \"body\": \"" + strings.Repeat("é", 5000) + "\",\r\n  \"price\": 1.10\r\n}\r\n"
		c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, text)), modern)
		got := c.call("get", `{}`)
		wire.WantText(t, got.text(), `"id":9007199254740993,"body":"éé`, `é…","price":1.10}`, "of 5000 characters at /body")
		c.wantKept(got.uri(), text)
	})
}

func TestJSONAsFilesHoldItStaysJSON(t *testing.T) {
	rows := `"rows":[` + strings.Repeat(`"a row",`, 500) + `"last"]}`
	for name, tt := range map[string]struct{ text, pointer, want string }{
		"byte order mark": {"\ufeff{\r\n" + rows + "\r\n", "/rows/500", "last"},
		"repeated key":    {`{"a":1,"a":2,` + rows, "/rows/500", "last"},
		"string":          {`"` + strings.Repeat(`a\n`, 1000) + `"`, "/", strings.Repeat("a\n", 1000)},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, tt.text)), modern)
			got := c.call("get", `{}`)
			if !json.Valid([]byte(got.Content[0].Text)) {
				t.Errorf("%s: the preview is not JSON: %s", name, got.text())
			}
			c.wantKept(got.uri(), tt.text)
			wantSame(t, name, c.joined(query{URI: got.uri(), Pointer: tt.pointer}), tt.want)
		})
	}
}

func structuredTool(outputSchema, value string) mcp.Tool {
	return returning(mcp.ToolInfo{Name: "get", OutputSchema: json.RawMessage(outputSchema)},
		&protocol.CallToolResult{StructuredContent: json.RawMessage(value), Content: []protocol.Content{protocol.Text(value)}})
}

// wantValid checks structured content against the output schema that the client has listed.
func (r reader) wantValid(tool string, got reply) {
	r.T.Helper()
	for _, listed := range r.Do("tools/list", "").Last.Items("result.tools") {
		if listed.Get("name") != tool || listed.Get("outputSchema") == "" {
			continue
		}
		compiled, err := schema.Compile(json.RawMessage(listed.JSON("outputSchema")))
		if err == nil {
			err = compiled.Validate(got.StructuredContent)
		}
		if err != nil || got.IsError {
			r.T.Fatalf("%v in %s\n%s", err, got.StructuredContent, got.text())
		}
		return
	}
	if r.Version.Has(protocol.StructuredOutput) {
		r.T.Fatalf("%s is not listed with an output schema", tool)
	}
}

func TestStructuredPreviewFitsTheOutputSchema(t *testing.T) {
	long, list := encoded(strings.Repeat("x", 5000)), encoded(tickets(500).Tickets)
	var members []string
	for i := range 900 {
		members = append(members, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	object := func(properties string) string {
		return `{"type":"object","additionalProperties":false,"required":["a"],"properties":{` + properties + `}}`
	}
	for name, c := range map[string]struct{ schema, value string }{
		"list":      {`{"type":"array","items":{"required":["id","title"]}}`, list},
		"string":    {`{"type":"string"}`, long},
		"minItems":  {object(`"a":{"minItems":20},"b":{}`), `{"a":` + list + `,"b":` + list + `}`},
		"minLength": {object(`"a":{"minLength":600},"b":{}`), `{"a":` + long + `,"b":` + long + `}`},
		"pattern":   {object(`"a":{"pattern":"^x+y$"},"b":{}`), `{"a":"` + strings.Repeat("x", 500) + `y","b":` + long + `}`},
		"reference": {`{"type":"object","properties":{"a":{"$ref":"#/$defs/l"}},"$defs":{"l":{"minItems":20}}}`, `{"a":` + list + `,"b":` + list + `}`},
		"required":  {`{"type":"object","required":["k899"]}`, "{" + strings.Join(members, ",") + "}"},
		"tuple":     {object(`"a":{"prefixItems":[{"minLength":600},{}],"minItems":2}`), `{"a":[` + long + `,` + long + `]}`},
		"anyOf":     {object(`"a":{"anyOf":[{"minLength":600},{"type":"null"}]},"b":{}`), `{"a":` + long + `,"b":` + long + `}`},
		"if":        {object(`"a":{"if":{"type":"array"},"then":{"minItems":20}},"b":{}`), `{"a":` + list + `,"b":` + list + `}`},
		"keys":      {`{"type":"object","properties":{"b":{}},"patternProperties":{"^z":{}},"additionalProperties":{"minLength":600}}`, `{"a":` + long + `,"b":` + long + `}`},
		"the rest":  {`{"type":"object","required":["a"],"properties":{"b":{}},"unevaluatedProperties":{"minLength":600}}`, `{"a":` + long + `,"b":` + long + `}`},
		"no length": {object(`"a":{"anyOf":[{"minLength":1e99},{}]},"b":{}`), `{"a":"` + strings.Repeat("x", 500) + `","b":` + long + `}`},
	} {
		t.Run(name, func(t *testing.T) {
			inRevisions(t, func(t *testing.T, v protocol.Version) {
				r := visit(t, newServer(t, mcp.Options{}, structuredTool(c.schema, c.value)), v)
				got := r.call("get", `{}`)
				r.wantValid("get", got)
				if !json.Valid([]byte(got.Content[0].Text)) {
					t.Errorf("the preview is not JSON: %.200s", got.Content[0].Text)
				}
				r.wantKept(got.uri(), c.value)
			})
		})
	}
}

func TestShortenedBase64StillDecodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type file struct{ Data []byte }
		got := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, file{make([]byte, 9000)})), modern).call("get", `{}`)
		var shown file
		if err := json.Unmarshal(got.StructuredContent, &shown); err != nil || len(shown.Data) == 0 {
			t.Errorf("%v in %s", err, got.StructuredContent)
		}
	})
}

func TestPreviewDoesNotHideInvalidOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tool := structuredTool(`{"type":"object","properties":{"tickets":{"maxItems":100}}}`, encoded(tickets(500)))
		plain := mcp.NewServer("test", "1", &mcp.Options{Logger: quiet})
		plain.AddTools(tool)
		wantSame(t, "the reply", visit(t, newServer(t, mcp.Options{}, tool), modern).Call("get", `{}`).Text, visit(t, plain, modern).Call("get", `{}`).Text)
	})
}

func TestStructuredContentThatDiffersFromTheTextHasItsOwnURI(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := &protocol.CallToolResult{Content: []protocol.Content{protocol.Text("500 tickets")}, StructuredContent: []byte(encoded(tickets(500)))}
		c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, result)), modern)
		got := c.call("get", `{}`)
		wantSame(t, "the text", got.Content[0].Text, "500 tickets")
		wantSame(t, "the last link", got.Content[3].URI, got.uri()+".json")
		c.wantKept(got.uri()+".json", encoded(tickets(500)))
		wantSame(t, "a pointer", c.joined(query{URI: got.uri(), Pointer: "/total"}), "500")
	})
}

func TestBinaryContentAndShortBlocksStay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data := make([]byte, 3*budget)
		c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, []protocol.Content{
			protocol.Image(data, "image/png"),
			protocol.Embed(protocol.ResourceContents{URI: "file:///log", Text: longLog()}),
			protocol.Embed(protocol.ResourceContents{URI: "file:///core", Blob: data}),
			protocol.Text("exit status 1"),
		})), modern)
		got := c.call("get", `{}`)
		wantSame(t, "the image", got.Content[0].Data, base64.StdEncoding.EncodeToString(data))
		wire.WantText(t, got.Content[1].Resource.Text, "step 1:", "!step 600")
		wantSame(t, "the blob", got.Content[2].Resource.Blob, base64.StdEncoding.EncodeToString(data))
		wantSame(t, "the last text", got.Content[3].Text, "exit status 1")
		c.wantKept(got.uri(), "Resource file:///log:\n"+longLog()+"\nexit status 1")
	})
}
