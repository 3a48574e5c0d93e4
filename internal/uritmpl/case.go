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

// HasCapitals reports whether [Fold] would change the head.
func (h Head) HasCapitals() bool { return h.text != h.folded }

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

// Recase returns a URI that fits the template only in another case, in that case. For the
// template's own text in another case, it returns that text. Otherwise it returns uri.
func (t *Template) Recase(uri string) string {
	if t.isSpelled(uri) {
		return t.text
	}
	if recased, _ := t.head.Recase(uri); recased != uri && t.fits(recased) && !t.fits(uri) {
		return recased
	}
	return uri
}

// MayFit is a quick check of the scheme and the host. It is true wherever Match or Recase finds a fit.
func (t *Template) MayFit(uri string) bool {
	_, fits := t.head.Recase(uri)
	return fits || t.head.text == "" || t.isSpelled(uri)
}

func (t *Template) isSpelled(text string) bool {
	return len(text) == len(t.text) && strings.Contains(text, "{") && Fold(text) == Fold(t.text)
}

func (t *Template) fits(uri string) bool {
	_, ok := t.Match(uri)
	return ok
}

// RecaseAmong is [Template.Recase] for the most specific of the templates of some items that
// fits. Among equals, one that fits as it is wins, and then the first.
func RecaseAmong[T any](items []T, template func(T) *Template, uri string) string {
	best, literals := uri, -1
	for _, item := range items {
		if t := template(item); t.Literals > literals {
			if recased := t.Recase(uri); recased != uri {
				best, literals = recased, t.Literals
			}
		}
	}
	if best != uri && slices.ContainsFunc(items, func(item T) bool { return template(item).Literals >= literals && template(item).fits(uri) }) {
		return uri
	}
	return best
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
	if !h.HasCapitals() || len(h.text) > maxHeadBytes {
		return
	}
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.set == nil {
		hs.set = map[Head]struct{}{}
	}
	hs.set[h] = struct{}{}
	for other := range hs.set {
		if len(hs.set) <= maxHeads {
			break
		}
		if other != h {
			delete(hs.set, other)
		}
	}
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
