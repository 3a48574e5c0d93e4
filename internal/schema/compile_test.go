package schema_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/schema"
)

func compile(t testing.TB, raw string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile(json.RawMessage(raw))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// compileFor compiles a schema whose arguments are decoded into T.
func compileFor[T any](t testing.TB, raw string) *schema.Schema {
	t.Helper()
	return schema.Standard.Bind(compile(t, raw), reflect.TypeFor[T]())
}

func TestPublishedAsWritten(t *testing.T) {
	s := compile(t, "{\"x-b\": 1.50,\r\n \"type\": \"object\", \"properties\": {\"z\": true, \"a\": {\"title\": \"<a>\"}}}")
	if want := `{"x-b":1.50,"type":"object","properties":{"z":true,"a":{"title":"<a>"}}}`; string(s.JSON()) != want {
		t.Errorf("got %s", s.JSON())
	}
	if again, err := schema.Compile(s); again != s || err != nil {
		t.Errorf("got %p, %v", again, err)
	}
}

func TestHandWritten(t *testing.T) {
	type in struct {
		List []struct {
			Size int `json:"size"`
		} `json:"list"`
	}
	runChecks(t, compileFor[in](t, `{
		"type": "object", "additionalProperties": false, "dependentRequired": {"id": ["list"]},
		"properties": {
			"id": {"type": "integer", "enum": [9007199254740993, 18446744073709551615]},
			"list": {"type": "array", "items": {"$ref": "#/$defs/page"}},
			"maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
			"either": {"type": ["string", "integer"], "default": null},
			"odd": {"type": "array", "items": {"exclusiveMinimum": 0}}
		},
		"$defs": {"page": {"type": "object", "properties": {"size": {"type": "integer", "default": 10}}}}
	}`), []checkCase{
		{in: `{"id":"9007199254740993","list":[{"size":null},{"size":2.0}]}`,
			given: `{"id":9007199254740993,"list":[{},{"size":2}]}`, args: `{"id":9007199254740993,"list":[{"size":10},{"size":2}]}`},
		{in: `{"id":18446744073709551615,"list":[]}`},
		{in: `{"maybe":null,"either":"5"}`},
		{in: `{"maybe":"5","either":null,"x":1}`, options: schema.Options{Drop: []string{"x"}}, given: `{"maybe":5}`},
		{in: `{"id":9007199254740992,"list":[{"size":"x"}],"Id":1}`, fault: `id: expected one of 9007199254740993, 18446744073709551615, got 9007199254740992
list[0].size: expected an integer, got "x"
Id: unknown key; the valid keys are "id", "list", "maybe", "either", "odd"`},
		{in: `{"odd":[0]}`, fault: `odd[0]: expected a number greater than 0, got 0`},
		{in: `{"odd":[1e999999999]}`},
		{in: `{"id":9007199254740993}`, fault: `list: required but missing, since "id" is given`},
	})
}

func TestKeywordsThatInteract(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema",`
	for _, tt := range []struct{ schema, valid, invalid string }{
		{`{"patternProperties":{"^x":{"type":"integer"}},"additionalProperties":false}`, `{"x1":1}`, `{"y":1}`},
		{`{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["a",1]`, `[1]`},
		{`{` + draft7 + `"items":[{"type":"string"}],"additionalItems":false}`, `["a"]`, `["a",1]`},
		{`{` + draft7 + `"definitions":{"s":{"type":"string"}},"items":{"$ref":"#/definitions/s","maxLength":1}}`, `["ab"]`, `[1]`},
		{`{"$defs":{"s":{"type":"string"}},"items":{"$ref":"#/$defs/s","maxLength":1}}`, `["a"]`, `["ab"]`},
		{`{"$defs":{"a/ b":{"type":"string"}},"$ref":"#/$defs/a~1%20b"}`, `""`, `1`},
		{`{"$defs":{"s":{"$anchor":"s","type":"string"}},"$ref":"#s"}`, `""`, `1`},
		{`{"$id":"https://example.com/a","$defs":{"b":{"$id":"b","type":"string"}},"$ref":"b"}`, `""`, `1`},
		{`{` + draft7 + `"$id":"urn:a","definitions":{"s":{"type":"string"}},"items":{"$id":"urn:b","$ref":"#/definitions/s"}}`, `["a"]`, `[1]`},
		{`{"type":"array","items":{"$ref":"#"}}`, `[[[]]]`, `[[1]]`},
		{`{"anyOf":[{"type":"string"},{"type":"null"}],"not":{"type":"null"}}`, `""`, `null`},
		{`{"enum":[{"a":1},2]}`, `{"a":1.0}`, `{}`},
		{`{"required":["a"]}`, `{"a":null}`, `{}`},
		{`{"properties":{"a":false}}`, `{}`, `{"a":1}`},
	} {
		s := compile(t, tt.schema)
		if err := s.Validate([]byte(tt.valid)); err != nil {
			t.Errorf("%s refuses %s: %v", tt.schema, tt.valid, err)
		}
		if s.Validate([]byte(tt.invalid)) == nil {
			t.Errorf("%s allows %s", tt.schema, tt.invalid)
		}
	}
}

func TestRecursiveAlternativesAreBounded(t *testing.T) {
	const branch = `"type":"object","properties":{"a":{"$ref":"#"},"b":{"type":"array","items":{"$ref":"#"}}}`
	s := compile(t, `{"anyOf":[{"type":"integer"},{`+branch+`,"required":["x"]},{`+branch+`}]}`)
	nested := func(depth int, leaf string) []byte {
		return []byte(strings.Repeat(`{"a":`, depth) + leaf + strings.Repeat("}", depth))
	}
	for _, value := range [][]byte{nested(120, `1`), nested(0, `{"b":[`+strings.Repeat(`{"a":12345},`, 3000)+`1]}`)} {
		if err := s.Validate(value); err != nil {
			t.Error(err)
		}
	}
	wantError(t, s.Validate(nested(3, `"x"`)), "anyOf")
	wantError(t, s.Validate(nested(60, `"x"`)), `a.a: expected an object or an integer, got "x"`)
	wantError(t, s.Validate(nested(8, `"`+strings.Repeat("x", 100_000)+`"`)), "a.a.a.a.a.a.a.a: expected")
}

func TestBadSchemas(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	for raw, want := range map[string]string{
		`{"$ref":"` + server.URL + `/s.json"}`:                  "nothing is fetched",
		`{"$ref":"#/$defs/missing"}`:                            "not within the schema",
		`{"$schema":"http://json-schema.org/draft-04/schema#"}`: "unsupported $schema",
		`{"$ref":"#"}`: "leads back to itself",
		`{"$defs":{"a":{"anyOf":[{"$ref":"#/$defs/a"}]}}}`: "leads back to itself",
		`{"properties":{"a":{"type":"int"}}}`:              `/properties/a/type: "int" is not`,
		`{"properties":{"a":null}}`:                        "invalid schema",
		`{"items":{"pattern":"(?=a"}}`:                     "/items/pattern: error parsing regexp",
		`{"multipleOf":0}`:                                 "not greater than 0",
		`{"type":"object","type":"array"}`:                 "duplicate",
		`{"type":`:                                         "invalid schema",
		`[]`:                                               "expected an object",
	} {
		_, err := schema.Compile(json.RawMessage(raw))
		wantError(t, err, want)
	}
	for _, m := range []json.Marshaler{nil, (*jsonschema.Schema)(nil), (*schema.Schema)(nil)} {
		_, err := schema.Compile(m)
		wantError(t, err, "nil")
	}
}

func TestInferredForms(t *testing.T) {
	type form struct {
		Mail string    `format:"email" header:"Mail"`
		When time.Time `json:",omitzero"`
		Tags []string  `enum:"a,b" default:"a"`
	}
	want := `{"type":"object","properties":{"Mail":{"type":"string","format":"email"},"When":{"type":"string","format":"date-time"},` +
		`"Tags":{"type":"array","default":["a"],"items":{"type":"string","enum":["a","b"]}}},"required":["Mail"]}`
	if got := infer[form](t, schema.Form).JSON(); string(got) != want {
		t.Errorf("got %s", got)
	}
	for _, tt := range []struct {
		value     any
		tag, want string
	}{
		{struct{}{}, ``, "a form holds only"},
		{[]string{}, ``, "strings from an enum"},
		{"", `pattern:"a"`, `cannot express "pattern"`},
		{"", `format:"uuid"`, `no format "uuid"`},
		{0, `enum:"1,2"`, `cannot express "enum" for type integer`},
	} {
		_, err := schema.Infer(holder(tt.value, tt.tag), schema.Form)
		wantError(t, err, "field V", tt.want)
	}
	_, err := schema.Infer(reflect.TypeFor[map[string]any](), schema.Form)
	wantError(t, err, "struct")
}

func TestHandWrittenForms(t *testing.T) {
	const choices = `[{"const":"a","title":"A"},{"const":"b","title":"B"}]`
	for field, want := range map[string]string{
		`{"type":"string","oneOf":` + choices + `,"default":"a"}`:               "",
		`{"type":"string","enum":["a"],"enumNames":["A"]}`:                      "",
		`{"type":"array","items":{"anyOf":` + choices + `},"default":["a"]}`:    "",
		`{"type":"array","minItems":1,"items":{"type":"string","enum":["a"]}}`:  "",
		`{"type":"number","minimum":0,"default":9.5,"description":"how much"}`:  "",
		`{"type":"string","oneOf":[{"const":"a"}]}`:                             `"title"`,
		`{"type":"string","enum":["a"],"enumNames":[]}`:                         "enumNames",
		`{"type":"string","enum":[1]}`:                                          "must list strings",
		`{"type":"boolean","default":"yes"}`:                                    "default",
		`{"type":["string","null"]}`:                                            "a form holds only",
		`{"type":"array","items":{"type":"string","enum":["a"]},"default":[1]}`: "default",
	} {
		_, err := schema.CompileForm(json.RawMessage(`{"type":"object","properties":{"f":` + field + `}}`))
		if want != "" {
			wantError(t, err, `property "f"`, want)
		} else if err != nil {
			t.Errorf("%s: %v", field, err)
		}
	}
	runChecks(t, compile(t, `{"type":"object","properties":{"f":{"type":"string","oneOf":`+choices+`}}}`), []checkCase{
		{in: `{"f":"c"}`, fault: `f: expected one of "a", "b", got "c"`},
		{in: `{"x":1,"f":"a"}`, options: schema.Options{Answer: true}, given: `{"f":"a"}`},
	})
}

func TestAlternativesAreMendedToo(t *testing.T) {
	runChecks(t, compileFor[struct{}](t, `{"type":"object","properties":{
		"a": {"anyOf": [{"type": "integer"}, {"type": "boolean"}]},
		"b": {"oneOf": [{"$ref": "#/$defs/cat"}, {"type": "array"}]},
		"c": {"anyOf": [{"type": "integer"}, {"type": "string"}, {"type": "null"}]},
		"d": {"not": {"const": 1}}
	}, "$defs": {"cat": {"type": "object", "required": ["lives"]}}}`), []checkCase{
		{in: `{"a":"5.0","b":"{\"lives\":9}","c":"5"}`, given: `{"a":5,"b":{"lives":9},"c":"5"}`},
		{in: `{"a":null,"b":null,"c":null}`, given: `{"c":null}`},
		{in: `{"a":"x"}`, fault: `a: expected an integer or a boolean, got "x"`},
		{in: `{"d":1}`, fault: `d: the schema rules this value out`},
	})
}

func TestSchemaFromAFileWithABOM(t *testing.T) {
	for _, raw := range []string{"\uFEFF{}\r\n", "\xff\xfe{\x00}\x00"} {
		if got := compile(t, raw).JSON(); string(got) != "{}" {
			t.Errorf("got %q", got)
		}
	}
}
