package mirror_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/tenon/tenon/internal/httpx/mirror"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

var encodedHeaders = map[string]string{
	"us-west1":           "us-west1",
	"a b":                "a b",
	"":                   "",
	"=?BASE64?YQ==?=":    "=?BASE64?YQ==?=",
	"Hello, 世界":          "=?base64?SGVsbG8sIOS4lueVjA==?=",
	" padded ":           "=?base64?IHBhZGRlZCA=?=",
	"line1\nline2":       "=?base64?bGluZTEKbGluZTI=?=",
	"=?base64?literal?=": "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?=",
}

var badHeaders = []string{"é", "a\x7f", "a\r\nb", "=?base64?YQ?=", "=?base64?YR==?=", "=?base64?Y Q==?=", "=?base64?/w==?="}

func TestHeaderEncoding(t *testing.T) {
	for text, want := range encodedHeaders {
		if got := protocol.EncodeHeader(text); got != want {
			t.Errorf("%q is sent as %q, want %q", text, got, want)
		}
	}
	for _, value := range badHeaders {
		if text, err := protocol.DecodeHeader(value); err == nil {
			t.Errorf("%q is read as %q", value, text)
		}
	}
}

// header takes names and values in turn.
func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

// wantMismatch expects a header error that holds cause, or none if that is empty.
func wantMismatch(t *testing.T, h http.Header, err *jsonrpc.Error, cause string) {
	t.Helper()
	if (err == nil) != (cause == "") || err != nil && (err.Code != protocol.CodeHeaderMismatch || !strings.Contains(err.Message, cause)) {
		t.Errorf("%v: got %v, want %q", h, err, cause)
	}
}

func TestCheckHeaders(t *testing.T) {
	const call = "tools/call"
	for _, c := range []struct {
		h        http.Header
		required bool
		cause    string
	}{
		{header("mcp-method", call, "MCP-NAME", "a"), true, ""},
		{header("Mcp-Method", call, "Mcp-Name", "=?base64?YQ==?="), true, ""},
		{nil, false, ""},
		{header("Mcp-Name", "a"), true, "Mcp-Method is missing"},
		{header("Mcp-Method", call), true, "Mcp-Name is missing"},
		{header("Mcp-Method", "Tools/Call"), false, "Mcp-Method"},
		{header("Mcp-Method", call, "Mcp-Method", "ping"), false, "Mcp-Method"},
		{header("Mcp-Name", "A"), false, `"A", but the body has "a"`},
		{header("Mcp-Method", call+", "+call, "Mcp-Name", "a,a", "Mcp-Name", "a"), true, ""},
		{header("Mcp-Name", "=?base64?YQ==?=, =?base64?YQ==?="), false, ""},
		{header("Mcp-Method", call+", ping"), false, "Mcp-Method"},
		{header("Mcp-Name", "a", "Mcp-Name", "b"), false, `"b", but the body has "a"`},
		{header("Mcp-Name", "a, b"), false, `"a, b", but the body has "a"`},
		{header("Mcp-Name", "=?base64?YQ?="), false, "base64"},
	} {
		wantMismatch(t, c.h, mirror.Check(c.h, call, "a", c.required), c.cause)
	}
	wantMismatch(t, nil, mirror.Check(header("Mcp-Method", "tools/list"), "tools/list", "", true), "")
}

func bindings(t testing.TB) mirror.Bindings {
	b, err := mirror.Bind([]byte(`{"type":"object","properties":{
		"s":{"type":"string","x-mcp-header":"S"},
		"n":{"type":["null","integer"],"x-mcp-header":"N"},
		"in":{"properties":{"b":{"type":"boolean","x-mcp-header":"b"}}},
		"x-mcp-header":{"default":{"x-mcp-header":"data, not a keyword"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestBindings(t *testing.T) {
	b, h := bindings(t), http.Header{}
	b.Set(h, []byte(`{"s":"é","n":4.2e1,"in":{"b":false}}`))
	if diff := cmp.Diff(header("Mcp-Param-S", "=?base64?w6k=?=", "Mcp-Param-N", "42", "Mcp-Param-B", "false"), h); diff != "" {
		t.Error(diff)
	}
	for _, c := range []struct {
		args  string
		h     http.Header
		cause string
	}{
		{`{"n":null}`, header("Mcp-Param-Other", "é"), ""},
		{`{"n":42}`, header("Mcp-Param-N", "42.0"), ""},
		{`{"s":""}`, header("Mcp-Param-S", ""), ""},
		{`{"n":42}`, header("Mcp-Param-N", "42.0, 42.0"), ""},
		{`{"s":"a, a"}`, header("Mcp-Param-S", "a, a"), ""},
		{`{"s":"a,b"}`, header("Mcp-Param-S", "a,b, a,b"), ""},
		{`{"s":"a, a"}`, header("Mcp-Param-S", "a"), "the body has"},
		{`{"s":"a, b"}`, header("Mcp-Param-S", "a", "Mcp-Param-S", "b"), "the body has"},
		{`{"s":"42"}`, header("Mcp-Param-S", "42.0"), "the body has"},
		{`{"n":9007199254740993}`, header("Mcp-Param-N", "9007199254740992"), "the body has"},
		{`{"n":1}`, header("Mcp-Param-N", "1e999999999"), "the body has"},
		{`{"in":{"b":true}}`, header("Mcp-Param-B", "True"), "the body has"},
		{`{"in":{"b":true}}`, nil, "Mcp-Param-B is missing"},
		{`{}`, header("Mcp-Param-B", "true"), `"in.b" is not`},
	} {
		wantMismatch(t, c.h, b.Check(c.h, []byte(c.args), true), c.cause)
	}
	wantMismatch(t, nil, b.Check(nil, []byte(`{"n":1}`), false), "")
}

func TestBindHeadersRefuses(t *testing.T) {
	const bound = `{"type":"string","x-mcp-header":"A"}`
	for property, cause := range map[string]string{
		`{"type":"string","x-mcp-header":""}`:               "valid header name",
		`{"type":"string","x-mcp-header":"a\r\nb"}`:         "valid header name",
		`{"type":"string","x-mcp-header":5}`:                "valid header name",
		`{"type":"number","x-mcp-header":"A"}`:              "an integer",
		`{"x-mcp-header":"A"}`:                              "an integer",
		`{"type":["string","integer"],"x-mcp-header":"A"}`:  "an integer",
		`{"items":` + bound + `}`:                           "alone",
		`{"anyOf":[{"properties":{"b":` + bound + `}}]}`:    "alone",
		`{"$defs":{"b":` + bound + `}}`:                     "alone",
		bound + `,"b":{"type":"string","x-mcp-header":"a"}`: "twice",
	} {
		if _, err := mirror.Bind([]byte(`{"properties":{"a":` + property + `}}`)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", property, err, cause)
		}
	}
}

// FuzzHeader checks that any text survives a header, and that a header passes only
// if it stands for the argument.
func FuzzHeader(f *testing.F) {
	for text, value := range encodedHeaders {
		f.Add(text, value)
	}
	for _, value := range badHeaders {
		f.Add("a", value)
	}
	b := bindings(f)
	f.Fuzz(func(t *testing.T, text, value string) {
		decoded, err := protocol.DecodeHeader(value)
		if err == nil && (!utf8.ValidString(decoded) || decoded != value && !strings.HasPrefix(value, "=?base64?")) {
			t.Fatalf("%q is read as %q", value, decoded)
		}
		text = strings.ToValidUTF8(text, "?")
		args, _ := json.Marshal(map[string]string{"s": text})
		fault, stands := b.Check(header("Mcp-Param-S", value), args, true), err == nil && decoded == text
		if (fault == nil) != stands && !strings.Contains(value, ",") { // Package header has the test of joined copies.
			t.Fatalf("%q for %q: %v", value, text, fault)
		}
		var n float64
		if b.Check(header("Mcp-Param-N", value), []byte(`{"n":0}`), true) == nil && json.Unmarshal([]byte(decoded), &n) == nil && n != 0 {
			t.Fatalf("%q passes for 0", value)
		}

		sent := header("Mcp-Method", "prompts/get", "Mcp-Name", protocol.EncodeHeader(text))
		b.Set(sent, args)
		var wire strings.Builder
		_ = sent.Write(&wire)
		if !strings.Contains(wire.String(), "Mcp-Name: "+sent.Get("Mcp-Name")+"\r\n") {
			t.Fatalf("net/http changes %q to %q", sent, &wire)
		}
		wantMismatch(t, sent, mirror.Check(sent, "prompts/get", text, true), "")
		wantMismatch(t, sent, b.Check(sent, args, true), "")
	})
}
