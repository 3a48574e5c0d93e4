package jsonrpc_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tenon/tenon/jsonrpc"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// wellFormed maps a message to what Append makes of it, if that differs.
var wellFormed = map[string]string{
	`{"jsonrpc":"2.0","id":1,"method":"a","params":{"n":9007199254740993}}`: "",
	`{"jsonrpc":"2.0","id":0,"method":"a","params":[1.0,1e2]}`:              "",
	`{"jsonrpc":"2.0","id":"1","method":"a"}`:                               "",
	`{"jsonrpc":"2.0","id":"","method":"a"}`:                                "",
	`{"jsonrpc":"2.0","id":"\u0041","method":"a"}`:                          "",
	`{"jsonrpc":"2.0","id":-1.50e+3,"method":"a"}`:                          "",
	`{"jsonrpc":"2.0","id":123456789012345678901234567890,"method":"a"}`:    "",
	`{"jsonrpc":"2.0","id":null,"method":"a"}`:                              "",
	`{"jsonrpc":"2.0","method":"a"}`:                                        "",
	`{"jsonrpc":"2.0","id":1,"result":null}`:                                "",
	`{"jsonrpc":"2.0","error":{"code":-1,"message":"m","data":[1]}}`:        "",

	"{\r\n \"params\": {\"a\": [1,\n2]}, \"method\": \"\\u0061\", \"jsonrpc\": \"2.0\" }\n": `{"jsonrpc":"2.0","method":"a","params":{"a":[1,2]}}`,

	`{"jsonrpc":"2.0","method":"a","params":null,"ID":1}`:                     `{"jsonrpc":"2.0","method":"a"}`,
	`{"jsonrpc":"2.0","method":"a","params":["\ud83d"]}`:                      "{\"jsonrpc\":\"2.0\",\"method\":\"a\",\"params\":[\"\ufffd\"]}",
	`{"jsonrpc":"2.0","id":1,"result":2,"error":null}`:                        `{"jsonrpc":"2.0","id":1,"result":2}`,
	`{"jsonrpc":"2.0","id":1,"result":null,"error":{"code":1,"message":"m"}}`: `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"m"}}`,
}

func TestParseAndAppend(t *testing.T) {
	for in, want := range wellFormed {
		if want == "" {
			want = in
		}
		m, fault := jsonrpc.Parse([]byte(in), jsonrpc.Limits{})
		if fault != nil {
			t.Errorf("%s: %v", in, fault)
		} else if got, err := m.Append([]byte("> ")); string(got) != "> "+want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

const (
	parseError = jsonrpc.CodeParseError
	invalid    = jsonrpc.CodeInvalidRequest
	silent     = "no reply"
)

var malformed = []struct {
	in      string
	code    int
	cause   string
	replyTo string // The id, "" if it is unreadable, or silent.
}{
	{``, parseError, "empty", ""},
	{`hello`, parseError, "at byte", ""},
	{"\xff\xfe{\x00}\x00", parseError, "not UTF-8", ""},
	{`{"jsonrpc":"2.0","id":1,"method":"a"`, parseError, "EOF", ""},
	{`{"jsonrpc":"2.0","id":1,"method":"a"}{}`, parseError, "after the JSON value", ""},
	{`5`, invalid, "object", ""},
	{`null`, invalid, "object", ""},
	{`{}`, invalid, `"jsonrpc"`, ""},
	{`{"jsonrpc":"1.0","id":7,"method":"a"}`, invalid, `"jsonrpc"`, "7"},
	{`{"jsonrpc":"2.0","id":7,"Method":"a"}`, invalid, `"method"`, "7"},
	{`{"jsonrpc":"2.0","method":1,"params":"bar"}`, invalid, `"method"`, ""},
	{`{"jsonrpc":"2.0","id":{},"method":"a"}`, invalid, `"id"`, ""},
	{`{"jsonrpc":"2.0","id":true,"method":"a"}`, invalid, `"id"`, ""},
	{"{\"jsonrpc\":\"2.0\",\"id\":\"\xff\",\"method\":\"a\"}", invalid, `"id"`, ""},
	{`{"jsonrpc":"2.0","id":"x","method":"a","params":1}`, invalid, `"params"`, `"x"`},
	{`{"jsonrpc":"2.0","id":1,"id":2,"method":"a"}`, invalid, "duplicate", ""},
	{`{"jsonrpc":"2.0","method":"a","\u006dethod":"b","id":7}`, invalid, "duplicate", "7"},
	{`{"jsonrpc":"2.0","method":"a","params":{"p":[{"k":1,"k":2}]},"id":7}`, invalid, "/params/p/0/k", "7"},
	{`{"jsonrpc":"2.0","method":"a","params":` + nested(128) + `,"id":7}`, invalid, "128 levels", "7"},

	// The id is out of reach, so neither may pass for a notification.
	{`{"jsonrpc":"2.0","method":"a","params":` + nested(10_001) + `,"id":7}`, invalid, "128 levels", ""},
	{`{"jsonrpc":"2.0","method":"a","params":{"k":1,"k":2} "id":7}`, invalid, "duplicate", ""},

	{`{"method":"a"}`, invalid, `"jsonrpc"`, silent},
	{`{"jsonrpc":"2.0","method":"a","params":{"k":1,"k":2}}`, invalid, "duplicate", silent},
	{`{"jsonrpc":"2.0","id":1,"result":1,"error":{"code":1,"message":""}}`, invalid, "both", silent},
	{`{"jsonrpc":"2.0","id":1,"error":"oops"}`, invalid, `"error"`, silent},
	{`{"jsonrpc":"2.0","id":1,"error":{"code":null,"message":"m"}}`, invalid, `"error"`, silent},
	{`{"jsonrpc":"2.0","id":[],"result":1}`, invalid, `"id"`, silent},
	{`{"jsonrpc":"2.0","id":1,"result":{},`, parseError, "EOF", silent},
}

func TestParseRefuses(t *testing.T) {
	for _, c := range malformed {
		m, fault := jsonrpc.Parse([]byte(c.in), jsonrpc.Limits{})
		if fault == nil || fault.Code != c.code || !strings.Contains(fault.Message, c.cause) {
			t.Errorf("%.80s: got %v, want code %d and %q", c.in, fault, c.code, c.cause)
		}
		replyTo := silent
		if m.WantsReply() {
			replyTo = m.ID.String()
		}
		if replyTo != c.replyTo {
			t.Errorf("%.80s: the reply goes to %q, want %q", c.in, replyTo, c.replyTo)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	for _, c := range []struct {
		limit, depth int
		ok           bool
	}{{0, 128, true}, {0, 129, false}, {3, 3, true}, {3, 4, false}, {-1, 5000, true}, {-1, 10_001, false}} {
		for _, params := range []string{nested(c.depth - 1), `{"a":` + nested(c.depth-2) + `}`} {
			_, fault := jsonrpc.Parse([]byte(`{"jsonrpc":"2.0","method":"a","params":`+params+`}`), jsonrpc.Limits{MaxDepth: c.limit})
			if (fault == nil) != c.ok {
				t.Errorf("depth %d with limit %d: %v", c.depth, c.limit, fault)
			}
		}
	}
}

func TestParamAtAnyCount(t *testing.T) {
	params := map[string]int{}
	for n := range 20 {
		params[fmt.Sprint("k", n)] = n
		data, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "method": "a", "params": params})
		var m jsonrpc.Message
		if err := json.Unmarshal(data, &m); err != nil {
			t.Fatal(err)
		}
		for key, want := range params {
			if got := m.Param(key); string(got) != fmt.Sprint(want) || m.Param(strings.ToUpper(key)) != nil {
				t.Errorf("%s of %d params is %s", key, n+1, got)
			}
		}
		if m.Params = json.RawMessage(`{"k0":"new"}`); string(m.Param("k0")) != `"new"` {
			t.Errorf("after Params changed, k0 is %s", m.Param("k0"))
		}
	}
}

func TestAppendRefusesWhatIsNotJSON(t *testing.T) {
	for _, raw := range []string{`{`, `1,"id":2`, `{"a":1,"a":2}`} {
		for _, m := range []jsonrpc.Message{
			{Method: "a", Params: []byte(raw)}, {Result: []byte(raw)}, {Error: &jsonrpc.Error{Data: []byte(raw)}},
		} {
			if got, err := m.Append(nil); err == nil {
				t.Errorf("wrote %s", got)
			}
		}
	}
}

func TestIDs(t *testing.T) {
	var ids []jsonrpc.ID
	if err := json.Unmarshal([]byte(`[1, "1", 1.0, null]`), &ids); err != nil {
		t.Fatal(err)
	}
	if ids[0] != jsonrpc.IntID(1) || ids[1] != jsonrpc.StringID("1") || ids[2] == ids[0] || ids[3] != jsonrpc.NullID() || ids[3].IsZero() {
		t.Errorf("got %v", ids)
	}
	if got, err := json.Marshal(append(ids, jsonrpc.ID{})); string(got) != `[1,"1",1.0,null,null]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestSplitBatch(t *testing.T) {
	of := func(n int) string { return "[" + strings.Repeat("1,", n-1) + "1]" }
	for _, c := range []struct {
		in                    string
		limit, elements, code int
	}{
		{`{"a":[1]}`, 0, 0, 0},
		{" \n[1, {\"a\":1,\"a\":2}, []] ", 0, 3, 0},
		{of(100), 0, 100, 0},
		{of(101), 0, 0, invalid},
		{of(3), 2, 0, invalid},
		{of(500), -1, 500, 0},
		{`[]`, 0, 0, invalid},
		{`[1,`, 0, 0, parseError},
		{`[1,]`, 0, 0, parseError},
		{`[1] 2`, 0, 0, parseError},
	} {
		elements, fault := jsonrpc.SplitBatch([]byte(c.in), jsonrpc.Limits{MaxBatch: c.limit})
		var code int
		if fault != nil {
			code = fault.Code
		}
		if len(elements) != c.elements || code != c.code {
			t.Errorf("%.40s: got %d elements and %v", c.in, len(elements), fault)
		}
	}
}

// FuzzEnvelope holds Parse and SplitBatch to encoding/json's reading of the input.
func FuzzEnvelope(f *testing.F) {
	for in := range wellFormed {
		f.Add([]byte(in))
		f.Add([]byte("[" + in + ",1]"))
	}
	for _, c := range malformed {
		if len(c.in) < 1000 {
			f.Add([]byte(c.in))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		original := bytes.Clone(data)
		checkBatch(t, data)
		m, fault := jsonrpc.Parse(data, jsonrpc.Limits{})
		switch {
		case !bytes.Equal(data, original):
			t.Fatal("the input was changed")
		case m.IsResponse() && m.WantsReply():
			t.Fatal("a response wants a reply")
		case !json.Valid(data) && (fault == nil || !m.IsResponse() && !m.WantsReply()):
			t.Fatalf("broken JSON goes unanswered: %v", fault)
		case fault == nil:
			checkAccepted(t, data, m)
		case fault.Code == parseError && json.Valid(data):
			t.Fatalf("valid JSON: %v", fault)
		default:
			reply, err := (&jsonrpc.Message{ID: m.ID, Error: fault}).Append(nil)
			if err != nil || !json.Valid(reply) || len(fault.Message) > 4096 {
				t.Fatalf("the refusal is %s, %v", reply, err)
			}
		}
	})
}

func checkAccepted(t *testing.T, data []byte, m *jsonrpc.Message) {
	var members, params map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil || string(members["id"]) != m.ID.String() {
		t.Fatalf("the id is %v, want %s (%v)", m.ID, members["id"], err)
	}
	_ = json.Unmarshal(m.Params, &params) // An array has no names.
	for name, want := range params {
		if got := m.Param(name); !bytes.Equal(got, want) {
			t.Fatalf("param %q is %s, want %s", name, got, want)
		}
	}
	line, err := m.Append(nil)
	if err != nil || bytes.ContainsAny(line, "\r\n") {
		t.Fatalf("wrote %q, %v", line, err)
	}
	again, fault := jsonrpc.Parse(line, jsonrpc.Limits{})
	if fault != nil || again.ID != m.ID || again.Method != m.Method || again.IsResponse() != m.IsResponse() {
		t.Fatalf("%s reads back as %+v, %v", line, again, fault)
	}
}

func checkBatch(t *testing.T, data []byte) {
	var want []json.RawMessage
	if json.Unmarshal(data, &want) != nil {
		want = nil
	}
	got, _ := jsonrpc.SplitBatch(data, jsonrpc.Limits{MaxBatch: -1})
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Fatalf("the batch is %q, want %q", got, want)
	}
}
