// Package sse writes and reads server-sent events.
package sse

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// Comment keeps a quiet stream open; readers ignore it.
const Comment = ":\n\n"

// An Event is one server-sent event.
type Event struct {
	Name  string
	ID    string
	Retry time.Duration
	Data  []byte
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// Append appends e to dst. No text in e can start another field or event.
func Append(dst []byte, e Event) []byte {
	dst = appendFields(dst, e)
	for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
		for part := range bytes.SplitSeq(bytes.TrimSuffix(line, []byte("\r")), []byte("\r")) {
			dst = append(append(append(dst, "data: "...), part...), '\n')
		}
	}
	return append(dst, '\n')
}

// End follows the data of an event that AppendStart began.
const End = "\n\n"

// AppendStart appends what comes before an event's data, which must be one line.
func AppendStart(dst []byte, e Event) []byte { return append(appendFields(dst, e), "data: "...) }

// IsOneLine reports whether data can be written after AppendStart.
func IsOneLine(data []byte) bool {
	return bytes.IndexByte(data, '\n') < 0 && bytes.IndexByte(data, '\r') < 0
}

func appendFields(dst []byte, e Event) []byte {
	if e.Name != "" {
		dst = append(dst, "event: "+lineBreaks.Replace(e.Name)+"\n"...)
	}
	if e.ID != "" {
		dst = append(dst, "id: "+lineBreaks.Replace(e.ID)+"\n"...)
	}
	if e.Retry > 0 {
		dst = append(dst, "retry: "+strconv.FormatInt(e.Retry.Milliseconds(), 10)+"\n"...)
	}
	return dst
}
