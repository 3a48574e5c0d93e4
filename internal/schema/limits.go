package schema

import (
	"time"

	"github.com/tenon/tenon/internal/jsonx"
)

// DefaultMaxValues is the default of [Options.MaxValues].
const DefaultMaxValues = 1 << 20

const (
	// maxDefaults and maxDefaultBytes bound what defaults add to one value.
	maxDefaults     = 500_000
	maxDefaultBytes = 16 << 20
	// maxStructBytes bounds the structs that one value is decoded into, unless
	// Options.MaxValues is raised. Each {} costs a whole struct.
	maxStructBytes = 128 << 20
)

// Work is counted in bytes that are read again, under keywords such as anyOf.
const (
	walkCost   = 32 // Of starting on a value.
	digestCost = 8  // For each byte.
)

// allowedWork lets a small value be read hundreds of times, and a large one dozens.
func allowedWork(size int) int64 { return 32<<20 + 256*int64(min(size, 2<<20)) + 16*int64(size) }

// A budget counts what one check uses, and aborts its report at a limit.
type budget struct {
	report
	maxValues int // Negative if it is lifted.

	work                           int64         // What is left.
	patternTime                    time.Duration // Taken by patterns that backtrack.
	linearSteps                    int64         // The most that the other patterns can have taken.
	linearTime                     time.Duration // Left for them.
	values, defaults, defaultBytes int
	structBytes                    int64
}

func (b *budget) spend(work int) error {
	if b.work -= int64(work); b.work < 0 {
		return b.abort("the value is too large or nested too deeply to check against this schema's alternatives")
	}
	return nil
}

// countDefault charges a default that is about to be added.
func (b *budget) countDefault(member []byte) error {
	b.defaults++
	if b.defaultBytes += len(member); b.defaults > maxDefaults || b.defaultBytes > maxDefaultBytes {
		return b.abort("filling in defaults would add more than %d values or %d MiB; send fewer items", maxDefaults, maxDefaultBytes>>20)
	}
	return nil
}

// countStruct charges the struct that the next object will be decoded into.
func (b *budget) countStruct(n *node) error {
	limit := maxStructBytes * int64(min(max(b.maxValues/DefaultMaxValues, 1), 1<<20))
	if b.structBytes += int64(n.goSize); b.structBytes > limit && b.maxValues >= 0 {
		return b.abort("the objects would take more than %d MiB of memory; send fewer items", limit>>20)
	}
	return nil
}

// countValues charges the values in JSON that a string holds. It stops at a syntax error.
func (b *budget) countValues(text []byte) error {
	if b.maxValues < 0 {
		return nil
	}
	r := jsonx.NewReader(text, true)
	defer r.Close()
	for {
		token, err := r.ReadToken()
		if err != nil {
			return nil
		}
		within, position := r.StackIndex(r.StackDepth())
		if kind := token.Kind(); kind == '}' || kind == ']' || within == '{' && position%2 == 1 {
			continue
		}
		if b.values++; b.values > b.maxValues {
			return b.abort("the JSON within strings holds more than %d values", b.maxValues)
		}
	}
}
