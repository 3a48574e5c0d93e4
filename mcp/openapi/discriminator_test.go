package openapi_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/openapi"
)

// zoo returns a document whose body has this schema. @Name is a reference to a schema,
// and pet is the rest of the schema Pet.
func zoo(schema, pet string, more ...string) string {
	schemas := `components: {schemas: {
  Pet: {required: [kind], properties: {kind: {type: string}, name: {type: string}}, ` + pet + `},
  Cat: {allOf: [@Pet, {required: [lives], properties: {lives: {type: integer}, size: {type: integer}}}]},
  Kitten: {allOf: [@Cat], properties: {weeks: {type: integer}}},
  Dog: {allOf: [@Pet, {properties: {bark: {type: string}, size: {type: string}, id: {readOnly: true}}}]},
  A: {properties: {a: {type: integer}}}, B: {properties: {b: {type: integer}}}, ` + strings.Join(more, ", ") + "}}"
	doc := post("application/json", schema, schemas)
	for _, name := range []string{"Pet", "Cat", "Kitten", "Dog", "Fish", "Bird", "A", "B"} {
		doc = strings.ReplaceAll(doc, "@"+name, "{$ref: '#/components/schemas/"+name+"'}")
	}
	return doc
}

const (
	byName = "discriminator: {propertyName: kind}"
	byMap  = "discriminator: {propertyName: kind, mapping: {cat: '#/components/schemas/Cat', puss: Cat, dog: Dog}}"
)

// published returns a part of the input schema of a document's first tool.
func published(t *testing.T, doc string, opts *openapi.Options, keys ...string) json.RawMessage {
	t.Helper()
	api := load(t, doc, opts)
	if len(api.Skipped) > 0 {
		t.Fatal(api.Skipped)
	}
	text, _ := api.Tools[0].Info().InputSchema.MarshalJSON()
	for _, key := range keys {
		var object map[string]json.RawMessage
		if err := json.Unmarshal(text, &object); err != nil || object[key] == nil {
			t.Fatalf("no %q in %s", key, text)
		}
		text = object[key]
	}
	return text
}

func TestSubtypesAreSent(t *testing.T) {
	sent := func(name, doc, args string) call { return call{name, doc, args, "POST /x application/json " + args} }
	closed := byName + ", additionalProperties: false"
	listing := byMap + ", oneOf: [@Cat, @Dog]"
	either := "{properties: {v: {oneOf: [@A, @B], discriminator: {propertyName: kind, %s}}}}"
	old := swagger(document("/x: {post: {operationId: op, parameters: [{name: b, in: body, schema: {$ref: '#/definitions/Pet'}}]}}", `definitions: {
  Pet: {discriminator: kind, properties: {kind: {type: string}}},
  Cat: {allOf: [{$ref: '#/definitions/Pet'}, {properties: {lives: {type: integer}}}]}}`))
	wantCalls(t, nil, []call{
		sent("by name", zoo("@Pet", byName), `{"kind":"Cat","lives":9}`),
		sent("the base itself", zoo("@Pet", byName), `{"kind":"Pet"}`),
		sent("a subtype's subtype", zoo("@Pet", byName), `{"kind":"Kitten","lives":9,"weeks":2}`),
		sent("by mapping", zoo("@Pet", byMap), `{"kind":"dog","bark":"soft","size":"big"}`),
		sent("a field of two types", zoo("@Pet", byMap), `{"kind":"puss","lives":1,"size":3}`),
		sent("a mapped schema that extends nothing", zoo("@Pet", "discriminator: {propertyName: kind, mapping: {a: A}}"), `{"kind":"a","a":1}`),
		sent("a mapping to nothing", zoo("@Pet", "discriminator: {propertyName: kind, mapping: {a: Gone}}"), `{"kind":"a"}`),
		sent("a subtype as the body", zoo("@Cat", byMap), `{"kind":"Kitten","lives":9,"weeks":2}`),
		sent("a body that only adds a field", zoo("@Fish", byMap, "Fish: {allOf: [@Pet, @A]}"), `{"kind":"dog","a":1}`),
		sent("a described base", zoo("{allOf: [@Pet], description: d}", byName), `{"kind":"Cat","lives":9}`),
		sent("a closed base in a list", zoo("{properties: {v: {items: @Pet}}}", closed), `{"v":[{"kind":"Cat","lives":9},{"kind":"Dog","bark":"x"}]}`),
		sent("a base that lists its subtypes", zoo("@Pet", listing), `{"kind":"cat","lives":9}`),
		sent("a subtype of a listed subtype", zoo("@Pet", listing), `{"kind":"Kitten","lives":9,"weeks":2}`),
		sent("alternatives by name", zoo(fmt.Sprintf(either, ""), ""), `{"v":{"kind":"B","b":1}}`),
		sent("alternatives by mapping", zoo(fmt.Sprintf(either, "mapping: {x: A}"), ""), `{"v":{"kind":"x","a":1}}`),
		sent("the default alternative", zoo(fmt.Sprintf(either, "defaultMapping: B"), ""), `{"v":{"kind":"new","b":1}}`),
		sent("the default subtype", zoo("@Pet", "discriminator: {propertyName: kind, defaultMapping: Dog}"), `{"kind":"wolf","bark":"x"}`),
		sent("no subtype", zoo("@Fish", "", "Fish: {properties: {kind: {}}, "+byName+"}"), `{"kind":"cod"}`),
		sent("no subtype, and a discriminator within allOf", zoo("@Fish", "", "Fish: {allOf: [@A, {properties: {kind: {}}, "+byName+"}]}"), `{"kind":"cod"}`),
		sent("subtypes with a second discriminator", zoo("@Pet", byName,
			"Fish: {allOf: [@Pet], properties: {v: {}}, discriminator: {propertyName: v}}, Salt: {allOf: [@Fish]}",
			"Bird: {allOf: [@Pet], properties: {v: {}}, discriminator: {propertyName: v}}, Hen: {allOf: [@Bird, @B]}"), `{"kind":"Bird","v":"Hen","b":1}`),
		sent("Swagger", old, `{"kind":"Cat","lives":9}`),
		{"an unknown value", zoo("@Pet", byMap), `{"kind":"Cat"}`, "!kind"},
		{"an unknown field", zoo("@Pet", byMap), `{"kind":"cat","wings":2}`, "!wings"},
		{"a read-only field", zoo("@Pet", byMap), `{"kind":"dog","id":2}`, "!id"},
		{"a field of the wrong type", zoo("{properties: {v: {items: @Pet}}}", byName), `{"v":[{"kind":"Cat","lives":"many"}]}`, "!lives"},
		{"a sibling's field", zoo("@Cat", byMap), `{"kind":"cat","lives":1,"bark":"x"}`, "!bark"},
		{"a value that picks an alternative", zoo(fmt.Sprintf(either, ""), ""), `{"v":{"kind":"A","a":"x"}}`, "!v"},
		{"no discriminator", zoo("@Pet", ""), `{"kind":"Cat","lives":9}`, "!lives"},
	})
}

func TestDiscriminatorsArePublished(t *testing.T) {
	twice := []string{"Fish: {allOf: [@Pet], properties: {water: {type: string}}, discriminator: {propertyName: water}}", "Salt: {allOf: [@Fish]}"}
	for _, tc := range []struct{ doc, key, want string }{
		{zoo("@Pet", byName), "kind", `{"type":"string","enum":["Pet","Cat","Kitten","Dog"]}`},
		{zoo("@Pet", byMap), "kind", `{"type":"string","enum":["cat","puss","Kitten","dog"]}`},
		{zoo("@Pet", byMap+", oneOf: [@Cat, @Dog]"), "kind", `{"type":"string","enum":["cat","puss","Kitten","dog"]}`},
		{zoo("@Dog", byMap), "kind", `{"type":"string","enum":["dog"]}`},
		{zoo("@Dog", byName), "kind", `{"type":"string","description":"Such as \"Dog\"."}`},
		{zoo("@Pet", "discriminator: {propertyName: kind, defaultMapping: Dog}"), "kind", `{"type":"string","description":"Such as \"Pet\", \"Cat\" or \"Kitten\"."}`},
		{zoo("@Fish", byName, "Fish: {allOf: [@Pet], x-ms-discriminator-value: cod}"), "kind", `{"type":"string","enum":["cod"]}`},
		{zoo("@Fish", byName, "Fish: {allOf: [@Pet, {properties: {kind: {const: cod}}}]}"), "kind", `{"type":"string","enum":["cod"]}`},
		{zoo("@Pet", byName, twice...), "kind", `{"type":"string","enum":["Pet","Cat","Kitten","Dog","Fish"]}`},
		{zoo("@Pet", byName, twice...), "water", `{"type":"string","enum":["Fish","Salt"],"description":"Only when kind is \"Fish\"."}`},
		{zoo("@Fish", "", "Fish: {properties: {n: {type: integer}}, discriminator: {propertyName: n, mapping: {1: A, 2: B}}}"), "n", `{"type":"integer","enum":[1,2]}`},
		{zoo("@Pet", byName), "lives", `{"type":"integer","description":"Only when kind is \"Cat\" or \"Kitten\". Required for \"Cat\" or \"Kitten\"."}`},
		{
			zoo("{oneOf: [@A, @B], discriminator: {propertyName: kind, mapping: {x: A}}}", ""), "body",
			`{"anyOf":[{"type":"object","properties":{"a":{"type":"integer"},"kind":{"type":"string","enum":["x"]}}},
			{"type":"object","properties":{"b":{"type":"integer"},"kind":{"type":"string","enum":["B"]}}}]}`,
		},
	} {
		doc := strings.Replace(tc.doc, "requestBody: {", "requestBody: {required: true, ", 1)
		wantJSON(t, published(t, doc, nil, "properties", tc.key), tc.want)
	}
}

func TestResponseMayBeOfANewSubtype(t *testing.T) {
	doc := strings.Replace(zoo("@Pet", byMap), "requestBody: {", "responses: {200: {", 1)
	doc = strings.Replace(doc, "\ncomponents", "}\ncomponents", 1)
	connect(t, doc, &openapi.Options{OutputSchemas: true, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kind":"bird"}`)
	})}).Tool("op", nil).Want(`{"kind":"bird"}`)
}

func TestSubtypesThatDoNotFitAreStillTaken(t *testing.T) {
	schemas := []string{
		`"Base":{` + tagged + `"properties":{"name":{"type":"string"}}}`,
		repeat(50, `"S%i":{"allOf":[`+refTo("Base")+`],"properties":{"a%i":{"type":"string"}}}`),
	}
	for schema, args := range map[string]string{
		refTo("Base"): `{"kind":"S7","a7":"x"}`, `{"properties":{"v":` + refTo("Base") + `}}`: `{"v":{"kind":"S7","a7":"x"}}`,
	} {
		doc, opts := jsonDocument(posting("x", schema), schemas...), &openapi.Options{MaxSchemaBytes: 1000}
		if text := string(published(t, doc, opts)); len(text) > 1000 || !strings.Contains(text, `"name"`) || !strings.Contains(text, `"S49"`) {
			t.Errorf("%d bytes: %s", len(text), text)
		}
		c := connect(t, doc, opts)
		c.Tool("post_x", args).Want("POST /x application/json " + args)
		c.Tool("post_x", `{"other":1}`).WantError("other")
	}
}

func TestASubtypesFieldKeepsItsMeaning(t *testing.T) {
	fish := func(rest string) string { return zoo("@Pet", byName, "Fish: {allOf: [@Pet], "+rest+"}") }
	const token = `{"kind":"Fish","access_token":"t"}`
	wantCalls(t, nil, []call{
		{"a required token", fish("required: [access_token], properties: {access_token: {}}"), token, "POST /x application/json " + token},
		{"an optional token", fish("properties: {access_token: {}}"), token, "!access_token"},
	})
	doc := strings.Replace(fish("properties: {v: "+binarySchema+"}"), "application/json", multipartType, 1)
	wantJSON(t, published(t, doc, nil, "properties", "v", "description"), `"Encoded as base64. Only when kind is \"Fish\"."`)
}

func TestABrokenSubtypeLeavesItsBaseServed(t *testing.T) {
	const gone, args = "{$ref: '#/gone'}", `{"kind":"Fish","v":[1]}`
	const mapped, listing = "discriminator: {propertyName: kind, mapping: {Fish: Fish}}", ", oneOf: [@Cat]"
	for name, doc := range map[string]string{
		"a field":                        zoo("@Pet", byName, "Fish: {allOf: [@Pet], properties: {v: "+gone+"}}"),
		"within a field":                 zoo("@Pet", byName, "Fish: {allOf: [@Pet], properties: {v: {items: "+gone+"}}}"),
		"a part":                         zoo("@Pet", byName, "Fish: {allOf: [@Pet, "+gone+"]}"),
		"all of it":                      zoo("@Pet", mapped),
		"all of it, beside alternatives": zoo("@Pet", mapped+listing),
		"a field, beside alternatives":   zoo("@Pet", mapped+listing, "Fish: {properties: {v: "+gone+"}}"),
	} {
		wantCalls(t, nil, []call{{name, doc, args, "POST /x application/json " + args}})
	}
}

func TestAMappingInAnotherFile(t *testing.T) {
	doc := post("application/json", "{$ref: s/Pet.yaml}", "components: {schemas: {Cat: {$ref: s/Cat.yaml}}}")
	mapping := func(target string) *openapi.Options {
		return &openapi.Options{Files: folderOf(map[string]string{
			"s/Pet.yaml": "{properties: {kind: {type: string}}, discriminator: {propertyName: kind, mapping: {cat: '" + target + "'}}}",
			"s/Cat.yaml": "{allOf: [{$ref: Pet.yaml}], properties: {lives: {}}}",
		})}
	}
	for _, target := range []string{"Cat", "Cat.yaml", "s/Cat.yaml", "#/components/schemas/Cat"} {
		wantJSON(t, published(t, doc, mapping(target), "properties", "lives"), `{"description":"Only when kind is \"cat\"."}`)
	}
	wantSkip(t, load(t, doc, mapping("./Gone.yaml")), "s/Gone.yaml", "does not exist")
}
