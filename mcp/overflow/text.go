package overflow

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// text opens a string as the text that it holds, and a number or a literal as it is written.
func (v *value) text() *document {
	d := &document{ctx: v.doc.ctx}
	var src io.ReaderAt
	if v.Runs == nil {
		text, isString := jsonx.String(v.raw())
		if !isString {
			text = string(v.raw())
		}
		src, d.size, d.index.Runs = strings.NewReader(text), len(text), runsOf(text)
	} else {
		for _, r := range v.Runs {
			d.size += r.Bytes
			d.index.Runs = append(d.index.Runs, run{End: d.size, Entries: r.Entries})
		}
		src = &stringReader{value: v, decoded: d.index.Runs}
	}
	d.src = io.NewSectionReader(src, 0, int64(d.size))
	return d
}

// stringRun loads and decodes one run of a large string.
func (v *value) stringRun(i int) string {
	start := v.Start + 1
	if i > 0 {
		start = v.Runs[i-1].End
	}
	raw := v.doc.load(span{start - 1, v.Runs[i].End + 1})
	if len(raw) < len(`""`) {
		return ""
	}
	raw[0], raw[len(raw)-1] = '"', '"'
	text, _ := jsonx.String(raw)
	return text
}

// A stringReader decodes a large string one run at a time.
type stringReader struct {
	value   *value
	decoded []run // Their ends are in the decoded text.

	start  int // Of latest.
	latest string
}

func (r *stringReader) ReadAt(p []byte, offset int64) (n int, err error) {
	for n < len(p) {
		at := int(offset) + n
		if at < r.start || at >= r.start+len(r.latest) {
			i, _ := slices.BinarySearchFunc(r.decoded, at+1, func(r run, end int) int { return r.End - end })
			r.latest, r.start = r.value.stringRun(i), r.decoded[i].End-r.value.Runs[i].Bytes
			if len(r.latest) != r.value.Runs[i].Bytes {
				r.value.doc.err = cmp.Or(r.value.doc.err, errDamaged)
				return n, r.value.doc.err
			}
		}
		n += copy(p[n:], r.latest[at-r.start:])
	}
	return n, nil
}
