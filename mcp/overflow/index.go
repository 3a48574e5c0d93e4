package overflow

import (
	"encoding/binary"
	"hash/crc32"
	"unicode/utf8"
)

// An index says where things are in a text, so that a reader need not load all of it. What grows
// with the number of blocks or members is in tables, which are loaded in parts too.
type index struct {
	Runs       []run     `json:"runs"` // Their entries are characters.
	Blocks     int       `json:"blocks,omitzero"`
	JSONBlocks int       `json:"jsonBlocks,omitzero"`
	Largest    int       `json:"largest,omitzero"` // The number of the largest JSON block, from 1.
	RowsAt     int       `json:"rowsAt,omitzero"`  // In the tables. Each block has a row.
	Large      []outline `json:"large,omitzero"`   // The large JSON blocks.
}

// A row holds the start and the end of a block's JSON, or zeros.
const rowBytes = 2 * 4

// An indexer writes the tables of one record.
type indexer struct{ tables []byte }

// index takes an outline for each block, which is zero if that is not JSON.
func (w *indexer) index(runs []run, blocks []outline, largest int) index {
	x := index{Runs: runs, Largest: largest, RowsAt: len(w.tables)}
	if largest == 0 {
		return x
	}
	x.Blocks = len(blocks)
	for _, o := range blocks {
		w.tables = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(w.tables, uint32(o.Start)), uint32(o.End))
		if o.End > 0 {
			x.JSONBlocks++
		}
		if o.End-o.Start > largeBytes {
			x.Large = append(x.Large, o)
		}
	}
	return x
}

// runsOf divides valid UTF-8.
func runsOf[T string | []byte](text T) (runs []run) {
	for start, end := 0, 0; end < len(text); start = end {
		for end = min(start+runBytes, len(text)); end < len(text) && !utf8.RuneStart(text[end]); {
			end++
		}
		runs = append(runs, run{End: end, Entries: charsIn(text[start:end])})
	}
	return runs
}

// mostLoaded returns the size of the largest piece of JSON that a reader can load.
func (x *index) mostLoaded() int {
	most := largeBytes
	for i := range x.Large {
		most = max(most, x.Large[i].mostLoaded())
	}
	return most
}

// A nameTable finds the runs of a large object that may have a name. The name's hash picks a
// bucket. There, each member has two more bytes of its hash, and two for the number of its run.
type nameTable [][]byte

func hashName(name []byte, buckets int) (bucket int, check uint16) {
	sum := crc32.ChecksumIEEE(name)
	return int(sum&0xffff) % buckets, uint16(sum >> 16)
}

func (t nameTable) add(name []byte, run int) {
	bucket, check := hashName(name, len(t))
	t[bucket] = binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(t[bucket], check), uint16(run))
}

// names writes a table, and returns where each bucket starts and the last one ends.
func (w *indexer) names(t nameTable) []int {
	bounds := []int{len(w.tables)}
	for _, bucket := range t {
		w.tables = append(w.tables, bucket...)
		bounds = append(bounds, len(w.tables))
	}
	return bounds
}
