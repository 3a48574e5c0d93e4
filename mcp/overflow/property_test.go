package overflow_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

type generator struct {
	*rand.Rand
	left int // About how many more characters the current value may have.
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) text(most int) string {
	alphabet := pick(g, []string{"a"}, []string{"word ", "Other", "\n"}, []string{"語", "🙂", "é", "İ", "\r\n", "x"},
		[]string{`"`, `\`, "\x00", "\t", "<", "\u2028", "/", "~", "\n"})
	var text strings.Builder
	for range g.IntN(most + 1) {
		text.WriteString(pick(g, alphabet...))
	}
	g.left -= text.Len()
	return text.String()
}

// value returns JSON, and a schema that it fits.
func (g *generator) value(depth int) (value, schema string) {
	g.left -= 5
	kind := g.IntN(6)
	if depth == 0 {
		kind = pick(g, 2, 3, 3, 4, 4, 4)
	} else if depth > 5 || g.left < 0 {
		kind = g.IntN(2)
	}
	switch kind {
	case 0:
		return pick(g, "null", "true", "-1.50", "9007199254740993"), "{}"
	case 1:
		return encoded(g.text(8)), `{"type":"string"}`
	case 2:
		text := g.text(pick(g, 30, 300, 4000))
		return encoded(text), fmt.Sprintf(`{"type":"string","minLength":%d}`, min(len([]rune(text)), pick(g, 0, 0, 100, 5000)))
	}
	var values, schemas, required []string
	for i := range g.IntN(pick(g, 4, 10, 300)) {
		if g.left < 0 {
			break
		}
		value, schema := g.value(depth + 1)
		if kind != 3 {
			key := encoded(g.text(pick(g, 3, 3, 3, 3, 3, 3, 3, 400)) + "." + strconv.Itoa(i))
			if value, schema = key+":"+value, key+":"+schema; g.IntN(4) == 0 {
				required = append(required, key)
			}
		}
		values, schemas = append(values, value), append(schemas, schema)
	}
	if kind == 3 {
		return "[" + strings.Join(values, ",") + "]", fmt.Sprintf(`{"type":"array","minItems":%d,"prefixItems":[%s]}`,
			min(len(values), pick(g, 0, 0, 2, 50)), strings.Join(append(schemas, "{}"), ","))
	}
	return "{" + strings.Join(values, ",") + "}", fmt.Sprintf(`{"type":"object","additionalProperties":%t,"required":[%s],"properties":{%s}}`,
		g.IntN(2) == 0, strings.Join(required, ","), strings.Join(schemas, ","))
}

func (g *generator) document() (value, schema string) {
	g.left = pick(g, 500, 3000, 8000)
	return g.value(0)
}

func (g *generator) block() protocol.Content {
	switch g.IntN(8) {
	case 0:
		return protocol.Image([]byte("picture"), "image/png")
	case 1:
		return protocol.Link(protocol.Resource{URI: "file:///a", Name: "a" + g.text(20), Description: g.text(pick(g, 10, 900))})
	case 2:
		return protocol.Embed(protocol.ResourceContents{URI: "file:///" + strings.Repeat("b", pick(g, 1, 1500)), Text: "b" + g.text(2000)})
	case 3, 4:
		value, _ := g.document()
		var indented bytes.Buffer
		if g.IntN(2) == 0 && json.Indent(&indented, []byte(value), "", " ") == nil {
			value = indented.String()
		}
		return protocol.Text(value)
	}
	return protocol.Text(g.text(pick(g, 20, 500, 5000)) + pick(g, "", "", "\xff\xc3"))
}

func (g *generator) tool() (mcp.ToolInfo, *protocol.CallToolResult) {
	info, result := mcp.ToolInfo{Name: "any"}, &protocol.CallToolResult{IsError: g.IntN(10) == 0}
	for range pick(g, 0, 1, 1, 1, 2, 3, 12) {
		result.Content = append(result.Content, g.block())
	}
	if len(result.Content) == 0 || g.IntN(3) == 0 {
		value, schema := g.document()
		result.StructuredContent, _ = jsonx.AppendRaw(nil, []byte(value)) // With the escapes that the server writes.
		if g.IntN(3) > 0 {
			info.OutputSchema = json.RawMessage(schema)
		} else {
			info.TextOnly = g.IntN(3) == 0
		}
		if g.IntN(2) == 0 {
			result.Content = append(result.Content, protocol.Text(string(result.StructuredContent)))
		}
	}
	return info, result
}

// keptText is the text of a result as the manual describes it.
func keptText(result *protocol.CallToolResult, withLinks bool) string {
	var texts, labelled []string
	for _, c := range result.Content {
		text, label := c.Text, ""
		switch {
		case c.Resource != nil:
			text, label = c.Resource.Text, "Resource "+c.Resource.URI+":\n"
		case c.Link != nil && withLinks:
			link, _ := c.MarshalJSON()
			text = string(link)
		case c.Type != protocol.TypeText:
			continue
		}
		text = string([]rune(text))
		texts, labelled = append(texts, text), append(labelled, label+text)
	}
	switch len(texts) {
	case 0:
		return string(result.StructuredContent)
	case 1:
		return texts[0]
	}
	return strings.Join(labelled, "\n")
}

// checkSeed reports whether the result of a seed was over its budget.
func checkSeed(t *testing.T, seed uint64) (overflowed bool) {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	info, result := g.tool()
	limit, v := pick(g, 1000, 1000, 1001+g.IntN(4000)), pick(g, protocol.Versions()...)
	name := pick(g, "s", "A server whose name is longer than any host")
	tool := returning(info, result)
	srv, plain := mcp.NewServer(name, "1", &mcp.Options{Logger: quiet}), mcp.NewServer(name, "1", &mcp.Options{Logger: quiet})
	srv.AddTools(tool)
	plain.AddTools(tool)
	c := reader{visit(t, install(t, srv, overflow.Options{Budget: limit, TTL: pick(g, 0, 100*time.Hour+61*time.Second)}), v).Client, limit}

	got, whole := c.callFor("any", string(result.StructuredContent))
	if got.size() > limit && info.OutputSchema == nil {
		t.Fatalf("no schema demands the structured content whole: %s", got.StructuredContent)
	}
	uri := got.uri()
	if uri == "" {
		wantSame(t, "a result within the budget", encoded(got), encoded(reader{visit(t, plain, v).Client, got.size()}.call("any", `{}`)))
		return false
	}
	linksStayed := false
	for _, block := range got.Content {
		linksStayed = linksStayed || block.URI == "file:///a" || strings.HasPrefix(block.Text, "Resource ") && strings.Contains(block.Text, "file:///a")
	}
	// The server drops this structured content, with or without a budget.
	if (info.TextOnly || result.IsError && info.OutputSchema != nil) && len(result.Content) > 0 {
		result = &protocol.CallToolResult{Content: result.Content, IsError: result.IsError}
	}
	text := keptText(result, !linksStayed)
	c.wantKept(uri, text)
	if structured := string(result.StructuredContent); structured != "" && !mirrored(result, text) {
		c.wantKept(uri+".json", structured)
		if v.Has(protocol.StructuredOutput) && !strings.Contains(string(got.StructuredContent), structured) {
			wire.WantText(t, got.text(), "For the structured content, add .json")
		}
	}
	if got.IsError != result.IsError {
		t.Fatalf("isError has changed: %s", got.text())
	}
	if !whole && got.StructuredContent != nil {
		wire.WantText(t, got.StructuredContent, "Shortened.")
	}
	if len(result.Content) > 0 && result.Content[0].Link == nil {
		wantMarkedOrWhole(t, got, result.Content[0])
	}
	if info.OutputSchema != nil && !got.IsError {
		c.wantValid("any", got)
	}
	if trimmed := strings.TrimSpace(text); len(result.Content) == 1 && result.Content[0].Text == text && json.Valid([]byte(text)) && strings.ContainsAny(trimmed[:1], "[{") {
		if first := got.Content[0].Text; !strings.HasPrefix(first, "[This result") && !json.Valid([]byte(first)) {
			t.Fatalf("the preview is not JSON: %s", first)
		}
		for _, p := range c.pages(query{URI: uri, Pointer: "/"}) {
			if !json.Valid([]byte(p.text)) {
				t.Fatalf("a page is not JSON: %s", p.text)
			}
		}
	}
	c.pages(query{URI: uri, Pattern: pick(g, "other", "🙂é", "i", "\"\\", "\n\n\n\n", strings.Repeat("a", 200))})
	return true
}

// mirrored reports whether the kept text holds the structured content.
func mirrored(result *protocol.CallToolResult, text string) bool {
	return text == string(result.StructuredContent) || slices.ContainsFunc(result.Content, func(c protocol.Content) bool {
		compact, err := jsonx.AppendRaw(nil, []byte(c.Text))
		return err == nil && bytes.Equal(compact, result.StructuredContent)
	})
}

func TestAnyResultFitsTheBudgetAndComesBackWhole(t *testing.T) {
	testenv.Large(t)
	const seeds = 200
	overflowed := 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if checkSeed(t, seed) {
					overflowed++
				}
			})
		})
	}
	if t.Logf("%d of %d results were over their budget", overflowed, seeds); !t.Failed() && overflowed == 0 {
		t.Error("no result was over its budget")
	}
}

func FuzzResult(f *testing.F) {
	f.Add(uint64(1 << 40))
	f.Fuzz(func(t *testing.T, seed uint64) { synctest.Test(t, func(t *testing.T) { checkSeed(t, seed) }) })
}

func FuzzRead(f *testing.F) {
	f.Add(`{"a":[1,"two",{"":null}],"b/":"\u00e9"}`, "/a", "two", 0)
	f.Add("İ\r\n\xff", "", "i", 1)
	f.Fuzz(func(t *testing.T, text, pointer, pattern string, offset int) {
		synctest.Test(t, func(t *testing.T) {
			text += strings.Repeat(" ", budget+1)
			c, uri := kept(t, text)
			c.wantKept(uri, string([]rune(text)))
			c.read(query{uri, offset, pattern, pointer, 0})
		})
	})
}
