package overflow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

const (
	modern = protocol.V20260728
	budget = 2000

	takesTasks = `{"extensions":{"` + protocol.ExtensionTasks + `":{}}}`
)

var (
	ada   = &mcp.Caller{Subject: "ada"}
	bob   = &mcp.Caller{Subject: "bob"}
	quiet = slog.New(slog.DiscardHandler)
)

func inRevisions(t *testing.T, body func(*testing.T, protocol.Version)) {
	for _, v := range protocol.Versions() {
		t.Run(string(v), func(t *testing.T) { synctest.Test(t, func(t *testing.T) { body(t, v) }) })
	}
}

func install(t testing.TB, srv *mcp.Server, opts overflow.Options) *mcp.Server {
	t.Helper()
	if err := overflow.Install(srv, &opts); err != nil {
		t.Fatal(err)
	}
	return srv
}

// newServer has the tools, and the usual budget.
func newServer(t testing.TB, opts mcp.Options, tools ...mcp.Tool) *mcp.Server {
	t.Helper()
	opts.Logger = quiet
	srv := mcp.NewServer("test", "1", &opts)
	srv.AddTools(tools...)
	return install(t, srv, overflow.Options{Budget: budget})
}

func returning[Out any](info mcp.ToolInfo, out Out) mcp.Tool {
	return mcp.NewTool(info, func(context.Context, struct{}) (Out, error) { return out, nil })
}

func logTool() mcp.Tool { return returning(mcp.ToolInfo{Name: "log"}, longLog()) }

func longLog() string {
	var text strings.Builder
	for i := range 600 {
		fmt.Fprintf(&text, "step %d: 完了 🙂\n", i+1)
	}
	return text.String()
}

type ticket struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
}

type ticketList struct {
	Tickets []ticket `json:"tickets"`
	Total   int      `json:"total"`
}

func tickets(n int) ticketList {
	list := ticketList{Total: n}
	for i := range n {
		list.Tickets = append(list.Tickets, ticket{i, "Ticket number " + strconv.Itoa(i)})
	}
	return list
}

func encoded(v any) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// A reader is a client that checks each tool result against a budget.
type reader struct {
	*wire.Client
	budget int
}

func visit(t *testing.T, srv *mcp.Server, v protocol.Version) reader {
	return reader{wire.Serve(t, srv, transport.HTTPOptions{}).Join(v, ada), budget}
}

// A reply is a tool's result as a client gets it.
type reply struct {
	Content []struct {
		Type, Text, Data, URI, Name, Title, Description string
		Resource                                        struct{ URI, Text, Blob string }
	}
	StructuredContent json.RawMessage
	IsError           bool
}

func (r reply) text() string {
	var texts []string
	for _, c := range r.Content {
		texts = append(texts, c.Text)
	}
	return strings.Join(texts, "\n")
}

func (r reply) size() int {
	n := utf8.RuneCount(r.StructuredContent)
	for _, c := range r.Content {
		n += utf8.RuneCountInString(c.Text + c.URI + c.Name + c.Title + c.Description + c.Resource.Text)
		if c.Resource.Blob == "" {
			n += utf8.RuneCountInString(c.Resource.URI)
		}
	}
	return n
}

var (
	noticedURI = regexp.MustCompile(`Call read_result with uri (result://\S+) and`)
	nextOffset = regexp.MustCompile(`repeat the call with offset (\d+)\.\]$`)
)

// uri returns the URI that a model would read in the notice, or "".
func (r reply) uri() string {
	if all := noticedURI.FindAllStringSubmatch(r.text(), -1); all != nil {
		return all[len(all)-1][1]
	}
	return ""
}

// check decodes a tool's result, which must fit the budget.
func (r reader) check(result string) (got reply) {
	r.T.Helper()
	if err := json.Unmarshal([]byte(result), &got); err != nil {
		r.T.Fatalf("%v in %.300s", err, result)
	}
	if got.size() > r.budget {
		r.T.Fatalf("the reply has %d characters, and the budget is %d: %.3000s", got.size(), r.budget, result)
	}
	return got
}

func (r reader) call(tool, args string) reply {
	r.T.Helper()
	return r.check(r.result(tool, args))
}

// callFor calls a tool whose structured content may go whole, and is then beyond the budget.
func (r reader) callFor(tool, structured string) (got reply, whole bool) {
	r.T.Helper()
	result := r.result(tool, `{}`)
	sent := string(jsonx.Member([]byte(result), "structuredContent"))
	if whole = sent == structured || sent == `{"result":`+structured+`}`; whole {
		r.budget += utf8.RuneCountInString(sent)
	}
	return r.check(result), whole
}

func (r reader) result(tool, args string) string {
	r.T.Helper()
	var message struct{ Result json.RawMessage }
	answer := r.Call(tool, args)
	if json.Unmarshal([]byte(answer.Last.Data), &message) != nil || message.Result == nil {
		r.T.Fatalf("%s has no result: %.500s", tool, answer.Text)
	}
	return string(message.Result)
}

type query struct {
	URI     string `json:"uri"`
	Offset  int    `json:"offset,omitempty"`
	Pattern string `json:"pattern,omitempty"`
	Pointer string `json:"pointer,omitempty"`
	Block   int    `json:"block,omitempty"`
}

func (r reader) read(q query) reply {
	r.T.Helper()
	return r.call(overflow.ToolName, encoded(q))
}

// A page is what read_result returned, and its last block.
type page struct{ text, status string }

// pages follows the offsets that read_result gives, to the end.
func (r reader) pages(q query) (all []page) {
	r.T.Helper()
	for {
		got := r.read(q)
		if got.IsError {
			r.T.Fatalf("reading %+v: %s", q, got.text())
		}
		p := page{status: got.Content[len(got.Content)-1].Text}
		if len(got.Content) > 1 {
			p.text = got.Content[0].Text
		}
		all = append(all, p)
		if strings.HasSuffix(p.status, "This is the end.]") {
			return all
		}
		found := nextOffset.FindStringSubmatch(p.status)
		if found == nil {
			r.T.Fatalf("the status %q has neither an offset nor an end", p.status)
		}
		next, _ := strconv.Atoi(found[1])
		if next <= q.Offset {
			r.T.Fatalf("reading %+v makes no progress: %s", q, p.status)
		}
		q.Offset = next
	}
}

func (r reader) joined(q query) string {
	r.T.Helper()
	var text strings.Builder
	for _, p := range r.pages(q) {
		text.WriteString(p.text)
	}
	return text.String()
}

// wantKept checks that both ways to read a URI give exactly a text.
func (r reader) wantKept(uri, want string) {
	r.T.Helper()
	wantSame(r.T, "the resource", r.Read(uri).OK().Result("contents.0.text"), want)
	wantSame(r.T, "the pages", r.joined(query{URI: uri}), want)
}

func (r reader) wantGone(uri string) {
	r.T.Helper()
	r.Read(uri).WantNotFound(r.Version)
	r.Call(overflow.ToolName, encoded(query{URI: uri})).WantToolError("is not found")
}

func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		at := 0
		for at < min(len(got), len(want)) && got[at] == want[at] {
			at++
		}
		t.Fatalf("%s: from byte %d, got %.200q, want %.200q", what, at, got[at:], want[at:])
	}
}

func resource(uri, text string) mcp.Resource {
	return mcp.NewResource(mcp.ResourceInfo{URI: uri}, func(context.Context, string, map[string]string) (string, error) { return text, nil })
}
