package overflow

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"strconv"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema"
)

// A node is a JSON value that is parsed only as far as a preview can show.
type node struct {
	raw     []byte
	key     string
	parent  *node
	place   schema.Place // It only guides a preview, which is validated.
	demands schema.Demands
	fixed   bool // It must be shown whole.
	needed  bool // Its parent must keep it.

	parsedFor int     // The room that it was parsed for.
	total     int     // Its entries, or the characters of a string.
	children  []*node // The first entries, and the needed ones.
	text      string
}

func newNode(raw []byte, place schema.Place) *node {
	d := place.Demands()
	// Some clients enforce formats, though the server does not.
	fixed := d.Listed || raw[0] == '"' && (d.Pattern || d.Format && !d.Base64)
	return &node{raw: raw, place: place, demands: d, fixed: fixed}
}

// parse reads a string, or the entries that could fit in room characters.
func (n *node) parse(room int) {
	if n.parsedFor >= room {
		return
	}
	n.parsedFor, n.total, n.children = room, 0, nil
	if text, ok := jsonx.String(n.raw); ok {
		n.text, n.total = text, chars(text)
		return
	}
	isObject, least := n.raw[0] == '{', n.demands.MinItems
	if isObject {
		least = n.demands.MinProperties
	}
	for name, s := range spans(n.raw) {
		needed := n.total < min(least, room) || isObject && n.place.Requires(string(name))
		if n.total++; needed || n.total <= room/2 {
			key, place := entryAt(n.place, n.raw[0], name, n.total-1)
			c := newNode(n.raw[s.start:s.end], place)
			c.key, c.parent, c.needed = key, n, needed
			c.fixed = c.fixed || n.demands.Unique // Shortened items could be equal.
			n.children = append(n.children, c)
		}
	}
}

// entryAt returns the key and the place of a member by its name, or of an item by its index.
func entryAt(container schema.Place, kind byte, name []byte, index int) (string, schema.Place) {
	if kind == '{' {
		key := string(name)
		return key, container.Member(key)
	}
	return strconv.Itoa(index), container.Item(index)
}

func (n *node) pointer() string {
	if n.parent == nil {
		return ""
	}
	return childPointer(n.parent.pointer(), n.key)
}

// limits say how much a preview shows of each list, string and object, and to what depth.
type limits struct{ items, chars, members, depth int }

// A cut is a value of which a preview shows only the first entries or characters.
type cut struct {
	*node
	shown int
}

// byLoss returns the cuts that leave out the most first.
func byLoss(cuts []cut) []cut {
	lost := func(c cut) float64 { return float64(len(c.raw)) * float64(c.total-c.shown) / float64(c.total) }
	return slices.SortedStableFunc(slices.Values(cuts), func(a, b cut) int { return cmp.Compare(lost(b), lost(a)) })
}

// A shortened value is valid JSON.
type shortened struct {
	json []byte
	cuts []cut
}

// shorten returns as much of n as fits in room characters, or false if nothing does. It
// gives up the members of objects, and then depth, only if shorter lists and strings are
// not enough.
func (n *node) shorten(room int) (shortened, bool) {
	const all, deep = math.MaxInt, 64
	if room <= 0 {
		return shortened{}, false
	}
	if fits(n.raw, room) {
		return shortened{json: n.raw}, true
	}
	for _, scale := range []func(int) limits{
		func(i int) limits { return limits{1 + i, 80 + 20*i, all, deep} },
		func(i int) limits { return limits{1 + i, 80 + 20*i, 32 + i, deep} },
		func(i int) limits { return limits{1, 20, 1 + i, 4} },
		func(i int) limits { return limits{0, i, 0, 0} },
	} {
		if l, ok := n.largest(room, scale); ok {
			l, _ = n.largest(room, func(i int) limits { return limits{l.items + i, l.chars, l.members, l.depth} })
			l, _ = n.largest(room, func(i int) limits { return limits{l.items, l.chars + i, l.members, l.depth} })
			return n.write(shortened{}, room, l)
		}
	}
	return shortened{}, false
}

// largest returns the last limits on a scale with which n fits.
func (n *node) largest(room int, scale func(int) limits) (limits, bool) {
	var scratch shortened
	fits := func(i int) (ok bool) {
		scratch, ok = n.write(scratch, room, scale(i))
		return ok
	}
	if !fits(0) {
		return limits{}, false
	}
	return scale(sort.Search(room, func(i int) bool { return !fits(i + 1) })), true
}

// write uses the memory of an earlier attempt.
func (n *node) write(earlier shortened, room int, l limits) (shortened, bool) {
	w := writer{limits: l, room: room, left: room, json: earlier.json[:0], cuts: earlier.cuts[:0]}
	w.value(n, 0)
	return shortened{json: w.json, cuts: w.cuts}, w.left >= 0
}

// A writer stops once left is negative.
type writer struct {
	limits
	room, left int
	json       []byte
	cuts       []cut
}

func (w *writer) add(text ...byte) {
	if len(text) > w.left*utf8.UTFMax {
		w.left = -1
		return
	}
	w.json, w.left = append(w.json, text...), w.left-charsIn(text)
}

func (w *writer) value(n *node, depth int) {
	switch {
	case !n.fixed && isContainer(n.raw[0]):
		w.container(n, depth)
	case !n.fixed && n.raw[0] == '"' && len(n.raw)-len(`""`) > w.chars:
		w.string(n)
	default:
		w.add(n.raw...)
	}
}

func (w *writer) string(n *node) {
	n.parse(w.room)
	shown, mark := max(w.chars, min(n.demands.MinLength, n.total)), "…"
	if n.demands.Base64 { // It must still decode.
		shown, mark = (shown+3)/4*4, ""
	}
	if shown+chars(mark) >= n.total {
		w.add(n.raw...)
		return
	}
	w.cuts = append(w.cuts, cut{n, shown})
	start := len(w.json)
	w.json = jsonx.AppendString(w.json, firstChars(n.text, min(shown, w.room)))
	w.json = append(append(w.json[:len(w.json)-1], mark...), '"')
	w.left -= charsIn(w.json[start:])
}

func (w *writer) container(n *node, depth int) {
	n.parse(w.room)
	isObject, limit := n.raw[0] == '{', w.items
	if isObject {
		limit = w.members
	}
	if depth >= w.depth {
		limit = 0
	}
	w.add(n.raw[0])
	shown := 0
	for _, c := range n.children {
		if w.left < 0 || shown >= limit && !c.needed && !isObject {
			break
		}
		if shown >= limit && !c.needed {
			continue
		}
		if shown++; shown > 1 {
			w.add(',')
		}
		if isObject {
			w.add(append(jsonx.AppendString(nil, c.key), ':')...)
		}
		w.value(c, depth+1)
	}
	w.add(n.raw[len(n.raw)-1])
	if shown < n.total {
		w.cuts = append(w.cuts, cut{n, shown})
	}
}
