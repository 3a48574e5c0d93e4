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
	if e.Name != "" {
		dst = append(dst, "event: "+lineBreaks.Replace(e.Name)+"\n"...)
	}
	if e.ID != "" {
		dst = append(dst, "id: "+lineBreaks.Replace(e.ID)+"\n"...)
	}
	if e.Retry > 0 {
		dst = append(dst, "retry: "+strconv.FormatInt(e.Retry.Milliseconds(), 10)+"\n"...)
	}
	for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
		for part := range bytes.SplitSeq(bytes.TrimSuffix(line, []byte("\r")), []byte("\r")) {
			dst = append(append(append(dst, "data: "...), part...), '\n')
		}
	}
	return append(dst, '\n')
}
