package overflow

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A preview builds the reply to a result that is over its budget.
type preview struct {
	result   *protocol.CallToolResult
	contract contract
	meter    meter
	budget   int

	blocks      []block
	text        string // Of all blocks, with a newline between them.
	structured  *node  // Nil if there is none.
	mirror      *block // The block whose text is the structured content, if any.
	largestJSON *block // The block that a pointer selects from, if any.

	uri string // Empty if the result could not be kept.
	ttl time.Duration
}

// A contract is what a tool promises of its structured content. The zero contract
// promises nothing.
type contract struct {
	declared  bool
	validator *schema.Schema // Nil if a declared schema cannot be compiled.
}

func contractOf(tool *mcp.ToolInfo) contract {
	source := tool.OutputSchema
	if source == nil {
		return contract{}
	}
	if tool.SkipValidation { // The server has not compiled it, but clients still check.
		text, err := schema.Text(source)
		if err != nil {
			return contract{declared: true}
		}
		source = json.RawMessage(text)
	}
	validator, _ := schema.Compile(source)
	return contract{declared: true, validator: validator}
}

func (c contract) accepts(structured []byte) bool {
	return !c.declared || c.validator != nil && len(structured) > 0 && c.validator.Validate(structured) == nil
}

// A block is one of a result's content.
type block struct {
	protocol.Content
	kept       bool // It is part of the kept text. Any other is always sent.
	text       string
	chars      int
	start      int // In bytes of the kept text.
	startChars int
	json       *node // Nil unless text is JSON.
}

func newPreview(result *protocol.CallToolResult, c contract, m meter, budget int) *preview {
	p := &preview{result: result, contract: c, meter: m, budget: budget, blocks: blocksOf(result, budget)}
	var text strings.Builder
	kept, at := 0, 0
	for i := range p.blocks {
		if p.blocks[i].kept {
			kept++
		}
	}
	for i, separator := 0, ""; i < len(p.blocks); i++ {
		b := &p.blocks[i]
		if !b.kept {
			continue
		}
		if isTextResource(&b.Content) && kept > 1 {
			separator += "Resource " + validText(b.Resource.URI) + ":\n"
		}
		text.WriteString(separator)
		b.start, b.startChars = text.Len(), at+chars(separator)
		text.WriteString(b.text)
		at, separator = b.startChars+b.chars, "\n"
		if compact := asJSON(b.text); compact != nil {
			b.json = newNode(compact, schema.Place{})
		}
		if len(result.StructuredContent) > 0 && (b.text == string(result.StructuredContent) || b.json != nil && bytes.Equal(b.json.raw, result.StructuredContent)) {
			p.mirror, b.json = b, newNode(result.StructuredContent, schema.Place{})
		}
		if b.json != nil && (p.largestJSON == nil || b.chars > p.largestJSON.chars) {
			p.largestJSON = b
		}
	}
	p.text = text.String()
	if len(result.StructuredContent) > 0 {
		p.structured = newNode(result.StructuredContent, c.validator.Root())
	}
	return p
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

func (p *preview) record(tool string) *record {
	r := &record{header: header{Tool: tool}, text: p.text}
	if b := p.largestJSON; b != nil {
		r.JSONStart, r.JSONEnd = b.start, b.start+len(b.text)
	}
	if p.mirror == nil {
		r.structured = p.result.StructuredContent
	}
	return r
}

// reply returns the preview, its notice and its links. The notice depends on what the
// preview leaves out, so the room for the preview shrinks until all of them fit.
func (p *preview) reply() *protocol.CallToolResult {
	const usualNotice = 400
	for room, step := p.budget-usualNotice, 8; ; step *= 2 {
		reply := p.layOut(max(room, 0))
		over := p.meter.size(reply, countChars) - p.budget
		if over <= 0 || room <= 0 {
			return reply
		}
		room -= over + step
	}
}

// layOut returns a reply whose preview has room characters at most.
func (p *preview) layOut(room int) *protocol.CallToolResult {
	reply, n := *p.result, notice{preview: p}
	var structured shortened
	if p.structured != nil {
		structured, reply.StructuredContent = p.shortenStructured(room)
		room -= utf8.RuneCount(reply.StructuredContent)
		n.structuredCuts, n.structuredDropped = structured.cuts, reply.StructuredContent == nil
		// Only an error may lack the structured content that its tool declares.
		reply.IsError = reply.IsError || n.structuredDropped && p.contract.declared
	}
	reply.Content = nil
	share, wholeOnly := max(p.fairShare(room), room/4), false
	for i := range p.blocks {
		b := &p.blocks[i]
		if !b.kept {
			reply.Content = append(reply.Content, b.Content)
			continue
		}
		overhead := b.overhead()
		limit := min(share, room) - overhead
		text, cuts, shown := string(structured.json), structured.cuts, true
		if b != p.mirror || text == "" || chars(text) > limit {
			text, cuts, shown = b.shorten(limit)
		}
		if wholeOnly && text != b.text {
			text, cuts, shown = "", nil, false
		}
		n.add(b, text, cuts, shown)
		if shown {
			reply.Content = append(reply.Content, b.with(text))
			room -= chars(text) + overhead
		}
		// Later blocks that need a cut would be mere scraps.
		wholeOnly = wholeOnly || !shown || text != b.text && room < share/2
	}
	reply.Content = append(reply.Content, n.blocks()...)
	return &reply
}

// shortenStructured returns structured content that fits the contract, without and with
// its note, or nothing. It takes half of the room, unless the text needs less or the
// contract more.
func (p *preview) shortenStructured(room int) (s shortened, noted []byte) {
	text, note := chars(p.text), p.note()
	for _, share := range []int{max((room+chars(note))/2, room-text), room} {
		if utf8.RuneCount(p.structured.raw) <= min(share, room) {
			return shortened{json: p.structured.raw}, p.structured.raw
		}
		s, ok := p.structured.shorten(min(share, room) - chars(note))
		if !ok {
			continue
		}
		if note != "" {
			if noted := withNote(s.json, note); p.contract.accepts(noted) {
				return s, noted
			}
		}
		if p.contract.accepts(s.json) {
			return s, s.json
		}
	}
	return shortened{}, nil
}

// note returns a member that marks a structured object as a preview, or "" for any other
// value. Some hosts show a model the structured content and none of the text.
func (p *preview) note() string {
	if p.structured.raw[0] != '{' {
		return ""
	}
	key := "_preview"
	for range 4 {
		if entry(p.structured.raw, key) == nil {
			return `"` + key + `":` + string(jsonx.AppendString(nil, p.noteText())) + ","
		}
		key = "_" + key // An upstream server has made a preview already.
	}
	return ""
}

func withNote(object []byte, note string) []byte {
	if string(object) == "{}" {
		note = strings.TrimSuffix(note, ",")
	}
	return slices.Concat([]byte("{"+note), object[1:])
}

// fairShare returns the size at which to cut the larger blocks, so that the smaller ones
// stay whole and all fit in room.
func (p *preview) fairShare(room int) int {
	var sizes []int
	for i := range p.blocks {
		if b := &p.blocks[i]; b.kept {
			sizes = append(sizes, b.chars+b.overhead())
		}
	}
	slices.Sort(sizes)
	left := room
	for i, size := range sizes {
		if share := left / (len(sizes) - i); size > share {
			return share
		}
		left -= size
	}
	return room
}

// overhead is the size of a block beside its text.
func (b *block) overhead() int {
	if isTextResource(&b.Content) {
		return chars(b.Resource.URI)
	}
	return 0
}

// shorten returns as much of the block's text as fits in room, if any does.
func (b *block) shorten(room int) (text string, cuts []cut, shown bool) {
	switch {
	case b.chars <= room:
		return b.text, nil, true
	case b.json != nil:
		s, ok := b.json.shorten(room)
		if !ok {
			return "", nil, false
		}
		return string(s.json), s.cuts, true
	}
	text = firstLines(b.text, room)
	return text, nil, text != ""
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
