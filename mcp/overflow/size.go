package overflow

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// minBudget holds the longest notice and its links.
const minBudget = 1_000

// A unit is what size counts. Bytes are quick to count, and never fewer than characters.
type unit bool

const countBytes, countChars unit = false, true

func (u unit) of(text string) int {
	if u == countChars {
		return chars(text)
	}
	return len(text)
}

func chars(text string) int { return utf8.RuneCountInString(text) }

// charsIn counts the characters that start in a part of valid UTF-8.
func charsIn[T ~string | ~[]byte](text T) (n int) {
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			n++
		}
	}
	return n
}

// fits reports whether text has room characters at most, without reading all of a long one.
func fits(text []byte, room int) bool { return len(text)/utf8.UTFMax <= room && charsIn(text) <= room }

// A meter measures one tool's results as a client of one revision gets them.
type meter struct {
	version protocol.Version
	// The server puts structured content in {"result":...} if it is not an object, or always.
	wrapsOthers, wrapsAll bool
}

func newMeter(tool *mcp.ToolInfo, v protocol.Version) meter {
	wraps := tool.ObjectOutput || !v.Has(protocol.AnySchema)
	output, _ := tool.OutputSchema.(*schema.Schema)
	return meter{version: v, wrapsOthers: wraps, wrapsAll: wraps && output != nil && !output.IsObject()}
}

// size returns how much the client gets to read of a result.
func (m meter) size(r *protocol.CallToolResult, u unit) int {
	n := len(r.StructuredContent)
	if n > 0 {
		if u == countChars {
			n = charsIn(r.StructuredContent)
		}
		if len(r.Content) == 0 && (r.IsError || !m.version.Has(protocol.StructuredOutput)) {
			n *= 2 // The server repeats it as text.
		}
		if m.wrapsAll || m.wrapsOthers && !jsonx.IsObject(r.StructuredContent) {
			n += len(`{"result":}`)
		}
	}
	for i := range r.Content {
		n += blockSize(&r.Content[i], u)
	}
	return n
}

func blockSize(c *protocol.Content, u unit) int {
	switch {
	case c.Type == protocol.TypeText:
		return u.of(c.Text)
	case isTextResource(c):
		return u.of(c.Resource.URI) + u.of(c.Resource.Text)
	case isLink(c): // As the text that it becomes in a revision without links.
		return len("Resource : \n") + u.of(strconv.Quote(c.Link.Name+c.Link.Title)) + u.of(c.Link.URI) + u.of(c.Link.Description)
	}
	return 0
}

func isTextResource(c *protocol.Content) bool {
	return c.Type == protocol.TypeResource && c.Resource != nil && c.Resource.Blob == nil
}

func isLink(c *protocol.Content) bool { return c.Type == protocol.TypeLink && c.Link != nil }

// firstChars returns the first n characters of text, or all of it.
func firstChars[T string | []byte](text T, n int) T {
	for i := range len(text) {
		if utf8.RuneStart(text[i]) {
			if n <= 0 {
				return text[:i]
			}
			n--
		}
	}
	return text
}

// firstLines returns the whole lines that fit in room characters. A line that is longer
// than room by itself is cut between characters.
func firstLines(text string, room int) string {
	head := firstChars(text, room)
	start := strings.LastIndexByte(head, '\n') + 1
	if line := firstChars(text[start:], room); start+len(line) == len(text) && len(head) < len(text) || strings.Contains(line, "\n") {
		return head[:start]
	}
	return head
}

// clip bounds text that is quoted in a notice.
func clip(text string, n int) string {
	if head := firstChars(text, n); len(head) < len(text) {
		return head + "…"
	}
	return text
}
