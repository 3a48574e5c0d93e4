package schema_test

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/schema"
)

type sparse struct {
	A *int
	B any
	C **int
}

type locked struct {
	sync.Mutex
	List []int `json:",string"` //nolint:staticcheck // The option has no effect, as in encoding/json.
}

func TestMarshal(t *testing.T) {
	type familiar struct {
		Zero   int  `json:",omitempty"`
		Quoted bool `json:",string"`
		Wait   time.Duration
		Hash   [2]byte
		Number json.Number
	}
	for _, tt := range []struct {
		value any
		want  string
	}{
		{nil, `null`},
		{(*sparse)(nil), `null`},
		{[]int(nil), `[]`},
		{map[string]int(nil), `{}`},
		{map[string]int{"b": 1, "a": 2}, `{"a":2,"b":1}`},
		{"<a>\xff", "\"<a>\uFFFD\""},
		{json.RawMessage("[ \"\\ud83d\",\n9007199254740993]"), "[\"\uFFFD\",9007199254740993]"},
		{familiar{Wait: time.Second, Number: "1e2"}, `{"Quoted":"false","Wait":1000000000,"Hash":[0,0],"Number":1e2}`},
		{[]any{json.Number("12345678901234567890123")}, `[12345678901234567890123]`},
		{sparse{}, `{"B":null}`},
		{&sparse{A: new(0), B: []*sparse{nil, {}}, C: new(*int)}, `{"A":0,"B":[null,{"B":null}]}`},
		{map[string]any{"k": sparse{}, "n": nil}, `{"k":{"B":null},"n":null}`},
		{map[int]sparse{1: {}}, `{"1":{"B":null}}`},
		{struct{ Raw *json.RawMessage }{new(json.RawMessage("null"))}, `{"Raw":null}`},
		{&locked{List: []int{1}}, `{"List":[1]}`},
	} {
		if got, err := schema.Marshal(tt.value); string(got) != tt.want || err != nil {
			t.Errorf("%#v: got %s, %v; want %s", tt.value, got, err, tt.want)
		}
	}
}

func TestUnmarshal(t *testing.T) {
	for in, want := range map[string]any{
		`[1,0.5,9007199254740993,-9007199254740993,18446744073709551616,1e30]`: &[]any{
			1.0, 0.5, int64(9007199254740993), int64(-9007199254740993), json.Number("18446744073709551616"), 1e30},
		`{"a":{"b":[9007199254740993]}}`: &map[string]any{"a": map[string]any{"b": []any{int64(9007199254740993)}}},
		`9007199254740993`:               new(any(int64(9007199254740993))),
		`[1.50]`:                         &[]json.Number{"1.50"},
		`"\ud83d"`:                       new("\uFFFD"),
		`{"x":1,"X":2,"Y":3}`:            &point{X: 1},
		`{"List":[1]}`:                   &locked{List: []int{1}},
	} {
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		if err := schema.Unmarshal([]byte(in), got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", in, got, err)
		}
	}
	wantError(t, schema.Unmarshal([]byte(`{"x":1,"x":2}`), new(point)), "duplicate")
	wantError(t, schema.Unmarshal([]byte(`{"V":["nowhere"]}`), new(struct{ V []netip.Addr })), "V[0]: not a valid netip.Addr", "nowhere")
}
