package schema_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/schema"
)

type point struct {
	X int `json:"x"`
	Y int `json:"y" default:"7"`
}

type arguments struct {
	N     int               `json:"n,omitempty"`
	Small int8              `json:"small,omitempty"`
	Count uint              `json:"count,omitempty"`
	Ratio float32           `json:"ratio,omitempty" minimum:"0.1"`
	On    *bool             `json:"on"`
	IDs   []int             `json:"ids,omitempty" maxItems:"3"`
	Name  string            `json:"name,omitempty" maxLength:"2"`
	Mode  string            `json:"mode,omitempty" enum:"a,b"`
	Code  string            `json:"code,omitempty" pattern:"^[a-z]+$"`
	At    *point            `json:"at"`
	Any   any               `json:"any,omitempty"`
	When  time.Time         `json:"when,omitzero"`
	Map   map[string]*point `json:"map,omitempty"`
	Evens evens             `json:"evens,omitempty"`
	Tree  *tree             `json:"tree"`
}

type checkCase struct {
	in          string
	options     schema.Options
	given, args string // Empty means the same as the one before.
	fault       string
}

func runChecks(t *testing.T, s *schema.Schema, cases []checkCase) {
	t.Helper()
	for _, tt := range cases {
		got, err := s.Check([]byte(tt.in), tt.options)
		if tt.fault != "" || err != nil {
			if err == nil || err.Error() != tt.fault {
				t.Errorf("%s:\ngot  %v\nwant %s", tt.in, err, tt.fault)
			}
			if !json.Valid(got.Given) {
				t.Errorf("%s: Given is %q", tt.in, got.Given)
			}
			continue
		}
		given := cmp.Or(tt.given, tt.in)
		if args := cmp.Or(tt.args, given); string(got.Given) != given || string(got.Args) != args {
			t.Errorf("%s:\ngot  %s and %s\nwant %s and %s", tt.in, got.Given, got.Args, given, args)
		}
	}
}

var argumentCases = []checkCase{
	// Strings read as JSON, once.
	{in: `{"n":"5","on":"true","ids":"[1,2]"}`, given: `{"n":5,"on":true,"ids":[1,2]}`},
	{in: `{"name":"5","any":"5"}`},
	{in: `{"n":" 5.0 "}`, given: `{"n":5}`},
	{in: `{"at":"{\"x\":1e0}"}`, given: `{"at":{"x":1}}`, args: `{"at":{"x":1,"y":7}}`},
	{in: `"{\"n\":1}"`, given: `{"n":1}`},
	{in: `{"n":"five"}`, fault: `n: expected an integer, got "five"`},
	{in: `{"at":{"x":""}}`, fault: `at.x: expected an integer, got ""`},
	{in: `{"n":"\"5\""}`, fault: `n: expected an integer, got "\"5\""`},
	{in: `{"ids":"[\"1\"]"}`, fault: `ids[0]: expected an integer, got "1"`},
	{in: `{"at":"{\"x\":1,\"x\":2}"}`, fault: `at: expected an object, got "{\"x\":1,\"x\":2}"`},
	{in: `{"n":"5"}`, options: schema.Options{Strict: true}, fault: `n: expected an integer, got "5"`},

	// Null and defaults.
	{in: ``, given: `{}`},
	{in: `null`, given: `{}`},
	{in: `{"n":null}`, given: `{}`},
	{in: `{"n":"null"}`, given: `{}`},
	{in: `{ "n":null , "on":null , "name":"a","ids":null, "any":null }`, given: `{"name":"a", "any":null }`},
	{in: `{"at":{"y":null,"x":1}}`, given: `{"at":{"x":1}}`, args: `{"at":{"x":1,"y":7}}`},
	{in: `{"at":{"x":0,"y":0}}`},
	{in: `{"map":{"a":null,"b":{"x":1}}}`, args: `{"map":{"a":null,"b":{"x":1,"y":7}}}`},
	{in: `{"at":{"x":null}}`, fault: `at.x: expected an integer, got null`},
	{in: `{"ids":[null]}`, fault: `ids[0]: expected an integer, got null`},

	// Numbers.
	{in: `{"n":9007199254740993,"count":18446744073709551615}`},
	{in: `{"ids":[5.0,1e2,-1200E-2],"count":-0}`, given: `{"ids":[5,100,-12],"count":0}`},
	{in: `{"n":9007199254740993.0,"count":0e999999999}`, given: `{"n":9007199254740993,"count":0}`},
	{in: `{"n":5.5}`, fault: `n: expected an integer, got 5.5`},
	{in: `{"n":1e-999999999}`, fault: `n: expected an integer, got 1e-999999999`},
	{in: `{"n":9223372036854775808}`, fault: `n: expected an integer of at most 9223372036854775807, got 9223372036854775808`},
	{in: `{"small":1e99999999999999999999}`, fault: `small: expected an integer of at most 127, got 1e99999999999999999999`},
	{in: `{"count":-1}`, fault: `count: expected an integer of at least 0, got -1`},
	{in: `{"ratio":0.10}`},
	{in: `{"ratio":0.09}`, fault: `ratio: expected a number of at least 0.1, got 0.09`},
	{in: `{"ratio":1e39}`, fault: `ratio: expected a number of at most 3.4028235e+38, got 1e39`},

	// Strings.
	{in: `{"name":"\ud83d\ude00\ud83d","mode":"\u0061"}`},
	{in: `{"name":"abc"}`, fault: `name: expected at most 2 characters, got 3`},
	{in: `{"code":"A"}`, fault: `code: expected a string that matches ^[a-z]+$, got "A"`},
	{in: `{"when":"today"}`, fault: `when: expected an RFC 3339 date and time such as "2006-01-02T15:04:05Z", got "today"`},

	// Keys.
	{in: `{"at":{"x":1,"X":2}}`, fault: `at.X: unknown key; the valid keys are "x", "y"`},
	{in: `{"at":{"\u0078":1,"a.\n":2}}`, fault: `at["a. "]: unknown key; the valid keys are "x", "y"`},
	{in: `{"toolCallId":"c","n":1}`, options: schema.Options{Drop: []string{"toolCallId", "n"}}, given: `{"n":1}`},
	{in: `{"at":{"x":1,"id":1}}`, options: schema.Options{Drop: []string{"id"}}, fault: `at.id: unknown key; the valid keys are "x", "y"`},
	{in: `{"a":[1],"n":1,"b":{}}`, options: schema.Options{Answer: true}, given: `{"n":1}`},

	// Several faults, other roots, and types with their own schemas.
	{in: `{"mode":"c","ids":[1,true,3,4],"at":{}}`, fault: `mode: expected one of "a", "b", got "c"
ids[1]: expected an integer, got true
ids: expected at most 3 items, got 4
at.x: required but missing; expected an integer`},
	{in: `[1]`, fault: `expected an object, got [1]`},
	{in: `{"n":"1","evens":["2",4.0]}`, given: `{"n":1,"evens":[2,4]}`},
	{in: `{"evens":[3]}`, fault: `evens[0]: expected a multiple of 2, got 3`},
	{in: `{"tree":{"name":"","kids":[null,{"name":1}]}}`, fault: `tree.kids[1].name: expected a string, got 1`},
}

func TestCheck(t *testing.T) { runChecks(t, infer[arguments](t, schema.Input), argumentCases) }

func TestDefaultsNest(t *testing.T) {
	type inner struct {
		Limit int `default:"1e1"`
	}
	type outer struct {
		Page inner `default:"{}"`
		On   bool  `default:"true"`
	}
	runChecks(t, infer[outer](t, schema.Input), []checkCase{
		{in: `{}`, args: `{"Page":{"Limit":10},"On":true}`},
		{in: `{"On":null}`, given: `{}`, args: `{"Page":{"Limit":10},"On":true}`},
		{in: `{"On":false,"Page":{"Limit":0}}`},
	})
}

func TestGivenIsMendedDespiteFaults(t *testing.T) {
	got, err := infer[arguments](t, schema.Input).Check([]byte(`{"n":"5","on":3}`), schema.Options{})
	if err == nil || string(got.Given) != `{"n":5,"on":3}` || got.Args != nil {
		t.Errorf("got %q and %q, %v", got.Given, got.Args, err)
	}
}

func TestValidateMendsNothing(t *testing.T) {
	s := infer[point](t, schema.Output)
	for value, valid := range map[string]bool{
		`{"x":1.0,"extra":1}`: true, `{"x":"1"}`: false, `{"x":1,"y":null}`: false,
		`null`: false, ``: false, `{"x":1`: false, `{"x":1} 2`: false,
	} {
		if err := s.Validate([]byte(value)); (err == nil) != valid {
			t.Errorf("%s: got %v", value, err)
		}
	}
}

func TestLargeInputGivesShortErrors(t *testing.T) {
	var wide strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&wide, `"k%d":1,`, i)
	}
	long, deep := strings.Repeat("é", 1<<18), strings.Repeat("[", 5000)+strings.Repeat("]", 5000)
	inferred := infer[arguments](t, schema.Input)
	for _, s := range []*schema.Schema{inferred, compileFor[arguments](t, string(inferred.JSON()))} {
		for _, tt := range []struct{ in, want string }{
			{`{` + wide.String() + `"n":1}`, "more faults are not shown"},
			{`{"` + long + `":1}`, "unknown key"},
			{`{"n":"` + long + `"}`, "expected an integer"},
			{`{"small":` + strings.Repeat("9", 1<<20) + `}`, "at most 127"},
			{`{"any":` + deep + `}`, "nested more than 128"},
			{`{"ids":"` + deep + `"}`, "nested more than 128"},
			{`{"tree":` + strings.Repeat(`{"name":"","next":`, 2000) + `null` + strings.Repeat(`}`, 2001), "nested more than 128"},
		} {
			_, err := s.Check([]byte(tt.in), schema.Options{})
			if wantError(t, err, tt.want); err != nil && len(err.Error()) > 4000 {
				t.Errorf("%s: the error has %d bytes", tt.want, len(err.Error()))
			}
		}
	}
}

func TestUnchecked(t *testing.T) {
	s := schema.Unchecked([]byte("{\"type\": \"object\",\n\"$ref\": \"other.json\"}"))
	if string(s.JSON()) != `{"type":"object","$ref":"other.json"}` || !s.IsObject() || s.Validate([]byte(`1`)) != nil {
		t.Errorf("got %s", s.JSON())
	}
	runChecks(t, s, []checkCase{
		{in: `{"a":null,"b":5.0}`, options: schema.Options{Drop: []string{"a"}}},
		{in: `null`, given: `{}`},
		{in: `1`, fault: "expected an object, got 1"},
	})
}

// FuzzCheck holds that what Check accepts is valid as it stands, and is final.
func FuzzCheck(f *testing.F) {
	for _, tt := range argumentCases {
		f.Add([]byte(tt.in), tt.options.Strict, tt.options.Answer)
	}
	inferred := infer[arguments](f, schema.Input)
	written := compileFor[arguments](f, string(inferred.JSON()))
	f.Fuzz(func(t *testing.T, in []byte, strict, ignore bool) {
		for _, s := range []*schema.Schema{inferred, written} {
			got, err := s.Check(in, schema.Options{Strict: strict, Answer: ignore})
			if schema.Unmarshal(in, new(json.RawMessage)) != nil {
				continue
			}
			if !json.Valid(got.Given) {
				t.Fatalf("Given is %q", got.Given)
			}
			if err != nil {
				continue
			}
			if err := s.Validate(got.Args); err != nil {
				t.Fatalf("%s: %v", got.Args, err)
			}
			if again, err := s.Check(got.Given, schema.Options{}); err != nil || string(again.Args) != string(got.Args) {
				t.Fatalf("%s became %s: %v", got.Args, again.Args, err)
			}
			if err := schema.Unmarshal(got.Args, new(arguments)); err != nil && s == inferred && !strings.Contains(err.Error(), "evens") {
				t.Fatalf("%s: %v", got.Args, err)
			}
		}
	})
}

func TestDepthFollowsTheOption(t *testing.T) {
	s := infer[arguments](t, schema.Input)
	trees := strings.Repeat(`{"name":"","next":`, 999) + `{"name":""}` + strings.Repeat(`}`, 999)
	quoted, _ := json.Marshal(trees)
	for _, in := range []string{`{"tree":` + trees + `}`, `{"tree":` + string(quoted) + `}`, `{"any":` + trees + `}`} {
		for _, depth := range []int{1001, -1} {
			if _, err := s.Check([]byte(in), schema.Options{MaxDepth: depth}); err != nil {
				t.Errorf("MaxDepth %d: %v", depth, err)
			}
		}
		_, err := s.Check([]byte(in), schema.Options{MaxDepth: 1000})
		wantError(t, err, "nested more than 1000")
	}
	if err := infer[tree](t, schema.Output).Validate([]byte(trees)); err != nil {
		t.Errorf("deep output: %v", err)
	}
}

func TestNullForATypeThatDecodesItself(t *testing.T) {
	type in struct {
		Level slog.Level      `json:"level,omitempty"`   // It refuses null.
		Price amount          `json:"price" default:"1"` // It would read null as its zero value.
		Any   any             `json:"any" default:"5"`
		Raw   json.RawMessage `json:"raw,omitempty"` // To it, null is a value.
	}
	runChecks(t, infer[in](t, schema.Input), []checkCase{
		{in: `{"level":null,"price":null,"any":null,"raw":null}`, given: `{"any":null,"raw":null}`, args: `{"any":null,"raw":null,"price":1}`},
	})
}
