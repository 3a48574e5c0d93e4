package overflow_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// wantMarkedOrWhole checks the first block of a reply against the one that the tool returned.
func wantMarkedOrWhole(t *testing.T, got reply, first protocol.Content) {
	t.Helper()
	shown, whole := got.Content[0].Text+got.Content[0].Resource.Text, first.Text
	if first.Resource != nil {
		whole = first.Resource.Text
	}
	compact, _ := jsonx.AppendRaw(nil, []byte(whole))
	if shown != string([]rune(whole)) && (shown == "" || shown != string(compact)) &&
		!strings.Contains(shown, "Shortened.") && !strings.HasPrefix(shown, "[This result was too large") {
		t.Fatalf("the first block looks whole, and is not: %.300s", shown)
	}
}

func TestEachPartIsMarkedOrWhole(t *testing.T) {
	list, long := encoded(tickets(500).Tickets), encoded(strings.Repeat("x", 5000))
	numbers, words := encoded(make([]int, 3000)), encoded(slices.Repeat([]string{"word"}, 900))
	closed := func(properties string) string {
		return `{"type":"object","additionalProperties":false,"properties":{` + properties + `}}`
	}
	closedItems := `{"type":"array","items":` + closed(`"id":{},"title":{}`) + `}`
	listOf := func(item string) string { return `{"type":"array","items":` + item + `}` }
	mapOf := func(value string) string { return `{"type":"object","additionalProperties":` + value + `}` }
	rows := func(row string) string { return "[" + strings.Repeat(row+",", 900) + row + "]" }
	keyed := func(value string) string {
		var members []string
		for i := range 900 {
			members = append(members, fmt.Sprintf(`"k%d":%s`, i, value))
		}
		return "{" + strings.Join(members, ",") + "}"
	}
	for name, c := range map[string]struct {
		schema, value string
		mark          string // How the structured content has it, or empty if that is whole.
	}{
		"list with no schema":       {"", list, `[{"_preview":"Shortened.`},
		"numbers with no schema":    {"", numbers, `0,"[Shortened.`},
		"string with no schema":     {"", long, `x… [Shortened.`},
		"list of open objects":      {`{"type":"array","items":{"type":"object"}}`, list, `[{"_preview":"Shortened.`},
		"list of strings":           {`{"type":"array","items":{"type":"string"}}`, words, `"word","[Shortened.`},
		"closed, with a string":     {closed(`"a":{"type":"string"}`), `{"a":` + long + `}`, `x… [Shortened.`},
		"closed, with open objects": {closed(`"a":{"type":"array"}`), `{"a":` + list + `}`, `{"a":[{"_preview":"Shortened.`},
		"a preview already":         {"", `{"_preview":"theirs","a":` + list + `}`, `{"__preview":"Shortened.`},
		"rows of strings":           {listOf(listOf(`{"type":"string"}`)), rows(`["a","b"]`), `["a","b"],["[Shortened.`},
		"rows of two strings":       {listOf(`{"type":"array","minItems":2,"items":{"type":"string"}}`), rows(`["a","b"]`), `[["a","b","[Shortened.`},
		"map of open objects":       {mapOf(`{"type":"object"}`), keyed(`{"id":1}`), `{"k0":{"_preview":"Shortened.`},
		"map of lists":              {mapOf(`{"type":"array"}`), keyed(`[1]`), `]":[],"k0":[1]`},
		"map of numbers":            {mapOf(`{"type":"integer"}`), keyed(`1`), `]":0,"k0":1`},
		"map of positive numbers":   {mapOf(`{"type":"integer","minimum":1}`), keyed(`1`), `{"k0 [Shortened.`},
		"list of maps":              {listOf(mapOf(`{"type":"integer"}`)), rows(`{"a":1}`), `[{"[Shortened.`},
		"keys with a format":        {`{"propertyNames":{"format":"hostname"}}`, keyed(`"v"`), `{"k0":"v [Shortened.`},
		"a string in a later row":   {listOf(closed(`"a":{}`)), `[{"a":null},` + rows(`{"a":"x"}`)[1:], `[{"a":null},{"a":"x [Shortened.`},
		"prose before an id":        {listOf(closed(`"a":{},"b":{}`)), rows(`{"a":"x","b":"y z"}`), `[{"a":"x","b":"y z [Shortened.`},
		"closed rows of numbers":    {listOf(closed(`"a":{}`)), rows(`{"a":1}`), ""},
		"list of numbers":           {`{"type":"array","items":{"type":"integer"}}`, numbers, ""},
		"list of closed objects":    {closedItems, list, `"Ticket number 0 [Shortened.`},
		"closed throughout":         {closed(`"a":` + closedItems), `{"a":` + list + `}`, `"Ticket number 0 [Shortened.`},
		"strings with a format":     {`{"type":"array","items":{"type":"string","format":"hostname"}}`, words, ""},
		"base64":                    {closed(`"a":{"contentEncoding":"base64"}`), `{"a":` + long + `}`, ""},
		"minItems":                  {`{"type":"array","minItems":500,"items":{"required":["id"]}}`, list, ""},
		"pattern":                   {`{"type":"string","pattern":"^x+$"}`, long, ""},
	} {
		t.Run(name, func(t *testing.T) {
			inRevisions(t, func(t *testing.T, v protocol.Version) {
				tool := structuredTool(c.schema, c.value)
				if c.schema == "" {
					tool = returning(mcp.ToolInfo{Name: "get", OmitOutputSchema: true},
						&protocol.CallToolResult{Content: []protocol.Content{protocol.Text(c.value)}, StructuredContent: []byte(c.value)})
				}
				r := visit(t, newServer(t, mcp.Options{}, tool), v)
				got, whole := r.callFor("get", c.value)
				if got.IsError || whole != (c.mark == "") || !json.Valid([]byte(got.Content[0].Text)) {
					t.Fatalf("isError is %t, and the structured content is %.300s, beside %s", got.IsError, got.StructuredContent, got.text())
				}
				if c.schema != "" {
					r.wantValid("get", got)
				}
				if said := strings.Contains(got.text(), "the structured content is whole"); said != whole {
					t.Errorf("whole is %t, beside %s", whole, got.text())
				}
				wire.WantText(t, got.StructuredContent, c.mark)
				wire.WantText(t, got.Content[0].Text, "Shortened.", got.uri())
				r.wantKept(got.uri(), c.value)
			})
		})
	}
}

func TestResultIsUntouchedIfOnlyWhatMustGoWholeIsLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		value := encoded(tickets(500).Tickets)
		tool := returning(mcp.ToolInfo{Name: "get", OutputSchema: json.RawMessage(`{"type":"array","minItems":500,"items":{"required":["id"]}}`)},
			&protocol.CallToolResult{Content: []protocol.Content{protocol.Text("500 tickets")}, StructuredContent: []byte(value)})
		got, whole := visit(t, newServer(t, mcp.Options{}, tool), modern).callFor("get", value)
		if !whole || got.IsError || got.text() != "500 tickets" {
			t.Errorf("got %s, and %.100s", got.text(), got.StructuredContent)
		}
	})
}

func TestEveryShortenedBlockIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, []protocol.Content{
			protocol.Embed(protocol.ResourceContents{URI: "file:///log", Text: longLog()}),
			protocol.Text(encoded(tickets(500).Tickets)),
			protocol.Text(longLog()),
		})), modern).call("get", `{}`)
		for _, block := range got.Content[:3] {
			wire.WantText(t, block.Text+block.Resource.Text, "[Shortened.")
		}
	})
}

func TestNoOtherBlockPassesForTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := protocol.Embed(protocol.ResourceContents{URI: "file:///" + strings.Repeat("a", budget), Text: longLog()})
		tool := returning(mcp.ToolInfo{Name: "get"}, []protocol.Content{first, protocol.Text("Done.")})
		wantMarkedOrWhole(t, visit(t, newServer(t, mcp.Options{}, tool), modern).call("get", `{}`), first)
	})
}

func TestShortBlocksAreShownWhole(t *testing.T) {
	notes := []protocol.Content{
		protocol.Text("The response is incomplete: " + strings.Repeat("so it is. ", 15)),
		protocol.Text("For the next page, call again with " + strings.Repeat("c", 100)),
	}
	long := protocol.Text(encoded(tickets(500)))
	for name, result := range map[string]protocol.CallToolResult{
		"one long block":     {Content: []protocol.Content{long}},
		"many long blocks":   {Content: slices.Repeat([]protocol.Content{protocol.Text(strings.Repeat("x", 5000))}, 9)},
		"many short blocks":  {Content: slices.Repeat([]protocol.Content{protocol.Text(`{"id":1}`)}, 900)},
		"structured content": {Content: []protocol.Content{long}, StructuredContent: []byte(long.Text)},
	} {
		t.Run(name, func(t *testing.T) {
			for _, limit := range []int{1000, budget} {
				synctest.Test(t, func(t *testing.T) {
					srv, result := mcp.NewServer("test", "1", nil), result
					result.Content = slices.Concat(result.Content, notes)
					srv.AddTools(returning(mcp.ToolInfo{Name: "get"}, &result))
					c := reader{visit(t, install(t, srv, overflow.Options{Budget: limit}), modern).Client, limit}
					wire.WantText(t, c.call("get", `{}`).text(), notes[0].Text+"\n"+notes[1].Text+"\n")
				})
			}
		})
	}
}
