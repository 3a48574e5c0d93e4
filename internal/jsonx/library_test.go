package jsonx_test

import (
	"errors"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tenon/tenon/internal/jsonx"
)

// These pin what the package assumes of JSON v2, which does not promise all of it.

func TestValuesOutliveTheirReaderAndLeaveTheInputAlone(t *testing.T) {
	const text = `{"a":"b","c":{"d":[1.50]}}`
	data := []byte(text)
	a, c := jsonx.Member(data, "a"), jsonx.Member(data, "c")
	jsonx.Member([]byte(`{"w":"x","y":"zzzzzzzzzzzzzzzz"}`), "y")
	if string(data) != text || &a[0] != &data[5] || string(a) != `"b"` || string(c) != `{"d":[1.50]}` {
		t.Errorf("read %s and %s from %s", a, c, data)
	}
}

func TestRawJSONBecomesOneLineOfUTF8WithItsNumbers(t *testing.T) {
	const raw, want = "{\"b\": \"\xff\\ud83d\",\r\n\"a\": [9007199254740993, 1.50, 1e400, -0]}", "{\"b\":\"\ufffd\ufffd\",\"a\":[9007199254740993,1.50,1e400,-0]}"
	if got, err := jsonx.AppendRaw(nil, []byte(raw)); string(got) != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := jsonx.Sorted([]byte(`{"b":1.50,"\u0061":9007199254740993}`)); string(got) != `{"a":9007199254740993,"b":1.50}` || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestKeysThatDecodeAlikeAreDuplicates(t *testing.T) {
	for _, text := range []string{`{"a":1,"\u0061":2}`, "{\"\xff\":1,\"\xfe\":2}", `{"\ud83d":1,"\ufffd":2}`} {
		r := jsonx.NewReader([]byte(text), false)
		if _, err := r.Value(); err == nil {
			t.Errorf("%q was read", text)
		}
		r.Close()
	}
}

func TestEmptyBase64IsNotNil(t *testing.T) {
	var blob []byte
	if err := jsonx.Unmarshal([]byte(`""`), &blob); blob == nil || err != nil {
		t.Errorf("got %#v, %v", blob, err)
	}
}

func TestErrUnsupportedLeavesAValueToTheDefault(t *testing.T) {
	skip := json.UnmarshalFromFunc(func(*jsontext.Decoder, *int) error { return errors.ErrUnsupported })
	var n int
	if err := json.Unmarshal([]byte(`7`), &n, json.WithUnmarshalers(skip)); n != 7 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestEmbeddedMapKeepsUnknownKeys(t *testing.T) {
	const text = `{"Known":1,"other":2}`
	var v struct {
		Known   int
		Unknown map[string]int `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
	}
	if err := jsonx.Unmarshal([]byte(text), &v); err != nil || v.Unknown["other"] != 2 {
		t.Errorf("got %v, %v", v, err)
	}
	if got, err := jsonx.Marshal(v); string(got) != text || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}
