package transport_test

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/httpx/sse"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

// fuzzedServer has one of each kind of handler, and fails the test if it logs an error,
// such as a panic that it recovered from.
func fuzzedServer(t *testing.T) *mcp.Server {
	srv := mcp.NewServer("fuzzed", "1", &mcp.Options{Logger: failingLog(t)})
	t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
	type input struct {
		Text string `json:"text,omitzero" header:"Text" enum:"a,ask,task"`
	}
	work := func(ctx context.Context, in input) (_ string, err error) {
		mcp.Progress(ctx, 1, 1, in.Text)
		mcp.ClientLogger(ctx).Info(in.Text)
		switch in.Text {
		case "ask":
			in, err = mcp.Elicit[input](ctx, "q", "?")
		case "task":
			_, err = mcp.Detach(ctx)
		}
		return in.Text, err
	}
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "work", Tasks: mcp.TasksOptional}, work))
	srv.AddPrompts(mcp.NewPrompt(mcp.PromptInfo{Name: "work"}, func(_ context.Context, in input) (string, error) { return in.Text, nil }))
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: "x://{+path}{?q}"}, func(_ context.Context, _ string, vars map[string]string) (string, error) {
		return vars["path"], nil
	}))
	return srv
}

type failingWriter struct{ t *testing.T }

func (w failingWriter) Write(line []byte) (int, error) {
	w.t.Errorf("the server logged: %s", line)
	return len(line), nil
}

func failingLog(t *testing.T) *slog.Logger {
	return slog.New(slog.NewTextHandler(failingWriter{t}, &slog.HandlerOptions{Level: slog.LevelError}))
}

func seedMessages() []string {
	able := strings.Replace(modernMeta, "{}", `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`, 1)
	seeds := []string{initialize, ping, pong, listen, "[" + ping + `,1,{"jsonrpc":"2.0","method":"a"}]`, "\ufeff{", `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`}
	for _, meta := range []string{legacyMeta, able} {
		for _, rest := range []string{
			`"tools/call","params":{"name":"work","arguments":{"text":"task"}`,
			`"tools/call","params":{"name":"work","arguments":{"text":"ask"}`,
			`"tools/call","params":{"name":"work","arguments":{"text":"ask"},"inputResponses":{"q":{"action":"accept","content":{}}},"requestState":""`,
			`"tools/list","params":{"cursor":"a"`,
			`"resources/read","params":{"uri":"x://%ff?q=1"`,
			`"resources/subscribe","params":{"uri":"x://a"`,
			`"prompts/get","params":{"name":"work","arguments":{"text":"a"}`,
			`"completion/complete","params":{"ref":{"type":"ref/prompt","name":"work"},"argument":{"name":"text","value":"a"}`,
			`"logging/setLevel","params":{"level":"debug"`,
			`"tasks/get","params":{"taskId":"a"`,
		} {
			seeds = append(seeds, `{"jsonrpc":"2.0","id":"\u00e9","method":`+rest+","+meta+"}}")
		}
	}
	return seeds
}

// responses fails unless data is a message or batch on one line, and returns the
// responses in it.
func responses(t *testing.T, data []byte) (found []*jsonrpc.Message) {
	if !utf8.Valid(data) || !json.Valid(data) || bytes.ContainsAny(data, "\r\n") {
		t.Fatalf("the server wrote %q", data)
	}
	elements, _ := jsonrpc.SplitBatch(data, jsonrpc.Limits{})
	if elements == nil {
		elements = [][]byte{data}
	}
	for _, element := range elements {
		m, fault := jsonrpc.Parse(element, jsonrpc.Limits{})
		if fault != nil {
			t.Fatalf("the server wrote %s: %v", element, fault)
		}
		if m.IsResponse() {
			found = append(found, m)
		}
	}
	return found
}

// FuzzHTTP checks that any request ends, leaves no goroutine, and gets well-formed
// JSON-RPC, and that one which is served gets exactly one response, with its id.
func FuzzHTTP(f *testing.F) {
	for _, body := range seedMessages() {
		var m jsonrpc.Message
		_ = json.Unmarshal([]byte(body), &m)
		headers := "Accept: */*\nMcp-Method: " + m.Method
		if strings.Contains(body, "2026-07-28") {
			headers += "\nMcp-Protocol-Version: 2026-07-28\nMcp-Name: " + strings.Trim(string(m.Param("name"))+string(m.Param("uri"))+string(m.Param("taskId")), `"`)
		}
		if text := m.Param("arguments"); text != nil {
			headers += "\nMcp-Param-Text: " + strings.Split(string(text), `"`)[3]
		}
		f.Add(uint8(0), headers, "", body, false)
		f.Add(uint8(0), headers, "", body, true)
	}
	for method := range uint8(5) {
		f.Add(method, "Origin: http://example.com\nLast-Event-Id: 1\nAccept: text/*;q=0.5", "sessionId=A", ping, method%2 == 0)
		f.Add(method, "Mcp-Session-Id: AQ\nMcp-Protocol-Version: \xff", "", "", method%2 == 1)
	}
	f.Add(uint8(1), "", "", "", true) // The request's deadline must not pass for an outage of the Store.
	f.Fuzz(func(t *testing.T, method uint8, headers, query, body string, inSession bool) {
		synctest.Test(t, func(t *testing.T) {
			h := transport.NewHTTPHandler(fuzzedServer(t), &transport.HTTPOptions{MaxMessageBytes: 4096, KeepAlive: 10 * time.Minute})
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Hour) // The client leaves a stream.
			defer cancel()
			newRequest := func(method, body string) *http.Request {
				req := httptest.NewRequestWithContext(ctx, method, "/", strings.NewReader(body))
				req.Header.Set("Content-Type", typeJSON)
				return req
			}
			req := newRequest([]string{"POST", "GET", "DELETE", "OPTIONS", "PUT"}[method%5], body)
			req.URL.RawQuery = query
			for line := range strings.SplitSeq(headers, "\n") {
				name, value, _ := strings.Cut(line, ":")
				req.Header.Add(name, strings.TrimSpace(value))
			}
			if inSession {
				res := httptest.NewRecorder()
				h.ServeHTTP(res, newRequest("POST", strings.Replace(initialize, "{}", `{"elicitation":{}}`, 1)))
				req.Header.Set("Mcp-Session-Id", res.Header().Get("Mcp-Session-Id"))
			}
			res := httptest.NewRecorder()
			h.ServeHTTP(res, req)
			checkHTTP(t, req.Method, []byte(strings.TrimPrefix(body, "\ufeff")), res)
		})
	})
}

func checkHTTP(t *testing.T, method string, body []byte, res *httptest.ResponseRecorder) {
	written := res.Body.String()
	var got []*jsonrpc.Message
	if res.Header().Get("Content-Type") == typeEvents {
		events := sse.NewReader(res.Body, 0)
		for e, err := events.Next(); err == nil; e, err = events.Next() {
			if e.Name == "message" {
				got = append(got, responses(t, e.Data)...)
			}
		}
	} else if written != "" {
		got = responses(t, res.Body.Bytes())
	}
	sent, _ := jsonrpc.Parse(body, jsonrpc.Limits{})
	batch, _ := jsonrpc.SplitBatch(body, jsonrpc.Limits{})
	var ok bool
	switch {
	case res.Code >= 500 || res.Code/100 == 3:
	case res.Code >= 400:
		ok = len(got) == 0 && !sent.WantsReply() || len(got) == 1 && got[0].Error != nil
	case method != "POST" || batch != nil:
		ok = len(got) <= len(batch)
	case sent.WantsReply():
		ok = res.Code == 200 && len(got) == 1 && got[0].ID == sent.ID
	default:
		ok = res.Code == 202 && written == ""
	}
	if !ok {
		t.Fatalf("status %d: %s", res.Code, written)
	}
}

// FuzzStdio checks that any input is served to its end, with well-formed lines and
// no more responses than were asked for, and that the line after it is answered.
func FuzzStdio(f *testing.F) {
	for _, message := range seedMessages() {
		f.Add(message)
		f.Add(strings.Replace(initialize, "{}", `{"elicitation":{}}`, 1) + "\r\n\n" + message + "\n" + message)
	}
	f.Fuzz(func(t *testing.T, in string) {
		synctest.Test(t, func(t *testing.T) {
			var out bytes.Buffer
			in += "\n" + `{"jsonrpc":"2.0","id":"last","method":"ping"}`
			stream := jsonrpc.NewLineStream(strings.NewReader(in), &out, &jsonrpc.LineOptions{MaxMessageBytes: 4096})
			if err := transport.ServeStream(t.Context(), fuzzedServer(t), stream, nil); err != nil {
				t.Fatal(err)
			}
			var owed, answered int
			for line := range strings.Lines(in) {
				if m, _ := jsonrpc.Parse([]byte(strings.TrimPrefix(line, "\ufeff")), jsonrpc.Limits{}); m.WantsReply() || len(line) > 4096 {
					owed++
				}
			}
			for line := range bytes.Lines(out.Bytes()) {
				answered += min(1, len(responses(t, bytes.TrimSuffix(line, []byte("\n")))))
			}
			if answered > owed || !strings.Contains(out.String(), `"id":"last","result":{}`) {
				t.Fatalf("%d replies to %d requests:\n%s", answered, owed, &out)
			}
		})
	})
}
