package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Limits on an error's text, in faults and in bytes.
const (
	maxFaults  = 20
	maxExcerpt = 60
	maxPath    = 160
	maxDetail  = 400
)

// faults is an error of one line a fault.
type faults []string

func (f faults) Error() string { return strings.Join(f, "\n") }

// A step is a key of an object or, if index is not negative, a place in an array.
type step struct {
	key   []byte
	index int
}

// located puts a path such as items[2].name before a message.
func located(path []step, message string) string {
	var b strings.Builder
	for _, s := range path {
		key := shorten(s.key, maxExcerpt)
		switch {
		case s.index >= 0:
			fmt.Fprintf(&b, "[%d]", s.index)
		case key == "" || strings.ContainsFunc(key, needsQuotes):
			fmt.Fprintf(&b, "[%q]", key)
		case b.Len() > 0:
			b.WriteString("." + key)
		default:
			b.WriteString(key)
		}
	}
	if b.Len() == 0 {
		return message
	}
	return shorten(b.String(), maxPath) + ": " + message
}

func needsQuotes(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' && r != '-'
}

// shorten cuts the middle out of long text, and keeps it on one line.
func shorten[S ~string | ~[]byte](text S, limit int) string {
	if len(text) > limit {
		head, tail := limit*2/3, len(text)-limit/3
		for head > 0 && !utf8.RuneStart(text[head]) {
			head--
		}
		for tail < len(text) && !utf8.RuneStart(text[tail]) {
			tail++
		}
		return shorten(text[:head], limit) + "…" + shorten(text[tail:], limit)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, string(text))
}

// An excerpt shows a JSON value in a message.
type excerpt []byte

func (e excerpt) String() string { return shorten(e, maxExcerpt) }

func quote(key string) string { return strconv.Quote(shorten(key, maxExcerpt)) }

// listing joins up to maxDetail bytes of n entries, and counts the rest.
func listing(n int, entry func(int) string) string {
	var b strings.Builder
	for i := range n {
		if b.Len() > maxDetail {
			return fmt.Sprintf("%s and %d more", b.String(), n-i)
		}
		if i > 0 {
			b.WriteString(", ")
		}
		b.WriteString(shorten(entry(i), maxExcerpt))
	}
	return b.String()
}

// String describes the values that n takes.
func (n *node) String() string {
	switch {
	case n.ref != nil:
		return n.ref.String()
	case n.enum != nil:
		return "one of " + listing(len(n.enum), func(i int) string { return string(n.enum[i].raw) })
	case n.format != nil:
		return n.format.phrase
	case n.kinds == kindAny:
		return "a value"
	}
	return n.kinds.String()
}

// validKeys describes the keys that some nodes declare.
type validKeys []*node

func (nodes validKeys) String() string {
	var keys []string
	for _, n := range nodes {
		for _, p := range n.properties {
			keys = append(keys, quote(p.name))
		}
		if n.rules != nil {
			for _, p := range n.rules.patterns {
				keys = append(keys, "any that matches "+p.pattern.source)
			}
		}
	}
	if keys == nil {
		return "no keys are allowed here"
	}
	return "the valid keys are " + listing(len(keys), func(i int) string { return keys[i] })
}

// describe words the limit that a length of n breaks.
func (s span) describe(n int, unit string) string {
	word, limit := "at most", s.max
	if s.capped && s.min == s.max {
		word = "exactly"
	} else if n < s.min {
		word, limit = "at least", s.min
	}
	if limit != 1 {
		unit += "s"
	}
	return fmt.Sprintf("%s %d %s", word, limit, unit)
}

// fault records what is wrong with the current value. A trial only weighs it.
func (c *checker) fault(format string, args ...any) error {
	c.faultCount++
	if t := &c.trial; t.patience > 0 {
		if len(c.path) <= t.depth+1 {
			t.distance += nearFault
		}
		if c.faultCount >= t.patience {
			return errEnoughFaults
		}
		return nil
	}
	if c.faultCount > maxFaults {
		return errEnoughFaults
	}
	line := located(c.path, fmt.Sprintf(format, args...))
	if c.note != "" {
		line += " (" + c.note + ")"
	}
	if !slices.Contains(c.faults, line) {
		c.faults = append(c.faults, line)
	}
	return nil
}

func (c *checker) childFault(at step, format string, args ...any) error {
	c.path = append(c.path, at)
	defer c.leave()
	return c.fault(format, args...)
}

// unexpected records a value of the wrong type, or one that is not in an enum.
func (c *checker) unexpected(n *node, got []byte) error {
	if c.trial.patience > 0 {
		c.trial.weigh(n, c.path, got)
		return c.fault("")
	}
	return c.fault("expected %v, got %s", n, excerpt(got))
}
