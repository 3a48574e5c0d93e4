package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
)

var checkers = sync.Pool{New: func() any { return new(checker) }}

// check runs a pooled checker on one value, and words its outcome.
func check(n *node, data []byte, m mode) (Checked, error) {
	c := checkers.Get().(*checker)
	defer c.release()
	c.mode, c.work, c.linearTime = m, allowedWork(len(data)), allowedLinearTime(len(data))
	c.MaxDepth, c.maxValues = cmp.Or(m.MaxDepth, jsonx.DefaultMaxDepth), cmp.Or(m.MaxValues, DefaultMaxValues)
	switch err := c.document(n, data); {
	case err == nil && c.faults == nil:
		checked := c.edits.both(data)
		checked.StructBytes = int(min(c.structBytes, math.MaxInt32))
		return checked, nil
	case err == nil:
		return Checked{Given: c.edits.apply(data, 0, false)}, c.faults
	case errors.Is(err, errAborted):
		return Checked{Given: data}, c.faults
	case errors.Is(err, errEnoughFaults):
		return Checked{Given: data}, append(c.faults, err.Error())
	case errors.Is(err, jsonx.ErrTooDeep):
		return Checked{Given: data}, append(c.faults, fmt.Sprintf("the value is nested more than %d levels deep", c.MaxDepth))
	default:
		return Checked{Given: data}, faults{"invalid JSON: " + shorten(err.Error(), maxDetail)}
	}
}

func (c *checker) release() {
	clear(c.path[:cap(c.path)])
	path := c.path[:0]
	*c = checker{seen: c.seen[:0]}
	c.path = path
	checkers.Put(c)
}
