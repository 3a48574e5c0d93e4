package jsonx_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/tenon/tenon/internal/jsonx"
)

// countTokens counts as jsonx.Count does, with the standard decoder.
func countTokens(d *json.Decoder) (values, objects int) {
	token, _ := d.Token()
	open, nested := token.(json.Delim)
	if !nested {
		return 1, 0
	}
	if open == '{' && d.More() {
		objects++
	}
	for d.More() {
		if open == '{' {
			_, _ = d.Token()
		}
		v, o := countTokens(d)
		values, objects = values+v, objects+o
	}
	_, _ = d.Token()
	return values + 1, objects
}

func FuzzCount(f *testing.F) {
	for _, seed := range []string{`1`, `[]`, `[ ]`, `[{},{ },{"a":[1,2]}]`, `{"a,":"[\"{,\\","b":"\\\""}`, `"\`, `["`, `[[[`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		values, objects := jsonx.Count(data)
		if !json.Valid(data) {
			return
		}
		d := json.NewDecoder(bytes.NewReader(data))
		d.UseNumber()
		if wantValues, wantObjects := countTokens(d); values != wantValues || objects != wantObjects {
			t.Errorf("%q has %d values and %d objects, want %d and %d", data, values, objects, wantValues, wantObjects)
		}
	})
}
