package uritmpl

import (
	"math"
	"strings"
)

// How well an offer fits a URI. A template's rank grows with its literals.
const (
	rankScheme = iota + 1
	rankHead
	rankTemplate
	rankFixed = math.MaxInt
)

// A Choice picks the case of a URI's scheme and host from what is declared. A fixed URI wins,
// and then the most specific template. Among equals, the URI's own case wins.
type Choice struct {
	uri, best string
	rank      int
}

// Choose returns a URI in the case that fits best among the offers, or else as it is. A URI
// with escapes is also offered decoded, since a template's handler cannot tell the two apart.
func Choose(uri string, offer func(*Choice)) string {
	c := Choice{uri: uri, best: uri}
	offer(&c)
	if flat := Flat.Of(uri).text; flat != uri && c.rank != rankFixed {
		decoded := Choice{uri: flat, best: flat}
		if offer(&decoded); decoded.rank > c.rank {
			return withHead(uri, Decode(decoded.best[:headEnd(decoded.best)]))
		}
	}
	return c.best
}

// URI returns the URI whose case is chosen.
func (c *Choice) URI() string { return c.uri }

func (c *Choice) offer(spelling string, rank int) {
	if rank > c.rank || rank == c.rank && c.best != c.uri && (spelling == c.uri || spelling < c.best) {
		c.best, c.rank = spelling, rank
	}
}

func (c *Choice) offerHead(declared string, rank int) {
	head := Decode(declared[:headEnd(declared)])
	if recased, fits := (Head{text: head, folded: foldHead(head)}).Recase(c.uri); fits {
		c.offer(recased, rank)
	}
}

// Fixed offers the case of a resource whose [Key] is that of the URI.
func (c *Choice) Fixed(declared string) { c.offerHead(declared, rankFixed) }

// Beside offers the case of a URI that has the same scheme and host. Any template that fits wins over it.
func (c *Choice) Beside(declared string) { c.offerHead(declared, rankHead) }

// Template offers the case of a template, if the URI fits it or is its text.
func (c *Choice) Template(t *Template) {
	if len(c.uri) == len(t.text) && strings.Contains(c.uri, "{") && Fold(c.uri) == Fold(t.text) {
		c.offer(t.text, rankFixed)
	}
	rank := rankTemplate + t.Literals
	if rank < c.rank {
		return
	}
	switch recased, fits := t.head.Recase(c.uri); {
	case !fits && t.head.text != "":
	case t.fits(c.uri):
		c.offer(c.uri, rank)
	case recased != c.uri && t.fits(recased):
		c.offer(recased, rank)
	}
}

func (t *Template) fits(uri string) bool {
	_, ok := t.Match(uri)
	return ok
}

// HasCapitals reports whether the template has one in its scheme or host.
func (t *Template) HasCapitals() bool { return t.head.hasCapitals() }

// HostVaries reports whether the template has a variable in its scheme or authority.
func (t *Template) HostVaries() bool {
	return t.head.open || t.head.text == "" || strings.Contains(t.head.text, variable)
}
