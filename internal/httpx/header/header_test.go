package header_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/httpx/header"
)

func TestSingle(t *testing.T) {
	for lines, want := range map[string]bool{
		"a": true, "a, a": true, "a,a ,\ta": true, "a|a, a": true,
		"a, b": false, "a|b": false, "a,": false, ",a": false, "a, aa": false, "a, A": false, "a|": false,
	} {
		if value, agree := header.Single(strings.Split(lines, "|")); agree != want || agree && value != "a" {
			t.Errorf("%q: got %q, %v", lines, value, agree)
		}
	}
}

// FuzzRepeats checks that a line which passes holds nothing but copies.
func FuzzRepeats(f *testing.F) {
	f.Add("a, b, a, b", "a, b")
	f.Add(", ,", "")
	bare := strings.NewReplacer(",", "", " ", "", "\t", "").Replace
	f.Fuzz(func(t *testing.T, line, value string) {
		if header.Repeats(line, value) && strings.ReplaceAll(bare(line), bare(value), "") != "" {
			t.Errorf("%q passes for %q", line, value)
		}
		if value == strings.TrimSpace(value) && !header.Repeats(value+", "+value, value) {
			t.Errorf("two copies of %q do not pass", value)
		}
	})
}
