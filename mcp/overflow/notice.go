package overflow

import (
	"fmt"
	"strings"
	"time"

	"github.com/tenon/tenon/protocol"
)

// A notice tells the model what a preview leaves out, and how to get it.
type notice struct {
	*preview
	cuts              []cut // Of the block that a pointer tries first.
	textCut           bool  // Other text is left out,
	resumeAt          int   // from this character of the kept text.
	structuredCuts    []cut
	structuredDropped bool
	structuredWhole   bool // It is beyond the budget.
}

// add notes what is shown of a block that is not whole.
func (n *notice) add(b *block, text string, cuts []cut) {
	switch {
	case len(cuts) > 0 && n.cuts == nil && b == n.largestJSON:
		n.cuts = cuts
	case !n.textCut:
		n.textCut, n.resumeAt = true, b.startChars
		if len(cuts) == 0 {
			n.resumeAt += chars(text)
		}
	}
}

// blocks returns the notice and its links.
func (n *notice) blocks() (_ protocol.Content, links []protocol.Content) {
	text := "[This result was too large to send whole. " + n.leftOut()
	if n.uri == "" {
		return protocol.Text(text + "The rest is unavailable, because the server could not store it. Ask for less at a time.]"), nil
	}
	text += fmt.Sprintf("What the tool returned is kept for up to %s. Call %s with uri %s and ", period(n.ttl), ToolName, n.uri)
	if n.textCut {
		text += fmt.Sprintf("offset %d to read on, or a pattern to find", n.resumeAt)
	} else {
		text += "an offset, a pattern to find, or a JSON pointer"
	}
	links = append(links, link(n.uri, "result", len(n.text), n.largestJSON != nil && len(n.largestJSON.text) == len(n.text)))
	if n.mirror == nil && (n.structuredDropped || len(n.structuredCuts) > 0) {
		text += ". For the structured content, add " + structuredSuffix + " to the uri"
		links = append(links, link(n.uri+structuredSuffix, "structured", len(n.structured.raw), true))
	}
	return protocol.Text(text + ".]"), links
}

func link(uri, name string, size int, isJSON bool) protocol.Content {
	return protocol.Link(protocol.Resource{URI: uri, Name: name, MIMEType: mimeType(isJSON), Size: new(int64(size))})
}

func (n *notice) leftOut() string {
	var parts []string
	if n.textCut {
		parts = append(parts, fmt.Sprintf("text is left out after character %d of %d", n.resumeAt, n.chars))
	}
	room := min(n.budget/10, 400)
	switch {
	case len(n.cuts) > 0:
		parts = append(parts, "the JSON shows "+describeCuts(n.cuts, room))
	case len(n.structuredCuts) > 0:
		parts = append(parts, "the structured content shows "+describeCuts(n.structuredCuts, room))
	}
	switch {
	case n.structuredDropped:
		parts = append(parts, "the structured content is left out")
	case n.structuredWhole:
		parts = append(parts, "the structured content is whole")
	case len(n.cuts) > 0 && len(n.structuredCuts) > 0:
		parts = append(parts, "the structured content is shortened too")
	case len(parts) == 0:
		parts = append(parts, "nothing but white space is left out")
	}
	return "In this preview, " + strings.Join(parts, "; ") + ". "
}

// describeCuts names the cuts that leave out the most, in about room characters.
func describeCuts(cuts []cut, room int) string {
	const maxNamed = 3
	cuts = byLoss(cuts)
	var named []string
	for _, c := range cuts[:min(len(cuts), maxNamed)] {
		unit := "characters"
		if isContainer(c.raw[0]) {
			unit = entryUnit(c.raw[0])
		}
		text := fmt.Sprintf("%d of %d %s at %s", c.shown, c.total, unit, placeName(c.pointer()))
		if room -= chars(text); room < 0 && len(named) > 0 {
			break
		}
		named = append(named, text)
	}
	if more := len(cuts) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and the start of %d more", more))
	}
	return strings.Join(named, ", ")
}

// period writes 1h0m0s as 1h.
func period(d time.Duration) string {
	text := d.String()
	for _, unit := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, unit) {
			text = text[:len(text)-2]
		}
	}
	return text
}
