package overflow

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/protocol"
)

// contents are the parts of a result that is over its budget.
type contents struct {
	blocks      []block
	text        string // Of all blocks, with a newline between them.
	chars       int    // Of text.
	structured  *node  // Nil if there is none.
	mirror      *block // The block whose text is the structured content, if any.
	largestJSON *block // The block that a pointer tries first, if any.
}

// A block is one of a result's content.
type block struct {
	protocol.Content
	kept       bool // It is part of the kept text. Any other is always sent.
	number     int  // Among those that are kept, from 1.
	text       string
	chars      int
	start      int // In bytes of the kept text.
	startChars int
	json       *node  // Nil unless text is JSON.
	written    []byte // The text, if it is JSON.
}

// contentsOf takes apart a result, whose structured content is compact and belongs at place.
func contentsOf(result *protocol.CallToolResult, place schema.Place, budget int) *contents {
	c, structured := &contents{blocks: blocksOf(result, budget)}, result.StructuredContent
	var kept []*block
	for i := range c.blocks {
		if c.blocks[i].kept {
			kept = append(kept, &c.blocks[i])
		}
	}
	texts, size := make([]string, 0, 2*len(kept)), 0
	for i, b := range kept {
		separator := ""
		if i > 0 {
			separator = "\n"
		}
		if isTextResource(&b.Content) && len(kept) > 1 {
			separator += "Resource " + validText(b.Resource.URI) + ":\n"
		}
		if separator != "" { // Joining a single text does not copy it.
			texts = append(texts, separator)
		}
		b.number, b.start, b.startChars = i+1, size+len(separator), c.chars+chars(separator)
		texts, size, c.chars = append(texts, b.text), b.start+len(b.text), b.startChars+b.chars
		raw := []byte(structured)
		if b.written = raw; b.text != string(structured) {
			b.written, raw = asJSON(b.text)
		}
		if len(raw) == 0 {
			continue
		}
		if bytes.Equal(raw, structured) {
			c.mirror, raw = b, structured
		}
		if b.json = newNode(raw, schema.Place{}); c.largestJSON == nil || b.chars > c.largestJSON.chars {
			c.largestJSON = b
		}
	}
	if c.text = strings.Join(texts, ""); len(structured) > 0 {
		c.structured = newNode(structured, place)
	}
	return c
}

// blocksOf returns a result's blocks. Links that would crowd out the text become text, and
// so does structured content that has no text beside it.
func blocksOf(result *protocol.CallToolResult, budget int) (blocks []block) {
	links := 0
	for i := range result.Content {
		if c := &result.Content[i]; isLink(c) {
			links += blockSize(c, countChars)
		}
	}
	add := func(c protocol.Content, text string) {
		text = validText(text)
		blocks = append(blocks, block{Content: c, kept: true, text: text, chars: chars(text)})
	}
	for _, c := range result.Content {
		switch {
		case c.Type == protocol.TypeText:
			add(c, c.Text)
		case isTextResource(&c):
			add(c, c.Resource.Text)
		case isLink(&c) && links > (budget-minBudget)/4:
			encoded, _ := c.MarshalJSON() // The server could not have sent a link that fails here.
			add(protocol.Text(""), string(encoded))
		default:
			blocks = append(blocks, block{Content: c})
		}
	}
	if !slices.ContainsFunc(blocks, func(b block) bool { return b.kept }) {
		add(protocol.Text(""), string(result.StructuredContent))
	}
	return blocks
}

// validText replaces each invalid byte with U+FFFD, as the server does when it sends text.
func validText(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return string([]rune(text))
}

// overhead is the size of a block beside its text.
func (b *block) overhead() int {
	if isTextResource(&b.Content) {
		return chars(b.Resource.URI)
	}
	return 0
}

func (b *block) size() int { return b.chars + b.overhead() }

// shorten returns as much of the block's text as fits in room, if any does. It has no mark.
func (b *block) shorten(room int) (text string, cuts []cut, shown bool) {
	if b.json == nil {
		text = firstLines(b.text, room)
		return text, nil, text != ""
	}
	s, ok := b.json.shorten(room)
	return string(s.json), s.cuts, ok
}

// marked returns a shortened text of the block with a note.
func (b *block) marked(text, note string) string {
	if b.json == nil {
		return markText(text, note)
	}
	return string(markJSON([]byte(text), note))
}

// with returns the block with another text.
func (b *block) with(text string) protocol.Content {
	c := b.Content
	if isTextResource(&c) {
		c.Resource = new(*c.Resource)
		c.Resource.Text = text
	} else {
		c.Text = text
	}
	return c
}
