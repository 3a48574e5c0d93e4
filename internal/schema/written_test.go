package schema_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/dlclark/regexp2/v2"

	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/internal/test/testenv"
)

func TestNullable(t *testing.T) {
	s := compileFor[struct{}](t, `{"type":"object","$defs":{"user":{"type":"object"}},"properties":{
		"n": {"type": "integer", "nullable": true, "default": null},
		"state": {"type": "string", "enum": ["open"], "nullable": true},
		"user": {"allOf": [{"$ref": "#/$defs/user"}], "nullable": true},
		"either": {"oneOf": [{"type": "string"}, {"type": "integer", "nullable": true}]},
		"no": {"type": "integer", "nullable": false}
	}}`)
	const nulls = `{"n":null,"state":null,"user":null,"either":null}`
	runChecks(t, s, []checkCase{
		{in: nulls}, {in: nulls, options: schema.Options{Strict: true}}, {in: `{}`},
		{in: `{"no":null}`, given: `{}`},
		{in: `{"n":true}`, fault: `n: expected an integer, got true`},
	})
	if err := s.Validate([]byte(nulls)); err != nil {
		t.Error(err)
	}
}

func TestAsSent(t *testing.T) {
	runChecks(t, compile(t, `{"type":"object","properties":{
		"private": {"type": "boolean", "default": false}, "n": {"type": "integer"}, "clear": {"type": ["string", "null"]}
	}}`), []checkCase{
		{in: `{ "clear": null }`},
		{in: `{"n":"5"}`, given: `{"n":5}`},
		{in: `{"private":null,"n":""}`, fault: "private: expected a boolean, got null\nn: expected an integer, got \"\""},
	})
}

func TestBlanksAndEmptyLists(t *testing.T) {
	strict := schema.Options{Strict: true}
	inferred := infer[arguments](t, schema.Input)
	for _, s := range []*schema.Schema{inferred, compileFor[arguments](t, string(inferred.JSON()))} {
		runChecks(t, s, []checkCase{
			{in: `{"n":"","mode":"","on":"","name":"","any":""}`, given: `{"name":"","any":""}`},
			{in: `{"at":{"x":1,"y":""}}`, given: `{"at":{"x":1}}`, args: `{"at":{"x":1,"y":7}}`},
			{in: `{"mode":""}`, options: strict, fault: `mode: expected one of "a", "b", got ""`},
			{in: `{"ids":[""]}`, fault: `ids[0]: expected an integer, got ""`},
			{in: `[ ]`, given: `{}`},
			{in: `{"map":[],"any":[],"ids":[]}`, given: `{"map":{},"any":[],"ids":[]}`},
			{in: `{"map":"[]"}`, given: `{"map":{}}`},
			{in: `{"at":[]}`, fault: `at.x: required but missing; expected an integer`},
			{in: `{"map":[1]}`, fault: `map: expected an object, got [1]`},
			{in: `{"map":[]}`, options: strict, fault: `map: expected an object, got []`},
			{in: `{"name":5}`, fault: `name: expected a string, got 5`},
		})
	}
	runChecks(t, compileFor[struct{}](t, `{"properties":{"a":{"anyOf":[{"type":"integer"},{"const":"auto"}]},"b":{"enum":["","x"]}}}`), []checkCase{
		{in: `{"a":"","b":""}`, given: `{"b":""}`},
	})
	runChecks(t, schema.Unchecked([]byte(`{}`)), []checkCase{{in: `[]`, given: `{}`}})
}

func TestClosestAlternative(t *testing.T) {
	runChecks(t, compile(t, `{"type":"object","$defs":{"named":{"properties":{"name":{"type":"string"}}}},"properties":{
		"l": {"items": {"oneOf": [
			{"type": "object", "properties": {"kind": {"const": "box"}, "side": {"type": "number"}}, "required": ["kind", "side"]},
			{"allOf": [{"$ref": "#/$defs/named"},
				{"type": "object", "properties": {"kind": {"enum": ["disc"]}, "radius": {"minimum": 0}}, "required": ["kind", "radius"]}]},
			{"type": "string", "minLength": 2}
		]}},
		"from": {"anyOf": [
			{"properties": {"url": {"type": "string"}}, "required": ["url"]},
			{"properties": {"path": {"type": "string"}, "mode": {}}, "required": ["path", "mode"]}
		]},
		"n": {"oneOf": [{"type": "integer"}, {"minimum": 0}]}
	}}`), []checkCase{
		{in: `{"l":["ab",{"radius":-1,"kind":"disc"}]}`,
			fault: `l[1].radius: expected a number of at least 0, got -1 (no alternative fits; the closest is oneOf[1])`},
		{in: `{"l":[{"side":1,"kind":"disc"}]}`,
			fault: `l[0].radius: required but missing; expected a value (no alternative fits; the closest is oneOf[1])`},
		{in: `{"l":["a"]}`, fault: `l[0]: expected at least 2 characters, got 1 (no alternative fits; the closest is oneOf[2])`},
		{in: `{"l":[{}]}`, fault: `l[0].kind: required but missing; expected one of "box", "disc" (no alternative of oneOf fits)`},
		{in: `{"l":[{"radius":1}]}`,
			fault: `l[0].kind: required but missing; expected one of "disc" (no alternative fits; the closest is oneOf[1])`},
		{in: `{"l":[{"kind":"star"}]}`, fault: `l[0].kind: expected one of "box", "disc", got "star" (no alternative of oneOf fits)`},
		{in: `{"from":{"path":1}}`, fault: "from.path: expected a string, got 1 (no alternative fits; the closest is anyOf[1])\n" +
			"from.mode: required but missing; expected a value (no alternative fits; the closest is anyOf[1])"},
		{in: `{"n":1}`, fault: `n: it fits both oneOf[0] and oneOf[1], and must fit exactly one alternative`},
	})
}

func TestFaultsOfWholeValues(t *testing.T) {
	for _, tt := range []struct{ schema, value, want string }{
		{`{"uniqueItems":true}`, `[{"a":1,"b":2},3,{"b":2.0,"a":1}]`, `[2]: expected unique items, got {"b":2.0,"a":1} as in item 0`},
		{`{"contains":{"const":1}}`, `[2]`, `expected at least 1 item fitting {"const":1}`},
		{`{"maxProperties":1}`, `{"a":1,"b":2,"c":{}}`, `expected at most 1 key, got 3`},
		{`{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `ab: expected at most 1 character, got 2 (for the key itself)`},
		{`{"patternProperties":{"^x-":{}},"additionalProperties":false}`, `{"y":1}`, `y: unknown key; the valid keys are any that matches ^x-`},
		{`{"allOf":[{"properties":{"a":{}}}],"unevaluatedProperties":false}`, `{"a":1,"b":1}`, `b: unknown key; the valid keys are "a"`},
		{`{"prefixItems":[{}],"items":false}`, `[1,2]`, `expected at most 1 item, got 2`},
	} {
		if err := compile(t, tt.schema).Validate([]byte(tt.value)); err == nil || err.Error() != tt.want {
			t.Errorf("%s:\ngot  %v\nwant %s", tt.schema, err, tt.want)
		}
	}
}

func TestSchemaErrorsNameTheirPlace(t *testing.T) {
	for keyword, want := range map[string]string{
		`"exclusiveMinimum":true`:           "/exclusiveMinimum: true is not a number; give the bound itself",
		`"required":true`:                   "/required: true is not an array of property names",
		`"description":5`:                   "/description: 5 is not a string",
		`"enum":"a"`:                        `/enum: "a" is not an array`,
		`"anyOf":{}`:                        "/anyOf: {} is not an array",
		`"oneOf":[]`:                        "/oneOf: it lists no alternatives",
		`"items":"string"`:                  "/items: expected an object or a boolean",
		`"properties":[]`:                   "/properties: [] is not an object",
		`"patternProperties":{"(":{}}`:      "/patternProperties/(: error parsing regexp",
		`"dependentRequired":{"a":"b"}`:     `/dependentRequired: "a": "b" is not an array`,
		`"$ref":"#/nowhere"`:                `/$ref: "#/nowhere" is not within`,
		`"maxContains":1.5`:                 "/maxContains: 1.5 is not a whole number",
		`"pattern":"(?=a)\\p{NoSuchClass}"`: "/pattern: error parsing regexp",
	} {
		_, err := schema.Compile(json.RawMessage(`{"properties":{"a":{` + keyword + `}}}`))
		wantError(t, err, "/properties/a"+want)
	}
	s := compile(t, `{"maxLength":9007199254740991,"maxItems":1e400,"required":null}`)
	if _, err := s.Editable(); err != nil || s.Validate([]byte(`"a"`)) != nil || s.Validate([]byte(`[1]`)) != nil {
		t.Errorf("very large counts: %v", err)
	}
}

func TestPatterns(t *testing.T) {
	for _, tt := range []struct{ pattern, match, mismatch string }{
		{`^(?!aws:).*$`, "team", "aws:x"},
		{`^.{1,2048}$`, strings.Repeat("😀", 2048), strings.Repeat("a", 2049)},
		{`^(?!aws:)[\p{L}\_\@]+$`, "é_@", "p{L}"},
		{`^(a|b)\1$`, "aa", "ab"},
		{`^\s+$`, "\u00a0\ufeff\u3000\v", "\u0085"},
		{`^[^\s]\S[\S]$`, "a\u0085é", "a\u2003b"},
		{`^[\s-_]+$`, "-_\u00a0", "A"},
		{`^.$`, "😀", "\r"},
		{`^[.]\u00e9\ud83d\ude00$`, ".é😀", "aé😀"},
		{`^[^]*[a]$`, "\na", "b"},
		{`^(?=a)a{$`, "a{", "a"},
		{`^(?=a)a$`, "a", "a\n"},
		// Only RE2 reads these.
		{`(?is)\A[[:alpha:].]\pL.\Q.\E\z`, "Aé\n.", "Aé\nx"},
		{`^\[[^]]*\]$`, "[ab]", "[a]b]"},
	} {
		raw, _ := json.Marshal(map[string]string{"pattern": tt.pattern})
		s := compile(t, string(raw))
		for text, want := range map[string]bool{tt.match: true, tt.mismatch: false} {
			value, _ := json.Marshal(text)
			if err := s.Validate(value); (err == nil) != want {
				t.Errorf("%s on %.40q: got %v", tt.pattern, text, err)
			}
		}
	}
}

func TestSlowPatternRefusesTheValue(t *testing.T) {
	text := `"` + strings.Repeat("a", 64) + `!"`
	wantError(t, compile(t, `{"pattern":"^(a+)+$"}`).Validate([]byte(text)), "expected a string that matches")
	slow := compile(t, `{"items":{"not":{"pattern":"^(?=a)(a|aa|a?a)+$"}}}`)
	wantError(t, slow.Validate([]byte(`[`+strings.Repeat(text+",", 100)+`""]`)), "[0]: it takes too long")
	long := `"` + strings.Repeat("a", 500_000) + `"`
	synctest.Test(t, func(t *testing.T) { // On a real clock, a slow machine would reach the time limit first.
		wantError(t, compile(t, `{"pattern":"^(?:(?!<script).)*$"}`).Validate([]byte(long)), "a string of 500000 bytes is too long")
	})
}

func TestPatternLeavesNoGoroutineUnderSynctest(t *testing.T) {
	s := compile(t, `{"pattern":"^(?!aws:)"}`)
	regexp2.StopTimeoutClock() // A timer that another test has left would hide a new one.
	synctest.Test(t, func(t *testing.T) {
		if err := s.Validate([]byte(`"team"`)); err != nil {
			t.Error(err)
		}
		wantError(t, s.Validate([]byte(`"aws:x"`)), "expected a string that matches")
	})
}

func TestWorkIsBounded(t *testing.T) {
	testenv.Large(t)
	defs := `"d0":{"minimum":0}`
	for i := range 60 {
		defs += fmt.Sprintf(`,"d%d":{"allOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i+1, i)
	}
	if err := compile(t, `{"$ref":"#/$defs/d60","$defs":{`+defs+`}}`).Validate([]byte(`1`)); err != nil {
		t.Error(err)
	}
	// Verdicts cannot be remembered under $dynamicRef.
	const branch = `{"items":{"$dynamicRef":"#node"},"type":"array"}`
	s := compile(t, `{"$dynamicAnchor":"node","anyOf":[`+branch+`,`+branch+`]}`)
	wantError(t, s.Validate([]byte(strings.Repeat("[", 60)+"1"+strings.Repeat("]", 60))), "nested too deeply")
}

func TestLargeValuesAreRefusedInLittleMemory(t *testing.T) {
	testenv.Large(t)
	type row struct {
		N int `json:"n" default:"1"`
	}
	type in struct {
		Few  []row          `json:"few,omitempty" maxItems:"10"`
		Many []row          `json:"many,omitempty"`
		Map  map[string]row `json:"map,omitempty" maxProperties:"10"`
		Any  []any          `json:"any,omitempty"`
		Wide []struct {
			Cells [128]int64 `json:"cells,omitzero"`
		} `json:"wide,omitempty"`
	}
	rows := "[" + strings.Repeat("{},", 16<<20/3) + "{}]"
	var members strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&members, `"%d":{},`, i)
	}
	refuses := func(s *schema.Schema, args, want string, mebibytes uint64) {
		t.Helper()
		data := []byte(args)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := s.Check(data, schema.Options{})
		runtime.ReadMemStats(&after)
		if wantError(t, err, want); (after.TotalAlloc-before.TotalAlloc)>>20 > mebibytes {
			t.Errorf("%s: allocated %d MiB", want, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}
	inferred := infer[in](t, schema.Input)
	for _, s := range []*schema.Schema{inferred, compile(t, string(inferred.JSON()))} {
		refuses(s, `{"few":`+rows+`}`, "few: expected at most 10 items, got more than 1010", 1)
		refuses(s, `{"map":{`+members.String()+`"a":{}}}`, "map: expected at most 10 keys, got more than 1010", 1)
	}
	refuses(inferred, `{"many":`+rows+`}`, "filling in defaults would add more than", 80)
	refuses(inferred, `{"wide":`+rows+`}`, "wide[131071]: the objects would take more than 128 MiB", 1)
	refuses(inferred, `{"any":"`+rows+`"}`, "more than 1048576 values", 40)
	refuses(compile(t, `{"anyOf":[{"maxItems":10},{"type":"string"}]}`), rows[:3<<18+1]+"{}]", "at most 10 items", 1)
	refuses(compileFor[[]struct{ A string }](t, `{"items":{"properties":{"A":{"default":"`+strings.Repeat("x", 1<<20)+`"}}}}`), rows[:301]+"{}]", "16 MiB", 1)
}

func TestValuesInStringsAddUp(t *testing.T) {
	runChecks(t, compile(t, `{"items":{"type":"object"}}`), []checkCase{
		{in: `["{\"a\":[1]}","{}"]`, options: schema.Options{MaxValues: 4}, given: `[{"a":[1]},{}]`},
		{in: `["{\"a\":[1]}","{}"]`, options: schema.Options{MaxValues: 3}, fault: "[1]: the JSON within strings holds more than 3 values"},
	})
}

func TestFormRootHasOnlyItsOwnKeys(t *testing.T) {
	const kept = `"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]`
	s, err := schema.CompileForm(json.RawMessage(`{"title":"T","description":"D",` + kept + `,"additionalProperties":false}`))
	if err != nil || string(s.JSON()) != "{"+kept+"}" {
		t.Errorf("got %v, %v", s, err)
	}
}

// FuzzCompile holds that no schema panics or hangs, and that what Check accepts is valid.
func FuzzCompile(f *testing.F) {
	f.Add(`{"oneOf":[{"items":{"$ref":"#"}},{"const":{"a":1}}],"unevaluatedItems":false}`, `[{"a":1.0}]`)
	f.Add(`{"$dynamicAnchor":"a","patternProperties":{"(?=a)\\s":{"$dynamicRef":"#a"}},"dependencies":{"a":["b"]}}`, `{"a":1}`)
	f.Add(`{"properties":{"a":{"type":"object","nullable":true,"maxProperties":1}},"if":{"required":["a"]},"else":false}`, `{"a":"[]"}`)
	f.Add(`{"allOf":[{"items":{"anyOf":[{"properties":{"a":{"type":"object"}}},{"$ref":"#/x/y"}]}}],"x":{"y":{"type":"array"}}}`, `[{"a":[]},"[1]"]`)
	f.Add(`{"contains":{"multipleOf":0.5},"maxContains":1,"uniqueItems":true,"prefixItems":[{"enum":[1,[2]]}]}`, `[1,2]`)
	f.Fuzz(func(t *testing.T, source, value string) {
		s, err := schema.Compile(json.RawMessage(source))
		if err != nil || schema.Unmarshal([]byte(value), new(json.RawMessage)) != nil {
			return
		}
		if got, err := s.Check([]byte(value), schema.Options{}); err == nil && s.Validate(got.Args) != nil {
			t.Errorf("%s is not valid", got.Args)
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	raw := infer[arguments](b, schema.Input).JSON()
	b.SetBytes(int64(len(raw)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := schema.Compile(raw); err != nil {
			b.Fatal(err)
		}
	}
}

func TestMendingWithinBranches(t *testing.T) {
	type in struct {
		Page int `json:"page"`
		L    []struct {
			Size int `json:"size"`
		} `json:"l"`
	}
	s := compileFor[in](t, `{"type":"object",
		"allOf": [{"properties": {"n": {"type": "integer"}}}, {"properties": {"on": {"type": "boolean"}}}],
		"properties": {
			"id": {}, "page": {"default": 1},
			"l": {"items": {"properties": {"size": {"default": 2}}, "oneOf": [
				{"properties": {"kind": {"const": "box"}, "side": {"type": "integer", "default": 9}, "tags": {"type": "object"}}, "required": ["kind"]},
				{"properties": {"kind": {"const": "text"}, "side": {"type": "string"}}, "required": ["kind"]}
			]}},
			"unclear": {"anyOf": [
				{"properties": {"a": {"type": "integer"}, "b": {"type": "string"}}},
				{"properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}
			]}
		}}`)
	runChecks(t, s, []checkCase{
		{in: `{"n":"","on":"true"}`, given: `{"on":true}`, args: `{"on":true,"page":1}`},
		{in: `{"id":1,"n":"5","call":1}`, options: schema.Options{Drop: []string{"id", "call"}}, given: `{"id":1,"n":5}`, args: `{"id":1,"n":5,"page":1}`},
		{
			in:    `{"page":3,"l":[{"side":"","kind":"box","tags":[]},{"kind":"text","side":""},{"kind":"box","side":null}],"n":null}`,
			given: `{"page":3,"l":[{"kind":"box","tags":{}},{"kind":"text","side":""},{"kind":"box"}]}`,
			args:  `{"page":3,"l":[{"kind":"box","tags":{},"size":2},{"kind":"text","side":"","size":2},{"kind":"box","size":2}]}`,
		},
		{in: `{"n":"5"}`, options: schema.Options{Strict: true}, fault: `n: expected an integer, got "5"`},
		{in: `{"n":"five"}`, fault: `n: expected an integer, got "five"`},
		{in: `{"unclear":{"a":"1","b":"2"}}`, fault: `unclear.a: expected an integer, got "1" (no alternative fits; the closest is anyOf[0])`},
	})
	runChecks(t, schema.Standard.Bind(s, nil), []checkCase{
		{in: `{"n":"5"}`, given: `{"n":5}`},
		{in: `{"n":null}`, fault: `n: expected an integer, got null`},
	})
}

func TestMendingWithinConditions(t *testing.T) {
	runChecks(t, compileFor[struct{}](t, `{
		"if": {"required": ["all"]}, "then": {"properties": {"n": {"type": "integer"}}}, "else": {"properties": {"n": {"type": "boolean"}}},
		"dependentSchemas": {"sort": {"properties": {"order": {"enum": ["up", "down"]}}}}
	}`), []checkCase{
		{in: `{"all":1,"n":"5"}`, given: `{"all":1,"n":5}`},
		{in: `{"n":"true","order":""}`, given: `{"n":true,"order":""}`},
		{in: `{"sort":1,"order":""}`, given: `{"sort":1}`},
		{in: `{"n":"5"}`, fault: `n: expected a boolean, got "5"`},
	})
}

func TestMendingDeepWithinRecursiveAlternatives(t *testing.T) {
	branch := func(op string) string {
		return `{"properties":{"of":{"$ref":"#"},"op":{"const":"` + op + `"},"n":{"type":"integer"}},"required":["op"]}`
	}
	nest := func(n string) string {
		return strings.Repeat(`{"of":`, 40) + `{"op":"c","n":` + n + `}` + strings.Repeat(`,"op":"c"}`, 40)
	}
	s := compile(t, `{"oneOf":[`+branch("a")+`,`+branch("b")+`,`+branch("c")+`]}`)
	runChecks(t, s, []checkCase{{in: nest(`"5"`), given: nest(`5`)}})
	_, err := s.Check([]byte(nest(`"five"`)), schema.Options{})
	wantError(t, err, `n: expected an integer, got "five"`)
}

func TestClosestAlternativeInAUnionOfUnions(t *testing.T) {
	branch := func(kind string) string {
		return `{"properties":{"kind":{"const":"` + kind + `"},"v":{"type":"string"}}}`
	}
	runChecks(t, compile(t, `{"anyOf":[{"anyOf":[`+branch("a")+`,`+branch("b")+`]},{"oneOf":[`+branch("c")+`,`+branch("d")+`]}]}`), []checkCase{
		{in: `{"kind":"d","v":1}`, fault: `v: expected a string, got 1 (no alternative fits; the closest is oneOf[1])`},
		{in: `{"kind":"e"}`, fault: `kind: expected one of "a", "b", "c", "d", got "e" (no alternative of anyOf fits)`},
	})
}

func TestReferenceIntoAnUnknownKeyword(t *testing.T) {
	runChecks(t, compile(t, `{"properties":{"user":{"$ref":"#/components/schemas/User"}},"components":{"schemas":{
		"User": {"properties": {"boss": {"$ref": "#/components/schemas/User"}, "id": {"$ref": "#/components/schemas/ID"}}},
		"ID": {"type": "integer"}
	}}}`), []checkCase{
		{in: `{"user":{"boss":{"id":1}}}`},
		{in: `{"user":{"boss":{"id":true}}}`, fault: `user.boss.id: expected an integer, got true`},
	})
	_, err := schema.Compile(json.RawMessage(`{"properties":{"a":{"$ref":"#/properties"}}}`))
	wantError(t, err, `/properties/a/$ref: "#/properties" is not within`)
}

func TestLinearPatternsAreTimedToo(t *testing.T) {
	testenv.Large(t)
	t.Parallel()
	letters := `"` + strings.Repeat("a", 1<<20) + `é"`
	if err := compile(t, `{"pattern":"^[a-z]+é$"}`).Validate([]byte(letters)); err != nil {
		t.Error(err)
	}
	wantError(t, compile(t, `{"pattern":"^[a-z]+$"}`).Validate([]byte(letters)), "expected a string that matches")
	// A text that is cut short would match, and the whole would take minutes.
	wantError(t, compile(t, `{"pattern":"[a-z]{1,1000}[a-z]{1,1000}$"}`).Validate([]byte(letters)), "it takes too long")
}
