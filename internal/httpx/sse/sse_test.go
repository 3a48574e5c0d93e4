package sse_test

import (
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tenon/tenon/internal/httpx/sse"
)

func readAll(r io.Reader, limit int) ([]sse.Event, error) {
	var events []sse.Event
	for reader := sse.NewReader(r, limit); ; {
		e, err := reader.Next()
		if err != nil {
			return events, err
		}
		events = append(events, e)
	}
}

func TestRead(t *testing.T) {
	two := []sse.Event{{Name: "e", Data: []byte("a\nb")}, {Data: []byte("c")}}
	for stream, want := range map[string][]sse.Event{
		"event: e\ndata: a\ndata: b\n\ndata: c\n\n":                     two,
		"event: e\r\ndata: a\r\ndata: b\r\n\r\ndata: c\r\n\r\n":         two,
		"event: e\rdata: a\rdata: b\r\rdata: c\r\r":                     two,
		"\ufeffevent:e\n: note\ndata:a\nx: y\ndata:b\n\n\n\ndata:c\n\n": two,
		sse.Comment + "id: 1\nretry: 500\ndata: \n\n":                   {{ID: "1", Retry: 500 * time.Millisecond}},
		"data\ndata\n\n":                      {{Data: []byte("\n")}},
		"data:  a: b\n\n":                     {{Data: []byte(" a: b")}},
		"id: a\x00\nretry: -1\ndata: a\n\n":   {{Data: []byte("a")}},
		"data: a\n\nid: 2\ndata: cut short\n": {{Data: []byte("a")}},
	} {
		for _, r := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			got, err := readAll(r, 0)
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || !errors.Is(err, io.EOF) {
				t.Errorf("%q: %v\n%s", stream, err, diff)
			}
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("a", len(p))), nil }

func TestLimitCountsOnlyData(t *testing.T) {
	for stream, want := range map[string]error{
		"id: 123456\ndata: 12345\n\n": io.EOF,
		"data: 12\ndata: 45\n\n":      io.EOF,
		"data: 123456\n\n":            sse.ErrTooLarge,
		"data: 123\ndata: 56\n\n":     sse.ErrTooLarge,
	} {
		if _, err := readAll(strings.NewReader(stream), 5); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", stream, err, want)
		}
	}
	if _, err := readAll(endless{}, 5); !errors.Is(err, sse.ErrTooLarge) {
		t.Errorf("an endless line: %v", err)
	}
}

func TestWrittenTextStaysOneEvent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", "\n", "\r", "\r\n", ":", "data: ", "id: 9", "é"}
	text := func() (s string) {
		for range rng.IntN(8) {
			s += pieces[rng.IntN(len(pieces))]
		}
		return s + "."
	}
	oneLine, newlines := strings.NewReplacer("\r", "", "\n", ""), strings.NewReplacer("\r\n", "\n", "\r", "\n")
	for range 2000 {
		name, id, data := text(), text(), text()
		stream := sse.Append(nil, sse.Event{Name: name, ID: id, Retry: time.Second, Data: []byte(data)})
		got, _ := readAll(strings.NewReader(string(stream)), 0)
		want := []sse.Event{{Name: oneLine.Replace(name), ID: oneLine.Replace(id), Retry: time.Second, Data: []byte(newlines.Replace(data))}}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("%q:\n%s", stream, diff)
		}
	}
}

func TestRetryHoldsUntilAValidOneFollows(t *testing.T) {
	for stream, want := range map[string]time.Duration{
		"data: a\n\n":                           time.Second,
		"retry: 0\n\n":                          0,
		"retry: 500\n":                          500 * time.Millisecond,
		"retry: 500\n\nretry: 1s\nretry:+2\n\n": 500 * time.Millisecond,
	} {
		r := sse.NewReader(strings.NewReader(stream), 0)
		r.Retry = time.Second
		for err := error(nil); err == nil; {
			_, err = r.Next()
		}
		if r.Retry != want {
			t.Errorf("%q: got %v, want %v", stream, r.Retry, want)
		}
	}
}
