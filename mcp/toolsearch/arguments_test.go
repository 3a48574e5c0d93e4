package toolsearch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

func withSchema(schema string) []*protocol.Tool {
	return []*protocol.Tool{{Name: "other"}, {Name: "t", InputSchema: []byte(schema)}}
}

func TestWordsOfASchemaFindItsTool(t *testing.T) {
	for _, schema := range []string{
		`{"description":"Zebras."}`,
		`{"properties":{"a":{"description":"The\nz\u0065bra's name."}}}`,
		`{"properties":{"a":{"title":"Zebra"}}}`,
		`{"properties":{"a":{"enum":[1,null,{"b":[]},"PLAINS_ZEBRA"]}}}`,
		`{"properties":{"a":{"oneOf":[{"const":"zebra"}]}}}`,
		`{"properties":{"a":{"default":"zebra"}}}`,
		`{"properties":{"a":{"examples":["zebra"]}}}`,
		`{"properties":{"a":true,"description":{"properties":{"zebraId":{}}}}}`,
		`{"properties":{"a":{"items":{"properties":{"zebra":{}}}}}}`,
		`{"properties":{"a":{"prefixItems":[{},{"description":"zebra"}]}}}`,
		`{"properties":{"a":{"additionalProperties":{"properties":{"zebra":{}}}}}}`,
		`{"properties":{"a":{"patternProperties":{".":{"enum":["zebra"]}}}}}`,
		`{"properties":{"a":{"anyOf":[{"type":"null"},{"properties":{"zebra":{}}}]}}}`,
		`{"allOf":[{"if":{},"then":{"properties":{"zebra":{}}}}]}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"self":{"$ref":"#/$defs/a"},"zebra":{}}}}}`,
		`{"definitions":{"Zebra":{}}}`,
		`{"properties":[],"items":1,"title":{},"description":"zebra","properties":{"a":`,
	} {
		if got := ranked(t, toolsearch.Lexical(), "zebra", withSchema(schema)); !slices.Equal(got, []string{"t"}) {
			t.Errorf("%s: got %q", schema, got)
		}
	}
	const syntax = `{"type":"object","required":["a"],"properties":{"a":{"type":"string","not":{"const":"zebra"}}}}`
	if got := ranked(t, toolsearch.Lexical(), "type object required properties string zebra", withSchema(syntax)); len(got) != 0 {
		t.Errorf("keywords find %q", got)
	}
}

func TestHugeSchemaHasABoundedCost(t *testing.T) {
	allocated := func(members int) uint64 {
		var values, properties strings.Builder
		for i := range members {
			fmt.Fprintf(&values, `"value%d",`, i)
			fmt.Fprintf(&properties, `"member%d":{"description":"Number %[1]d."},`, i)
		}
		tools := withSchema(`{"properties":{"a":{"enum":[` + values.String() + `""]},"b":{"properties":{` + properties.String() + `"":{}}},` +
			`"c":` + strings.Repeat(`{"items":`, 5000) + `{}` + strings.Repeat(`}`, 5000) + `,"zebra":{"description":"Stripes."}}}`)
		return testenv.Allocated(func() {
			rank := toolsearch.Lexical()
			for _, query := range []string{"zebra", "stripes"} {
				if got := ranked(t, rank, query, tools); len(got) != 1 {
					t.Errorf("%s, which follows the large arguments, finds %q", query, got)
				}
			}
		})
	}
	if small, large := allocated(10_000), allocated(100_000); large > 2*small {
		t.Errorf("indexing allocates %d bytes, and %d for a schema ten times the size", small, large)
	}
}
