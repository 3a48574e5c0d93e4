package schema

import (
	"errors"
	"io"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// maxPatternTime bounds the patterns that need backtracking, for all strings of one value.
const maxPatternTime = time.Second

// untimedSteps is how much work linear patterns do for one value before they are timed. A step
// is one instruction on one byte. Linear is not always quick: [a-z]{1,1000}$ has 2,000 instructions.
const untimedSteps = 1 << 22

// allowedLinearTime is about ten times what a usual pattern takes for a value of that size.
func allowedLinearTime(size int) time.Duration {
	return 2*time.Second + time.Duration(size)*time.Microsecond
}

// isFake reports whether now comes from testing/synctest, whose times have no monotonic
// reading. That clock stands still during a match, so no timeout could end one, and
// regexp2's timer goroutine would outlive the test and make it panic.
func isFake(now time.Time) bool { return now == now.Round(0) } //nolint:staticcheck // Equal ignores the monotonic reading.

// matches fails the whole check if a pattern takes too long. Counting that as a
// mismatch would let the value through a "not".
func (b *budget) matches(p *pattern, text []byte) (bool, error) {
	if p.linear != nil {
		return b.matchesLinear(p, text)
	}
	start, re := time.Now(), p.backtracking
	if isFake(start) {
		re = p.untimed()
	}
	matched, err := re.MatchString(string(text))
	if errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		return false, b.abort("a string of %d bytes is too long to check against the pattern %s", len(text), shorten(p.source, maxDetail))
	}
	if b.patternTime += time.Since(start); err != nil || b.patternTime > maxPatternTime {
		return false, b.abortPattern(p)
	}
	return matched, nil
}

func (b *budget) abortPattern(p *pattern) error {
	return b.abort("it takes too long to check against the pattern %s", shorten(p.source, maxDetail))
}

func (b *budget) matchesLinear(p *pattern, text []byte) (matched bool, _ error) {
	steps := p.instructions * int64(len(text))
	if b.linearSteps += steps; b.linearSteps <= untimedSteps {
		return p.linear.Match(text), nil
	}
	start := time.Now()
	if steps <= untimedSteps {
		matched = p.linear.Match(text)
	} else {
		matched = p.linear.MatchReader(&timedReader{text: text, deadline: start.Add(b.linearTime)})
	}
	if b.linearTime -= time.Since(start); b.linearTime <= 0 {
		return false, b.abortPattern(p)
	}
	return matched, nil
}

// A timedReader ends its text early at a deadline, which is the only way to stop a regexp.
type timedReader struct {
	text     []byte
	deadline time.Time
	runes    int
}

func (r *timedReader) ReadRune() (rune, int, error) {
	if r.runes++; r.runes%1024 == 0 && time.Now().After(r.deadline) {
		r.text = nil
	}
	if len(r.text) == 0 {
		return 0, 0, io.EOF
	}
	c, size := utf8.DecodeRune(r.text)
	r.text = r.text[size:]
	return c, size, nil
}
