package schema

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// A digest stands for a JSON value. Values that JSON Schema calls equal, such as
// 1 and 1.0, or objects with their keys in another order, have the same one.
type digest [16]byte

func digestOf(value []byte) digest {
	r := jsonx.NewReader(value, true)
	defer r.Close()
	return readDigest(r)
}

// readDigest reads one value, which is known to be valid.
func readDigest(r *jsonx.Reader) digest {
	var buf [128]byte
	kind := byte(r.PeekKind())
	text := append(buf[:0], kind)
	switch kind {
	case '{':
		var members [][32]byte
		_, _ = r.Open()
		for r.PeekKind() == '"' {
			name, value := readDigest(r), readDigest(r)
			members = append(members, [32]byte(append(name[:], value[:]...)))
		}
		_, _ = r.ReadToken()
		slices.SortFunc(members, func(a, b [32]byte) int { return bytes.Compare(a[:], b[:]) })
		for _, member := range members {
			text = append(text, member[:]...)
		}
	case '[':
		_, err := r.Open()
		for err == nil && r.PeekKind() != ']' && r.PeekKind() != 0 {
			item := readDigest(r)
			sum := sha256.Sum256(append(text, item[:]...)) // Chained, so that a long array needs no memory.
			text = append(text[:1], sum[:]...)
		}
		_, _ = r.ReadToken()
	case '"':
		raw, _ := r.Value()
		text = unquote(text, raw)
	case '0':
		raw, _ := r.Value()
		d := parseDecimal(nil, raw)
		text = append(binary.BigEndian.AppendUint64(append(text, byte(d.sign)), uint64(d.exponent)), d.digits...)
	default:
		_ = r.SkipValue()
	}
	sum := sha256.Sum256(text)
	return digest(sum[:])
}
