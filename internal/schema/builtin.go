package schema

import (
	"encoding/json"
	"math"
	"math/big"
	"reflect"
	"strconv"
	"time"
)

const durationUnit = "A duration in nanoseconds."

// special returns the node of a type that is not encoded by its kind, or nil.
func special(t reflect.Type, use Use) *node {
	switch t {
	case timeType:
		n := typed("string")
		n.setText("format", "date-time")
		n.format = goTime
		return n
	case reflect.TypeFor[time.Duration]():
		n := integerNode(64, true)
		n.setText("description", durationUnit)
		return n
	case reflect.TypeFor[json.Number]():
		return typed("number")
	case reflect.TypeFor[big.Int]():
		n := typed("integer")
		if use != Output { // Reading one takes time by the square of its length.
			n.minimum, n.maximum = newBound("-1e1000"), newBound("1e1000")
		}
		return n
	}
	switch {
	case use.isCustom(t):
		n := newNode()
		n.ownForm = hasOwnForm(t)
		return n
	case use.isText(t):
		return typed("string")
	}
	return nil
}

func (u Use) isCustom(t reflect.Type) bool {
	return u == Output && writesJSON(t) || u != Output && readsJSON(t)
}

func (u Use) isText(t reflect.Type) bool {
	return u == Output && writesText(t) || u != Output && readsText(t)
}

// integerNode enforces a Go type's range, and publishes the limits that a
// float64 holds exactly.
func integerNode(bits int, signed bool) *node {
	n := typed("integer")
	low, high := "0", strconv.FormatUint(math.MaxUint64>>(64-bits), 10)
	if signed {
		low, high = strconv.FormatInt(math.MinInt64>>(64-bits), 10), strconv.FormatInt(math.MaxInt64>>(64-bits), 10)
	}
	n.minimum, n.maximum = newBound(low), newBound(high)
	if bits < 64 || !signed {
		n.record("minimum", []byte(low))
	}
	if bits < 64 {
		n.record("maximum", []byte(high))
	}
	return n
}

func floatNode(bits int) *node {
	n, high := typed("number"), strconv.FormatFloat(math.MaxFloat64, 'g', -1, 64)
	if bits == 32 {
		high = strconv.FormatFloat(math.MaxFloat32, 'g', -1, 32)
	}
	n.minimum, n.maximum = newBound("-"+high), newBound(high)
	return n
}
