package overflow_test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
)

// kept returns a client, and the URI of a text that it was too large for.
func kept(t *testing.T, text string) (reader, string) {
	c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, text)), modern)
	return c, c.call("get", `{}`).uri()
}

func TestPatternFindsLines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, "İstanbul\r\n"+longLog()+strings.Repeat("x", 9000)+"(Needle.*)"+strings.Repeat("y", 9000))
		wantSame(t, "one line", c.joined(query{URI: uri, Pattern: "STEP 2:"}), "line 3, offset 23: step 2: 完了 🙂\n")
		wire.WantText(t, c.pages(query{URI: uri, Offset: 23})[0].text[:7], "step 2:")
		wire.WantText(t, c.joined(query{URI: uri, Pattern: "(needle.*)"}), "line 602", "…x", "x(Needle.*)y", "y…")
		wire.WantText(t, c.read(query{URI: uri, Pattern: "step.1"}).text(), "0 of 0 matches")
		if n := strings.Count(c.joined(query{URI: uri, Pattern: "完了"}), "\n"); n != 600 {
			t.Errorf("the pages have %d matches, want 600", n)
		}
	})
}

func TestPatternFindsListItems(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, encoded(tickets(500)))
		want := `/tickets/499: {"id":499,"title":"Ticket number 499"}` + "\n"
		for _, q := range []query{{Pattern: "NUMBER 499"}, {Pattern: `"id":499`}, {Pattern: "499", Pointer: "/tickets"}} {
			q.URI = uri
			wantSame(t, q.Pattern, c.joined(q), want)
		}
	})
}

// Go's encoder writes & as \u0026, and Python's does the same to all but ASCII.
func TestPatternFindsEscapedText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, `{"all":`+encoded(tickets(500).Tickets)+`,"odd":["R\u0026D","\u6771\u4eac","a\/b","say \"hi\"","\u00c9cole"]}`)
		for pattern, at := range map[string]string{"r&d": "/odd/0", "東京": "/odd/1", "a/b": "/odd/2", `"hi"`: "/odd/3", "école": "/odd/4"} {
			wire.WantText(t, c.joined(query{URI: uri, Pattern: pattern}), at+": ")
		}
	})
}

func TestPointerSelects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, encoded(map[string]any{"list": tickets(500), "a/b~": longLog(), "none": nil}))
		for pointer, want := range map[string]string{
			"/list/tickets/20": `{"id":20,"title":"Ticket number 20"}`, "/list/total": "500", "/none": "null", "/a~1b~0": longLog(),
		} {
			wantSame(t, pointer, c.joined(query{URI: uri, Pointer: pointer}), want)
		}
		var all []ticket
		for _, p := range c.pages(query{URI: uri, Pointer: "/list/tickets"}) {
			var some []ticket
			if err := json.Unmarshal([]byte(p.text), &some); err != nil {
				t.Fatal(err)
			}
			all = append(all, some...)
		}
		wantSame(t, "the pages of a list", encoded(all), encoded(tickets(500).Tickets))
		wire.WantText(t, c.read(query{URI: uri, Pointer: "/"}).text(), "It is shortened", "use pointer /a~1b~0")
	})
}

func TestBadQueryNamesItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, encoded(tickets(500)))
		for q, cause := range map[query]string{
			{Pointer: "tickets"}:               "must start with a slash",
			{Pointer: "/ticket"}:               "has 2 members: tickets, total",
			{Pointer: "/tickets/500"}:          "has 500 items",
			{Pointer: "/total/0"}:              "neither an object nor a list",
			{Pointer: "/tickets", Offset: 501}: "there are 500 items",
			{Pattern: "total", Offset: 2}:      "there are 1 matches",
			{Offset: 1 << 30}:                  "past the end",
			{Offset: -1}:                       "offset",
		} {
			q.URI = uri
			c.Call("read_result", encoded(q)).WantToolError(cause)
		}
		c, uri = kept(t, encoded(map[string]any{"node_modules/zod": tickets(500)}))
		c.Call("read_result", encoded(query{URI: uri, Pointer: "/node_modules/zod"})).WantToolError("members: node_modules~1zod")
		c, uri = kept(t, longLog())
		c.Call("read_result", encoded(query{URI: uri, Pointer: "/0"})).WantToolError("not JSON")
	})
}

func TestReadResultReadsNoOtherResource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t, mcp.Options{})
		srv.AddResources(resource("file:///notes", "private"))
		visit(t, srv, modern).Call("read_result", `{"uri":"file:///notes"}`).WantToolError("result://", "!private")
	})
}
