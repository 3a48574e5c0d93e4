package schema_test

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/tenon/tenon/internal/schema"
)

type (
	scalars struct {
		B   bool
		I   int
		I8  int8 `json:"i8,omitempty"`
		U16 uint16
		U64 uint64 `json:",omitzero"`
		F32 float32
		F64 *float64
		S   string `json:"s p"`
	}
	quoted struct {
		I int64   `json:",string"`
		U *uint8  `json:",string"`
		F float64 `json:",string"`
		B bool    `json:",string"`
		S string  `json:",string"`
	}
	standard struct {
		Time   time.Time
		Later  *time.Time
		Wait   time.Duration
		Bytes  []byte
		Hash   [3]byte
		Raw    json.RawMessage
		Number json.Number
		Any    any
		Addr   netip.Addr
	}
	containers struct {
		Base
		*Extra
		Lists  [][]string
		Holes  []*scalars
		ByID   map[int]*tree
		ByAddr map[netip.Addr][]int
		Twice  **int
		List   *[]bool
	}
	forest map[string]forest
)

func pick[T any](r *rand.Rand, values ...T) T { return values[r.IntN(len(values))] }

// fill sets v to a random value that JSON can carry.
func fill(r *rand.Rand, v reflect.Value, depth int) {
	special := map[reflect.Type]any{
		reflect.TypeFor[time.Time]():       time.Unix(r.Int64N(1<<33), r.Int64N(1e9)).UTC(),
		reflect.TypeFor[netip.Addr]():      netip.AddrFrom4([4]byte{192, 0, 2, byte(r.Uint32())}),
		reflect.TypeFor[json.RawMessage](): json.RawMessage(pick(r, `1`, `{"a":[null]}`)),
		reflect.TypeFor[json.Number]():     pick[json.Number](r, "0", "1.50", "123456789012345678901"),
		reflect.TypeFor[any]():             pick[any](r, "a", 1.5, int64(1<<53+1), map[string]any{"a": nil}, []any{true}),
	}
	if value, ok := special[v.Type()]; ok {
		v.Set(reflect.ValueOf(value))
		return
	}
	fresh := func(t reflect.Type) reflect.Value {
		element := reflect.New(t).Elem()
		fill(r, element, depth+1)
		return element
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for f, field := range v.Fields() {
			if f.Name != "Clash" && f.Name != "Won" { // Embedding hides these.
				fill(r, field, depth)
			}
		}
	case kind == reflect.Array:
		for i := range v.Len() {
			fill(r, v.Index(i), depth)
		}
	case depth > 4 || r.IntN(4) == 0:
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(pick(r, "null", "5", "é😀", "<\"\\\n\u2028>"))
	case v.CanInt():
		v.SetInt(pick(r, math.MinInt64, math.MaxInt64, r.Int64()) >> (64 - v.Type().Bits()))
	case v.CanUint():
		v.SetUint(pick(r, math.MaxUint64, r.Uint64()))
	case v.CanFloat():
		v.SetFloat(pick(r, r.NormFloat64(), -math.MaxFloat32, 1e-30, 3))
	case kind == reflect.Pointer:
		if element := fresh(v.Type().Elem()); element.Kind() != reflect.Pointer || !element.IsNil() {
			v.Set(element.Addr())
		}
	case kind == reflect.Slice:
		for range r.IntN(3) {
			v.Set(reflect.Append(v, fresh(v.Type().Elem())))
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range r.IntN(3) {
			v.SetMapIndex(fresh(v.Type().Key()), fresh(v.Type().Elem()))
		}
	}
}

// reference validates with jsonschema-go alone.
func reference(t *testing.T, s *schema.Schema) func([]byte) error {
	t.Helper()
	var tree jsonschema.Schema
	if err := json.Unmarshal(s.JSON(), &tree); err != nil {
		t.Fatal(err)
	}
	resolved, err := tree.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(data []byte) error {
		var value any
		if err := json.Unmarshal(data, &value); err != nil {
			t.Fatal(err)
		}
		return resolved.Validate(value)
	}
}

func roundTrip[T any](t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	in, out := infer[T](t, schema.Input), infer[T](t, schema.Output)
	fitsIn, fitsOut := reference(t, in), reference(t, out)
	for range 200 {
		var value, back T
		fill(r, reflect.ValueOf(&value).Elem(), 0)
		data, err := schema.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		checked, err := in.Check(data, schema.Options{})
		for i, err := range []error{err, fitsIn(data), fitsOut(data), out.Validate(data), schema.Unmarshal(checked.Args, &back)} {
			if err != nil {
				t.Fatalf("step %d of %s: %v", i, data, err)
			}
		}
		if diff := cmp.Diff(value, back, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Addr{})); diff != "" {
			t.Fatalf("%s: %s", data, diff)
		}
	}
}

func TestValuesFitTheirSchemas(t *testing.T) {
	t.Run("scalars", roundTrip[scalars])
	t.Run("quoted", roundTrip[quoted])
	t.Run("standard", roundTrip[standard])
	t.Run("containers", roundTrip[containers])
	t.Run("tree", roundTrip[tree])
	t.Run("forest", roundTrip[forest])
}

type constrained struct {
	N      int               `json:"n" minimum:"-1" maximum:"100"`
	Small  *int8             `json:"small"`
	Ratio  float64           `json:"ratio,omitempty" minimum:"0.5" maximum:"2.5"`
	Level  uint              `json:"level" enum:"1,2" default:"1"`
	Word   string            `json:"word,omitempty" minLength:"1" maxLength:"3" pattern:"^[^b]"`
	Modes  []string          `json:"modes,omitempty" enum:"a,b" minItems:"1" maxItems:"2"`
	Pair   *[2]bool          `json:"pair"`
	Points map[string]*point `json:"points,omitempty"`
	Colors []*color          `json:"colors,omitempty"`
	Evens  evens             `json:"evens,omitempty"`
	Any    any               `json:"any,omitempty"`
	Next   *constrained      `json:"next"`
}

// mutate changes, removes or adds one value somewhere in a decoded document.
func mutate(r *rand.Rand, value any) any {
	switch v := value.(type) {
	case map[string]any:
		key := pick(r, append(slices.Sorted(maps.Keys(v)), "extra", "N")...)
		if v[key] = mutate(r, v[key]); r.IntN(6) == 0 {
			delete(v, key)
		}
		if r.IntN(12) > 0 {
			return v
		}
	case []any:
		if len(v) > 0 && r.IntN(6) > 0 {
			i := r.IntN(len(v))
			v[i] = mutate(r, v[i])
			return pick(r, v, v, v[1:], append(v, v[0]))
		}
	}
	var junk any
	_ = schema.Unmarshal([]byte(pick(r, `null`, `true`, `[]`, `{}`, `""`, `"a"`, `"b"`, `"red"`, `"1"`, `"😀😀😀"`, `"aaaa"`)), &junk)
	return pick[any](r, junk, pick[json.Number](r, "-2", "-1", "-0", "0.49", "5e-1", "1", "2.0", "2.5", "2.51", "1e2", "101", "127", "128", "-129"))
}

func TestAgreesWithReference(t *testing.T) {
	const seed = `{"n":1,"small":1,"ratio":1,"level":2,"word":"a","modes":["a"],"pair":[true,false],
		"points":{"a":{"x":1},"b":null},"colors":["red",null],"evens":[2],"any":1,"next":{"n":2}}`
	r := rand.New(rand.NewPCG(3, 4))
	for _, use := range []schema.Use{schema.Input, schema.Output} {
		s := infer[constrained](t, use)
		written, fits, verdicts := compile(t, string(s.JSON())), reference(t, s), map[bool]int{}
		for range 3000 {
			var value any
			_ = json.Unmarshal([]byte(seed), &value)
			for range 1 + r.IntN(2) {
				value = mutate(r, value)
			}
			data, _ := json.Marshal(value)
			want := fits(data)
			verdicts[want == nil]++
			for _, s := range []*schema.Schema{s, written} {
				if got := s.Validate(data); (got == nil) != (want == nil) {
					t.Fatalf("%s:\ngot  %v\nwant %v", data, got, want)
				}
				// Strict mode may still drop a null, so it is judged by what it lets through.
				checked, err := s.Check(data, schema.Options{Strict: true})
				if want == nil && err != nil || err == nil && fits(checked.Args) != nil {
					t.Fatalf("%s: got %s, %v; want %v", data, checked.Args, err, want)
				}
			}
		}
		if verdicts[true] < 300 || verdicts[false] < 300 {
			t.Errorf("the inputs are one-sided: %v", verdicts)
		}
	}
}
