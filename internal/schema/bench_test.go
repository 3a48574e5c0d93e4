package schema_test

import (
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/tenon/tenon/internal/schema"
)

type sum struct {
	A    int    `json:"a"`
	B    int    `json:"b"`
	Mode string `json:"mode,omitempty" enum:"up,down"`
	Text string `json:"text,omitempty" minLength:"1"`
}

var (
	smallArgs = []byte(`{"a":1,"b":2}`)
	largeArgs = []byte(`{"a":1,"b":2,"mode":"up","text":"` + strings.Repeat(`if x {\n\treturn \"y\"\n}\n`, 40_000) + `"}`)
	results   = &struct{ Sums []sum }{slices.Repeat([]sum{{1, 2, "up", "some text"}}, 20)}
)

func TestAllocations(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	s, into := infer[sum](t, schema.Input), new(sum)
	for name, tt := range map[string]struct {
		limit float64
		run   func() error
	}{
		"Check small": {0, func() error { _, err := s.Check(smallArgs, schema.Options{}); return err }},
		"Check large": {0, func() error { _, err := s.Check(largeArgs, schema.Options{}); return err }},
		"Validate":    {0, func() error { return s.Validate(smallArgs) }},
		"Unmarshal":   {0, func() error { return schema.Unmarshal(smallArgs, into) }},
		"Marshal":     {1, func() error { _, err := schema.Marshal(results); return err }},
	} {
		got := testing.AllocsPerRun(20, func() {
			if err := tt.run(); err != nil {
				t.Fatal(err)
			}
		})
		if got > tt.limit {
			t.Errorf("%s: %v allocations, want at most %v", name, got, tt.limit)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	inferred := infer[sum](b, schema.Input)
	run := func(name string, s *schema.Schema, args []byte) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Check(args, schema.Options{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("small", inferred, smallArgs)
	run("large", inferred, largeArgs)
	run("hand-written", schema.Standard.Bind(compile(b, string(inferred.JSON())), inferred.Origin().Type), smallArgs)
}

func BenchmarkMarshal(b *testing.B) {
	for name, marshal := range map[string]func(any) ([]byte, error){
		"schema": schema.Marshal, "plain": func(v any) ([]byte, error) { return json.Marshal(v) },
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := marshal(results); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
