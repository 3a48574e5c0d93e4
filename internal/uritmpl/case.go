package uritmpl

import (
	"slices"
	"strings"
	"sync"
)

// The scheme and the host of a URI ignore the case of ASCII letters (RFC 3986, 6.2.2.1). The
// functions here change only that case, so a URI keeps its escapes.

// Fold returns a URI with its scheme and host in lower case.
func Fold(uri string) string {
	head := Decode(uri[:headEnd(uri)])
	if folded := foldHead(head); folded != head {
		return withHead(uri, folded)
	}
	return uri
}

// IsLower reports whether a URI has no capital in its scheme and host, also once it is decoded.
func IsLower(uri string) bool {
	flat := Flat.Of(uri).text
	return Fold(uri) == uri && Fold(flat) == flat
}

// Key is the same for all spellings of a URI that differ in case, or as the Loose form allows.
func Key(uri string) string { return Loose.Of(Fold(uri)).text }

// headEnd returns where the scheme and the authority end. It is 0 if there is no scheme.
func headEnd(uri string) int {
	colon := strings.IndexAny(uri, ":/?#")
	if colon < 0 || uri[colon] != ':' {
		return 0
	}
	authority, ok := strings.CutPrefix(uri[colon:], "://")
	if !ok {
		return colon + 1
	}
	if end := strings.IndexAny(authority, "/?#"); end >= 0 {
		return len(uri) - len(authority) + end
	}
	return len(uri)
}

// foldHead takes a decoded head, and keeps the case of its userinfo.
func foldHead(head string) string {
	if !strings.ContainsFunc(head, isCapital) {
		return head
	}
	folded, colon, at := []byte(head), strings.IndexByte(head, ':'), strings.LastIndexByte(head, '@')
	for i, c := range folded {
		if isCapital(rune(c)) && (i < colon || i > at) {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

func isCapital(r rune) bool { return 'A' <= r && r <= 'Z' }

// withHead gives a URI the letters of a decoded head that differs from its own only in case.
func withHead(uri, head string) string {
	if !strings.Contains(uri[:len(head)], "%") {
		return head + uri[len(head):]
	}
	text := make([]byte, 0, len(uri))
	for _, want := range []byte(head) {
		c, size := firstByte(uri)
		if c == want {
			text = append(text, uri[:size]...)
		} else {
			text = append(text, want)
		}
		uri = uri[size:]
	}
	return string(text) + uri
}

// A Head is the scheme and the authority of a declared URI or template. It is comparable.
type Head struct {
	// text is decoded, with variable in place of each expression.
	text, folded string
	// open says that the authority may go on after the text.
	open bool
}

const variable = "\x00"

// HeadOf returns the head of a URI or a template. It ends at an expression that could hold
// a slash, since what follows may be a path.
func HeadOf(declared string) Head {
	const unknown = "/\x01"
	if strings.Contains(declared, "{") {
		declared = expression.ReplaceAllStringFunc(declared, func(text string) string {
			switch {
			case strings.ContainsAny(text[1:2], "/?#"):
				return "/"
			case strings.ContainsAny(text[1:2], "+.;&") || strings.Contains(text, "*"):
				return unknown
			}
			return variable
		})
	}
	end := headEnd(declared)
	text := strings.Clone(Decode(declared[:end]))
	return Head{text, foldHead(text), strings.HasPrefix(declared[end:], unknown)}
}

func (h Head) hasCapitals() bool { return h.text != h.folded }

// Recase returns a URI with the head's literals in their declared case, and whether its
// scheme and authority fit the head. A variable keeps its case.
func (h Head) Recase(uri string) (_ string, fits bool) {
	sent := Decode(uri[:headEnd(uri)])
	if sent == h.text {
		return uri, true
	}
	folded, recased, from, done := foldHead(sent), sent, 0, 0
	for literal := range strings.SplitSeq(h.folded, variable) {
		at, isLast := 0, done+len(literal) == len(h.folded)
		switch {
		case from > len(sent):
			return uri, false
		case done > 0 && isLast && !h.open:
			at = len(sent) - len(literal)
		case done > 0:
			at = from + strings.Index(folded[from:], literal)
		}
		end := at + len(literal)
		if at < from || !strings.HasPrefix(folded[at:], literal) || isLast && !h.open && end < len(sent) {
			return uri, false
		}
		if declared := h.text[done : done+len(literal)]; sent[at:end] != declared {
			recased = recased[:at] + declared + recased[end:]
		}
		from, done = end+1, done+len(literal)+len(variable) // A variable is not empty.
	}
	if recased == sent {
		return uri, true
	}
	return withHead(uri, recased), true
}

// A Heads holds at most maxHeads, of at most maxHeadBytes each.
const maxHeads, maxHeadBytes = 1024, 512

// Heads remembers the heads with capitals of URIs that cannot all be kept. It is safe for
// concurrent use, and its zero value is ready.
type Heads struct {
	mu  sync.Mutex
	set map[Head]struct{}
}

// Add may drop another head, at random.
func (hs *Heads) Add(h Head) {
	if !h.hasCapitals() || len(h.text) > maxHeadBytes {
		return
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	put(&hs.set, h, struct{}{}, maxHeads)
}

// Spellings returns the other cases in which a URI may have been declared: that of each
// head which it fits, and lower case.
func (hs *Heads) Spellings(uri string) (others []string) {
	add := func(spelling string, fits bool) {
		if fits && spelling != uri {
			others = append(others, spelling)
		}
	}
	folded := Fold(uri)
	add(folded, true)
	if scheme := strings.IndexByte(uri, ':'); scheme > 0 { // The host may be a variable.
		add(Fold(uri[:scheme+1])+uri[scheme+1:], true)
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for h := range hs.set {
		add(h.Recase(uri))
	}
	slices.Sort(others)
	return slices.Compact(others)
}
