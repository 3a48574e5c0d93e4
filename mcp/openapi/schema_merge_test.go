package openapi_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
)

// narrowingSubtypes returns a document whose subtypes point their base's fields at other
// schemas, named S or T. Each extends the base, or is in a tree. field wraps each reference.
func narrowingSubtypes(n int, tree bool, target, field, more string) string {
	properties := func(i int) string {
		list := make([]string, 8)
		for j := range list {
			list[j] = fmt.Sprintf(`"f%d":`+field, j, refTo(fmt.Sprint(target, (7*i+j)%n)))
		}
		return `"properties":{` + strings.Join(list, ",") + fmt.Sprintf(`,"own%d":{"type":"string"}}`, i)
	}
	schemas := []string{`"Base":{` + more + properties(n+1) + `}`}
	for i := range n {
		base := "Base"
		if tree && i >= 3 {
			base = fmt.Sprint("S", i/3-1)
		}
		schemas = append(schemas, fmt.Sprintf(`"S%d":{"allOf":[%s,{%s}]},"T%[1]d":{%[4]s}`, i, refTo(base), properties(i), properties(3*i+1)))
	}
	content := `{"content":{"application/json":{"schema":` + refTo("S%i") + `}}}`
	return jsonDocument(repeat(n, `"/s%i":{"post":{"requestBody":`+content+`,"responses":{"200":`+content+`}}}`), schemas...)
}

func TestCostOfAToolIsBoundedByItsSchemaLimit(t *testing.T) {
	testenv.Large(t)
	const tools = 30
	for name, doc := range map[string]string{
		"subtypes":      narrowingSubtypes(tools, false, "S", "%s", ""),
		"tree":          narrowingSubtypes(tools, true, "S", "%s", ""),
		"unrelated":     narrowingSubtypes(tools, true, "T", "%s", ""),
		"alternatives":  narrowingSubtypes(tools, true, "S", `{"oneOf":[%s,{"type":"string"}]}`, ""),
		"discriminator": narrowingSubtypes(tools, true, "S", "%s", tagged),
		"lists":         narrowingSubtypes(tools, true, "S", `{"items":%s}`, ""),
		"maps":          narrowingSubtypes(tools, true, "S", `{"additionalProperties":%s}`, ""),
		"described":     narrowingSubtypes(tools, true, "S", `{"description":"d","allOf":[%s]}`, ""),
		"read-only fields": jsonDocument(repeat(tools, posting("s%i", `{"items":{"properties":{`+repeat(100, `"f%i":`+refTo("Wide"))+`}}}`)),
			`"Wide":{"properties":{`+repeat(5000, `"a%i":{"readOnly":true}`)+`}}`),
	} {
		srv := mcp.NewServer("api", "1", &mcp.Options{Logger: slog.New(slog.DiscardHandler)})
		got := testenv.Allocated(func() {
			api, err := openapi.Install(srv, []byte(doc), withDefaults(&openapi.Options{OutputSchemas: true}))
			if err != nil || len(api.Tools) != tools {
				t.Fatal(name, api, err)
			}
		})
		if got/tools > 9<<20 {
			t.Errorf("%s: %d MiB for each tool", name, got/tools>>20)
		}
	}
}

func TestMergedFieldsAreCutButTakeAnyDepth(t *testing.T) {
	doc := narrowingSubtypes(30, true, "S", "%s", "")
	c := connect(t, doc, &openapi.Options{Include: []string{"/s29"}, Edit: func(op *openapi.Operation) { op.Tool.Name = "op" }})
	deep := strings.Repeat(`{"f1":`, 20) + "{}" + strings.Repeat("}", 20)
	c.Tool("op", deep).Want("POST /s29 application/json " + deep)
}

func TestSchemaDoesNotDependOnOtherTools(t *testing.T) {
	doc := narrowingSubtypes(30, false, "S", "%s", "")
	for i, tool := range load(t, doc, nil).Tools {
		alone := load(t, doc, &openapi.Options{Include: []string{fmt.Sprint("/s", i)}}).Tools[0]
		got, _ := tool.Info().InputSchema.MarshalJSON()
		if want, _ := alone.Info().InputSchema.MarshalJSON(); string(got) != string(want) {
			t.Errorf("tool %d has a schema of %d bytes, and of %d when it is alone", i, len(got), len(want))
		}
	}
}

func TestNarrowedField(t *testing.T) {
	const recurs = `{"type":"object","properties":{},"description":"A cat. Has the same fields as the enclosing Cat."}`
	for _, tc := range []struct{ first, second, want string }{
		{"Pet", "Cat", `{"type":"object","description":"A cat.","properties":{"friend":` + recurs + `,"lives":{"type":"integer"}}}`},
		{"Cat", "Pet", `{"type":"object","description":"A cat.","properties":{"friend":` + recurs + `,"lives":{"type":"integer"}}}`},
		{"A", "B", `{"type":"object","properties":{"in":{"type":"object","properties":{"a":{},"b":{}}}}}`},
	} {
		field := func(name string) string { return `{"properties":{"v":` + refTo(name) + `}}` }
		doc := jsonDocument(posting("x", `{"allOf":[`+field(tc.first)+`,`+field(tc.second)+`]}`),
			`"Pet":{"description":"A pet.","properties":{"friend":`+refTo("Pet")+`}}`,
			`"Cat":{"description":"A cat.","allOf":[`+refTo("Pet")+`,{"properties":{"friend":`+refTo("Cat")+`,"lives":{"type":"integer"}}}]}`,
			`"A":{"properties":{"in":{"properties":{"a":{}}}}},"B":{"properties":{"in":{"properties":{"b":{}}}}}`)
		got, _ := load(t, doc, nil).Tools[0].Info().InputSchema.MarshalJSON()
		wantJSON(t, got, `{"type":"object","additionalProperties":false,"properties":{"v":`+tc.want+`}}`)
	}
}
