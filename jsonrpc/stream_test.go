package jsonrpc_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/jsonrpc"
)

const tooLarge = "\n(too large)"

func readLines(t *testing.T, r io.Reader, limit int) (lines []string) {
	t.Helper()
	var held [][]byte // Kept until the end, since the caller owns each.
	stream := jsonrpc.NewLineStream(r, io.Discard, &jsonrpc.LineOptions{MaxMessageBytes: limit})
	for {
		line, err := stream.Read()
		switch {
		case errors.Is(err, io.EOF):
			for _, line := range held {
				lines = append(lines, string(line))
			}
			return lines
		case errors.Is(err, jsonrpc.ErrTooLarge):
			line = []byte(tooLarge)
		case err != nil:
			t.Fatal(err)
		}
		held = append(held, line)
	}
}

func TestLines(t *testing.T) {
	const buffer = 64 << 10
	x := func(n int) string { return strings.Repeat("x", n) }
	for i, c := range []struct {
		in    string
		limit int
		want  []string
	}{
		{"\ufeffa\r\n\r\n \t\n\nb", 0, []string{"a", "b"}},
		{"\ufeff\r\na\n\ufeffb\n", 0, []string{"a", "b"}},
		{"\ufeffabc\r\nabcd\nabc", 3, []string{"abc", tooLarge, "abc"}},
		{x(3*buffer) + "\na\n" + x(3*buffer), 10, []string{tooLarge, "a", tooLarge}},
		{x(buffer-1) + "\r\n" + x(buffer) + "\na", buffer - 1, []string{x(buffer - 1), tooLarge, "a"}},
		{x(16<<20) + "\n" + x(16<<20+1) + "\na", 0, []string{x(16 << 20), tooLarge, "a"}},
		{x(17 << 20), -1, []string{x(17 << 20)}},
	} {
		if got := readLines(t, strings.NewReader(c.in), c.limit); !slices.Equal(got, c.want) {
			t.Errorf("case %d: got %.20q, want %.20q", i, got, c.want)
		}
	}
}

func TestLongLineIsRefusedBeforeItEnds(t *testing.T) {
	unending := io.MultiReader(strings.NewReader(strings.Repeat("x", 1<<20)), iotest.ErrReader(errors.New("read to the end")))
	_, err := jsonrpc.NewLineStream(unending, io.Discard, &jsonrpc.LineOptions{MaxMessageBytes: 100}).Read()
	if !errors.Is(err, jsonrpc.ErrTooLarge) || !strings.Contains(err.Error(), "100 bytes") {
		t.Error(err)
	}
}

func TestWriteKeepsAMessageOnOneLine(t *testing.T) {
	var out bytes.Buffer
	stream := jsonrpc.NewLineStream(nil, &out, nil)
	message := []byte("{\r\n\"a\":\"\\n\"\n}\n")
	if err := errors.Join(stream.Write(message), stream.Close()); err != nil {
		t.Fatal(err)
	}
	if out.String() != `{  "a":"\n" } `+"\n" || message[2] != '\n' {
		t.Errorf("wrote %q from %q", &out, message)
	}
	if stream.Write(message) == nil {
		t.Error("wrote after Close")
	}
}

func TestConcurrentWritesStayWholeAndInOrder(t *testing.T) {
	const writers, each = 8, 200
	var out bytes.Buffer
	stream := jsonrpc.NewLineStream(nil, &out, nil)
	var group sync.WaitGroup
	for w := range writers {
		group.Go(func() {
			for n := range each {
				if err := stream.Write(fmt.Appendf(nil, "%d %d %s", w, n, strings.Repeat("x", 20*n+1))); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if err := stream.Close(); err != nil {
		t.Fatal(err)
	}
	next := make([]int, writers)
	for line := range strings.Lines(out.String()) {
		var w, n int
		var padding string
		if _, err := fmt.Sscan(line, &w, &n, &padding); err != nil || n != next[w] || len(padding) != 20*n+1 {
			t.Fatalf("got %.40q, %v", line, err)
		}
		next[w]++
	}
	if slices.Min(next) != each {
		t.Errorf("lines of each writer: %v", next)
	}
}

func TestWriteTimeout(t *testing.T) {
	large := bytes.Repeat([]byte("x"), 1<<20)
	t.Run("a peer that stops is given up on", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			_, w := io.Pipe()
			stream, start := jsonrpc.NewLineStream(nil, w, nil), time.Now()
			defer stream.Close()
			var err error
			for range 3 {
				err = stream.Write(large)
			}
			if err == nil || !strings.Contains(err.Error(), "WriteTimeout") || time.Since(start) != 30*time.Second {
				t.Errorf("after %v: %v", time.Since(start), err)
			}
		})
	})
	t.Run("a slow one is not", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			stream := jsonrpc.NewLineStream(nil, w, nil)
			go func() {
				if err := errors.Join(stream.Write(large), stream.Write(large), stream.Write(large), stream.Close()); err != nil {
					t.Error(err)
				}
			}()
			var total int64
			for err := error(nil); err == nil; {
				time.Sleep(29 * time.Second)
				var n int64
				n, err = io.CopyN(io.Discard, r, 64<<10)
				total += n
			}
			if total != 3<<20+3 {
				t.Errorf("read %d bytes", total)
			}
		})
	})
}

// FuzzFraming holds the stream to a plain split of the input, however that
// arrives. Padding moves the input across the edge of the read buffer.
func FuzzFraming(f *testing.F) {
	f.Add("\ufeff{}\r\n\n[1]", uint16(0), 0)
	f.Add("a\r\nbbbbbb\n\ufeffccc\r\n \n", uint16(0), 3)
	f.Add("abc\r\nd", uint16(65532), 65535)
	f.Add("abcdefgh\nd\n", uint16(65530), 5)
	f.Fuzz(func(t *testing.T, in string, padding uint16, limit int) {
		head := strings.Repeat("x", int(padding))
		if limit == 0 {
			limit = jsonrpc.DefaultMaxMessageBytes
		}
		var want []string
		for line := range strings.Lines(head + in) {
			line = strings.TrimSuffix(strings.TrimSuffix(strings.TrimPrefix(line, "\ufeff"), "\n"), "\r")
			if limit > 0 && len(line) > limit {
				want = append(want, tooLarge)
			} else if strings.TrimSpace(line) != "" {
				want = append(want, line)
			}
		}
		for _, tail := range []io.Reader{strings.NewReader(in), iotest.OneByteReader(strings.NewReader(in)), iotest.DataErrReader(strings.NewReader(in))} {
			if got := readLines(t, io.MultiReader(strings.NewReader(head), tail), limit); !slices.Equal(got, want) {
				t.Fatalf("got %.50q, want %.50q", got, want)
			}
		}
	})
}
