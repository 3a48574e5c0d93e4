package overflow

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

type readArguments struct {
	URI     string `json:"uri" jsonschema:"The URI that the preview gave."`
	Offset  int    `json:"offset,omitempty" minimum:"0" jsonschema:"Where to go on from. Each page gives the offset of the next."`
	Pattern string `json:"pattern,omitempty" maxLength:"200" jsonschema:"Return only the lines or list items that contain this text, in any case. It is not a regular expression."`
	Pointer string `json:"pointer,omitempty" maxLength:"2000" jsonschema:"A JSON Pointer such as /items/20, to read one part of a JSON result. A list or an object comes in pages of whole entries; / is the top level."`
}

// statusRoom is the most characters in the status of a page.
const statusRoom = 350

// A page is a part of a document, and a sentence that says which part.
type page struct {
	text, status string
	next         int // The offset of the next page, or 0 on the last.
}

func (l *limiter) readTool() mcp.Tool {
	info := mcp.ToolInfo{
		Name: ToolName, Title: "Read a large result",
		Description: "Read, search or select from a result that was too large to send whole, by its " + scheme + " URI.",
		Annotations: &protocol.ToolAnnotations{ReadOnlyHint: new(true), OpenWorldHint: new(false)},
	}
	return mcp.NewTool(info, func(ctx context.Context, in readArguments) ([]protocol.Content, error) {
		d, err := l.archive.find(ctx, in.URI)
		if err != nil {
			return nil, err
		}
		budget := l.budget(&info)
		if budget < 0 {
			budget = l.opts.Budget
		}
		p, err := d.read(in, budget-statusRoom)
		if err != nil {
			return nil, err
		}
		status := "[" + p.status + " This is the end.]"
		if p.next > 0 {
			status = fmt.Sprintf("[%s For more, repeat the call with offset %d.]", p.status, p.next)
		}
		if p.text == "" {
			return []protocol.Content{protocol.Text(status)}, nil
		}
		return []protocol.Content{protocol.Text(p.text), protocol.Text(status)}, nil
	})
}

// read returns a page of room characters at most.
func (d document) read(in readArguments, room int) (page, error) {
	text := d.text
	if in.Pointer != "" || in.Pattern != "" && d.isJSON {
		value, pointer, err := d.selected(in.Pointer)
		if err != nil {
			return page{}, err
		}
		var isString bool
		switch text, isString = jsonx.String(value); {
		case isContainer(value) && in.Pattern != "":
			return pageOfMatches(newFinder(in.Pattern, room).inJSON(value, pointer), in.Offset, room)
		case isContainer(value):
			return pageOfEntries(value, pointer, in.Offset, room)
		case !isString:
			text = string(value)
		}
	}
	if in.Pattern != "" {
		return pageOfMatches(newFinder(in.Pattern, room).inText(text, ""), in.Offset, room)
	}
	return pageOfText(text, in.Offset, room)
}

func (d document) selected(pointer string) (value []byte, at string, err error) {
	root := asJSON(d.json)
	switch {
	case root == nil:
		return nil, "", errors.New("this result is not JSON, so a pointer selects nothing; use an offset or a pattern")
	case pointer == "":
		return root, "", nil
	}
	return resolve(root, pointer)
}

func pastEnd(offset, total int, unit string) error {
	return fmt.Errorf("offset %d is past the end: there are %d %s", offset, total, unit)
}

func pageOfText(text string, offset, room int) (page, error) {
	total := chars(text)
	if offset > total {
		return page{}, pastEnd(offset, total, "characters")
	}
	p := page{text: firstLines(text[len(firstChars(text, offset)):], room)}
	end := offset + chars(p.text)
	if p.status = fmt.Sprintf("Characters %d to %d of %d.", offset, end, total); end < total {
		p.next = end
	}
	return p, nil
}

// pageOfEntries returns a list or an object with the whole entries that fit. An entry that
// is too large by itself is shortened, and has a page of its own.
func pageOfEntries(container []byte, pointer string, offset, room int) (page, error) {
	var p page
	text, left := []byte{container[0]}, room-len("[]")
	total, end, remark := 0, offset, ""
	for key, value := range entries(container) {
		if total++; total <= offset || left <= 0 {
			continue
		}
		var label []byte
		if end > offset {
			label = append(label, ',')
		}
		if container[0] == '{' {
			label = append(jsonx.AppendString(label, key), ':')
		}
		left -= utf8.RuneCount(label)
		if n := utf8.RuneCount(value); n <= left {
			text, left, end = append(append(text, label...), value...), left-n, end+1
			continue
		}
		if end == offset {
			end, remark = end+1, " It is too large to show; read without a pointer for it."
			if s, ok := newNode(value, schema.Place{}).shorten(left); ok {
				text = append(append(text, label...), s.json...)
				remark = " It is shortened; for all of it, use pointer " + placeName(childPointer(pointer, key)) + " and no offset."
			}
		}
		left = 0
	}
	if offset > total {
		return page{}, pastEnd(offset, total, entryUnit(container))
	}
	p.text = string(append(text, container[len(container)-1]))
	p.status = fmt.Sprintf("%d of the %d %s at %s, from index %d.%s", end-offset, total, entryUnit(container), placeName(pointer), offset, remark)
	if end < total {
		p.next = end
	}
	return p, nil
}
