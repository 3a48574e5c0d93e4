package wire

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Decode reads JSON with encoding/json, and keeps numbers exact.
func Decode[T any](t *testing.T, text string) *T {
	t.Helper()
	value, decoder := new(T), json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

// WantJSON checks that an encoder succeeded and wrote the same value as want.
func WantJSON(t *testing.T, got []byte, err error, want string) {
	t.Helper()
	if err != nil {
		t.Errorf("%v; want %s", err, want)
	} else if diff := cmp.Diff(Decode[any](t, want), Decode[any](t, string(got))); diff != "" {
		t.Errorf("got %s\n%s", got, diff)
	}
}
