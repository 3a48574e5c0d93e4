package openapi_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/mcp/openapi"
)

// repeat joins n copies of text, with the index for %i and the next index for %j.
func repeat(n int, text string) string {
	list := make([]string, n)
	for i := range list {
		list[i] = strings.ReplaceAll(strings.ReplaceAll(text, "%i", fmt.Sprint(i)), "%j", fmt.Sprint(i+1))
	}
	return strings.Join(list, ",")
}

func refTo(name string) string { return `{"$ref":"#/components/schemas/` + name + `"}` }

// posting returns a path whose operation takes a schema.
func posting(path, schema string) string {
	return `"/` + path + `":{"post":{"requestBody":{"content":{"application/json":{"schema":` + schema + `}}}}}`
}

func jsonDocument(paths string, schemas ...string) string {
	return `{"openapi":"3.1.0","paths":{` + paths + `},"components":{"schemas":{` + strings.Join(schemas, ",") + `}}}`
}

// repeatingSubtypes returns a document whose subtypes repeat their base's fields, which
// refer to subtypes. beside is added to each of those references, and more to the base.
func repeatingSubtypes(n, fields int, beside, more string) string {
	properties := `"properties":{` + repeat(fields, `"f%i":{`+beside+`"$ref":"#/components/schemas/S%i"}`)
	return jsonDocument(repeat(n, posting("s%i", refTo("S%i"))),
		`"Base":{`+more+properties+`}}`,
		repeat(n, `"S%i":{"allOf":[`+refTo("Base")+`,{`+properties+`,"own%i":{"type":"string"}}}]}`))
}

// repeatingChain is like repeatingSubtypes, but each subtype extends the one before it.
func repeatingChain(n int, field string) string {
	properties := `"properties":{` + repeat(8, `"f%i":`+field) + `}`
	return jsonDocument(repeat(n, posting("s%i", refTo("S%i"))), `"S0":{`+properties+`}`,
		repeat(n, `"S%j":{"allOf":[`+refTo("S%i")+`,{`+properties+`}]}`))
}

const (
	flatSchema = `"S%i":{"type":"object","properties":{"a%i":{"type":"string"},"b":{"type":"integer"}}}`
	tagged     = `"discriminator":{"propertyName":"kind"},`
)

// shapes make documents whose tools grow in proportion to n.
var shapes = map[string]func(n int) string{
	"flat": func(n int) string {
		return jsonDocument(repeat(n, posting("s%i", refTo("S%i"))), repeat(n, flatSchema))
	},
	"flat YAML": func(n int) string {
		return "openapi: 3.1.0\npaths:" + strings.ReplaceAll(
			repeat(n, "\n  /s%i:\n    post:\n      requestBody:\n        content:\n          application/json:\n            schema:\n              $ref: '#/components/schemas/S%i'")+
				"\ncomponents:\n  schemas:"+repeat(n, "\n    S%i:\n      properties:\n        a%i:\n          type: string"), ",", "")
	},
	"one nested object": func(n int) string {
		return jsonDocument(posting("x", `{"properties":{"v":{"properties":{`+repeat(n, `"f%i":`+refTo("S%i"))+`}}}}`), repeat(n, flatSchema))
	},
	"one wide body": func(n int) string {
		return jsonDocument(posting("x", `{"required":[`+repeat(n, `"f%i"`)+`],"properties":{`+repeat(n, `"f%i":`+refTo("S%i"))+`}}`), repeat(n, flatSchema))
	},
	"anchors": func(n int) string {
		return jsonDocument(repeat(n, posting("s%i", `{"$ref":"#s%i"}`)), repeat(n, `"S%i":{"$anchor":"s%i","properties":{"a":{}}}`))
	},
	"chain of fields": func(n int) string {
		return jsonDocument(repeat(n, posting("s%i", refTo("S%i"))), repeat(n, `"S%i":{"properties":{"next":`+refTo("S%j")+`}}`), fmt.Sprintf(`"S%d":`, n)+refTo("S0"))
	},
	"diamonds": func(n int) string {
		return jsonDocument(posting("x", refTo("S0")), fmt.Sprintf(`"S%d":{"properties":{"a":{}}}`, n),
			repeat(n, `"S%i":{"allOf":[`+refTo("L%i")+`,`+refTo("R%i")+`]},"L%i":{"allOf":[`+refTo("S%j")+`]},"R%i":{"allOf":[`+refTo("S%j")+`]}`))
	},
	"subtypes": func(n int) string {
		return jsonDocument(posting("x", `{"items":`+refTo("Base")+`}`)+","+repeat(n, posting("s%i", refTo("S%i"))),
			`"Base":{"discriminator":{"propertyName":"kind","mapping":{`+repeat(n, `"s%i":"S%i"`)+`}}}`,
			repeat(n, `"S%i":{"allOf":[`+refTo("Base")+`],"properties":{"a%i":{},"b":{"description":"%i"}}}`))
	},
	"subtypes that refer to their base": func(n int) string {
		parent := `"parent":` + refTo("Base")
		return jsonDocument(repeat(n, posting("s%i", refTo("S%i"))), `"Base":{`+tagged+`"properties":{"kind":{"type":"string"},`+parent+`}}`,
			repeat(n, `"S%i":{"allOf":[`+refTo("Base")+`,{"properties":{"f%i":{"type":"string"},`+parent+`}}]}`))
	},
	"chain of subtypes": func(n int) string {
		return jsonDocument(posting("x", `{"items":`+refTo("S0")+`}`), `"S0":{`+tagged+`"type":"object"}`,
			repeat(n, `"S%j":{"allOf":[`+refTo("S%i")+`],"properties":{"a%i":{}}}`))
	},
	"many bases": func(n int) string {
		return jsonDocument(repeat(n, posting("s%i", refTo("B%i"))),
			repeat(n, `"B%i":{`+tagged+`"type":"object"},"S%i":{"allOf":[`+refTo("B%i")+`],"properties":{"a":{}}}`))
	},
	"alternatives": func(n int) string {
		return jsonDocument(posting("x", `{`+tagged+`"oneOf":[`+repeat(n, refTo("S%i"))+`]}`), repeat(n, flatSchema))
	},
	"described references": func(n int) string {
		return jsonDocument(posting("x", `{"items":{"properties":{`+repeat(n, `"f%i":{"description":"%i","allOf":[`+refTo("Wide")+`]}`)+`}}}`)+","+
			repeat(n/10, posting("s%i", `{"properties":{"v":{"readOnly":true,"$ref":"#/components/schemas/Wide"}}}`)),
			`"Wide":{"properties":{`+repeat(n, `"a%i":{}`)+`}}`)
	},
	"patterns": func(n int) string {
		return jsonDocument(repeat(n, posting("s%i/{id}", `{"properties":{"a":{"pattern":"^a%i$"}}}`)))
	},
}

var repeating = map[string]string{
	"plain":              repeatingSubtypes(150, 8, "", ""),
	"few fields":         repeatingSubtypes(250, 3, "", ""),
	"many fields":        repeatingSubtypes(40, 40, "", ""),
	"described":          repeatingSubtypes(120, 8, `"description":"d",`, ""),
	"discriminator":      repeatingSubtypes(150, 8, "", tagged),
	"chain":              repeatingChain(130, `{"$ref":"#/components/schemas/S%i"}`),
	"chain of lists":     repeatingChain(100, `{"type":"array","items":{"$ref":"#/components/schemas/S%i"}}`),
	"chain of nullables": repeatingChain(100, `{"anyOf":[{"$ref":"#/components/schemas/S%i"}],"nullable":true}`),
}

func loadAll(tb testing.TB, doc []byte) {
	api, err := openapi.Load(doc, withDefaults(nil))
	if err != nil {
		tb.Fatal(err)
	} else if len(api.Skipped) > 0 {
		tb.Fatal(api.Skipped[0])
	}
}

// allocated returns the bytes that loading a document allocates.
func allocated(t *testing.T, doc string) uint64 {
	return testenv.Allocated(func() { loadAll(t, []byte(doc)) })
}

func TestMemoryGrowsWithTheDocument(t *testing.T) {
	for name, shape := range shapes {
		if small, large := allocated(t, shape(200)), allocated(t, shape(2000)); large > 16*small {
			t.Errorf("%s: %d bytes, and %d for ten times the document", name, small, large)
		}
	}
}

func TestSubtypesThatRepeatFieldsAreReadOnce(t *testing.T) {
	for name, doc := range repeating {
		if got := allocated(t, doc); got > 64<<20 {
			t.Errorf("%s: %d MiB for a document of %d bytes", name, got>>20, len(doc))
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	run := func(name, doc string) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				loadAll(b, []byte(doc))
			}
			b.ReportMetric(float64(len(doc)), "document-bytes")
		})
	}
	for _, name := range slices.Sorted(maps.Keys(repeating)) {
		run("repeating/"+name, repeating[name])
	}
	run("narrowing/subtypes", narrowingSubtypes(130, false, "S", "%s", ""))
	run("narrowing/tree", narrowingSubtypes(130, true, "S", "%s", ""))
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		for _, n := range []int{2000, 20000} {
			run(fmt.Sprint(name, "/", n), shapes[name](n))
		}
	}
}
