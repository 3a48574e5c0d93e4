package overflow_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"unicode/utf16"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// keptBlocks is kept for a result with several texts, and perhaps structured content.
func keptBlocks(t *testing.T, structured string, texts ...string) (reader, string) {
	result := &protocol.CallToolResult{}
	if structured != "" {
		result.StructuredContent = []byte(structured)
	}
	for _, text := range texts {
		result.Content = append(result.Content, protocol.Text(text))
	}
	c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, result)), modern)
	return c, c.call("get", `{}`).uri()
}

// likePython indents JSON, and escapes all but ASCII.
func likePython(compact string) string {
	var indented, escaped bytes.Buffer
	if err := json.Indent(&indented, []byte(compact), "", "  "); err != nil {
		panic(err)
	}
	for _, unit := range utf16.Encode([]rune(indented.String())) {
		if unit < 128 {
			escaped.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

func TestPatternFindsEverySpelling(t *testing.T) {
	const item = `{"name":"Café 🙂","state":"open","path":"C:\\new","tags":[1,2]}`
	compact := `{"all":` + encoded(tickets(200).Tickets) + `,"odd":[` + item + `]}`
	for name, c := range map[string]struct {
		structured string
		texts      []string
		place      string
	}{
		"compact":            {"", []string{compact}, "/odd/0: " + item},
		"indented":           {"", []string{likePython(compact)}, "/odd/0: " + item},
		"beside text":        {"", []string{likePython(compact), "Page 1 of 2"}, "/odd/0: " + item},
		"the smaller block":  {"", []string{encoded(tickets(500)), likePython(item)}, "block 2 /: " + item},
		"structured content": {compact, []string{"200 tickets"}, "structured content /odd/0: " + item},
		"within plain text":  {"", []string{strings.Repeat("text\n", 600) + likePython(item)}, "line 60"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, uri := keptBlocks(t, c.structured, c.texts...)
				for _, pattern := range []string{
					"café", "CAFÉ 🙂", `caf\u00e9`, `\ud83d\ude42`, `"state": "open"`, `"state":"open"`, `    "state": "open",`,
					`"name": "Caf\u00e9 🙂", "state"`, `C:\new`, `C:\\new`, "[1, 2]",
				} {
					got := r.read(query{URI: uri, Pattern: pattern}).text()
					if !strings.HasPrefix(got, c.place) || !strings.Contains(got, "1 of 1 matches") {
						t.Errorf("%s: got %s", pattern, got)
					}
				}
				for _, pattern := range []string{"cafe", `"state": "o pen"`, `"state": "closed"`} {
					wire.WantText(t, r.read(query{URI: uri, Pattern: pattern}).text(), "0 of 0 matches")
				}
			})
		})
	}
}

func TestPatternInPlainTextIsLiteral(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, longLog()+`print("a\n") in C:\new`)
		for _, pattern := range []string{" 2:", `\n`, "new"} {
			wire.WantText(t, c.read(query{URI: uri, Pattern: pattern}).text(), "1 of 1 matches")
		}
	})
}

func TestJSONLinesAreSearchedAsJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := kept(t, strings.Repeat(`{"tags":["x"]}`+"\n", 300)+`{"tags":["a","b"]}`)
		wire.WantText(t, c.read(query{URI: uri, Pattern: `"a", "b"`}).text(), "1 of 1 matches")
	})
}

func TestWhiteSpaceCountsInALogBesideJSON(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := keptBlocks(t, `{"exit":0}`, strings.Repeat("12:51:00: worker[1]{up}\n", 300)+"12:52:00 job [1] took: 5 s { late }\n")
		for _, pattern := range []string{": 5", ":00 ", " [1]"} {
			wire.WantText(t, c.read(query{URI: uri, Pattern: pattern}).text(), "line 301", "1 of 1 matches")
		}
	})
}

func TestPointerLooksInEveryBlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, uri := keptBlocks(t, `{"cursor":"abc","total":3}`, `{"page":{"size":7},"total":1}`, "Some text", encoded(tickets(500)))
		for q, want := range map[query]string{
			{Pointer: "/page/size"}: "7", {Pointer: "/tickets/9/id"}: "9", {Pointer: "/cursor"}: "abc",
			{Pointer: "/total"}: "500", {Pointer: "/total", Block: 1}: "1",
		} {
			q.URI = uri
			wantSame(t, q.Pointer, c.joined(q), want)
		}
		wire.WantText(t, c.read(query{URI: uri, Pointer: "/total"}).text(), "from block 3", "also fits block 1, the structured content")
		c.Call("read_result", encoded(query{URI: uri, Pointer: "/page/sise"})).WantToolError("in block 1, /page has 1 members: size")
		c.Call("read_result", encoded(query{URI: uri, Pointer: "/total", Block: 2})).WantToolError("block 2", "not JSON")
	})
}

func TestAnyStretchOfJSONIsFound(t *testing.T) {
	testenv.Large(t)
	for seed := range uint64(30) {
		synctest.Test(t, func(t *testing.T) {
			g := &generator{Rand: rand.New(rand.NewPCG(seed, 1))}
			value, _ := g.document()
			compact, _ := jsonx.AppendRaw(nil, []byte(value))
			written := pick(g, value, likePython(value))
			c, uri := keptBlocks(t, "", written, strings.Repeat("-", budget))
			for range 40 {
				seen := []rune(pick(g, written, string(compact)))
				start := g.IntN(len(seen))
				pattern := string(seen[start:min(len(seen), start+1+g.IntN(30))])
				if got := c.read(query{URI: uri, Pattern: pattern}).text(); strings.HasPrefix(got, "[0 of") {
					t.Errorf("seed %d: %q is not found", seed, pattern)
				}
			}
		})
	}
}

// The results are several times the size of a stored part, a run of entries and a search's window.
func TestLargeResultsReadAsSmallOnesDo(t *testing.T) {
	testenv.Large(t)
	synctest.Test(t, readLargeResults)
}

func readLargeResults(t *testing.T) {
	const n = 20_000
	var lines strings.Builder
	members := map[string]string{}
	for i := range n {
		fmt.Fprintf(&lines, "İ %d: 完了 the needle 🙂\n", i)
		members[fmt.Sprint("key", i)] = "needle é"
	}
	list := tickets(n).Tickets
	value := encoded(map[string]any{"a": 1, "data": map[string]any{"": members, "list": list, "text": lines.String(), "z": 2}})
	wide := func(text string) (reader, string) {
		srv := mcp.NewServer("test", "1", nil)
		srv.AddTools(returning(mcp.ToolInfo{Name: "get"}, text))
		c := reader{visit(t, install(t, srv, overflow.Options{Budget: 100_000}), modern).Client, 100_000}
		return c, c.call("get", `{}`).uri()
	}

	c, uri := wide(lines.String())
	c.wantKept(uri, lines.String())
	var want strings.Builder
	offset := 0
	for i, line := range slices.Collect(strings.Lines(lines.String())) {
		fmt.Fprintf(&want, "line %d, offset %d: %s", i+1, offset, line)
		offset += len([]rune(line))
	}
	wantSame(t, "the lines", c.joined(query{URI: uri, Pattern: "完了 THE needle"}), want.String())

	for _, written := range []string{value, "\ufeff" + likePython(value) + "\n"} {
		c, uri := wide(written)
		for pointer, want := range map[string]string{"/data/list": encoded(list), "/data/": encoded(members)} {
			var entries []string
			for _, p := range c.pages(query{URI: uri, Pointer: pointer}) {
				entries = append(entries, p.text[1:len(p.text)-1])
			}
			wantSame(t, pointer, strings.Join(entries, ","), want[1:len(want)-1])
		}
		for pointer, want := range map[string]string{"/data/list/19999/id": "19999", "/data//key9999": "needle é", "/data/z": "2", "/data/text": lines.String()} {
			wantSame(t, pointer, c.joined(query{URI: uri, Pointer: pointer}), want)
		}
		for pattern, count := range map[string]int{`"title": "ticket`: n, "needle é": n, "the needle": n, "needle": 2 * n, `"z":2`: 1, `"list"`: 1} {
			wire.WantText(t, c.read(query{URI: uri, Pattern: pattern}).text(), fmt.Sprintf(" of %d matches", count))
		}
		wantSame(t, "a match", c.joined(query{URI: uri, Pattern: "number 17777"}), "/data/list/17777: "+encoded(list[17777])+"\n")
		wire.WantText(t, c.read(query{URI: uri, Pointer: "/", Offset: 1}).text(), `{"data":{"":{"key0":"needle é"`, "It is shortened")
	}
}

func TestPatternFindsRarerSpellings(t *testing.T) {
	for written, pattern := range map[string]string{
		`{\"n\":\"caf\\u00e9\"}`: "café",
		`\\\\ud83d\\\\ude42`:     "🙂",
		`C:\\uface`:              "uface",
		`ΟΔΟΣ`:                   "οδος",
		`a,\u0020b`:              "a, b",
	} {
		synctest.Test(t, func(t *testing.T) {
			text := `{"a":"` + strings.Repeat("x", 5000) + `","b":"` + written + `"}`
			c := visit(t, newServer(t, mcp.Options{}, returning(mcp.ToolInfo{Name: "get"}, text)), modern)
			wire.WantText(t, c.read(query{URI: c.call("get", `{}`).uri(), Pattern: pattern}).text(), "/b: ", "1 of 1 matches")
		})
	}
}
