package client

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync/atomic"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/mcp/client/internal/loose"
)

// cleanMessage returns the message that a line is, or nil. A log line may be JSON and quote one.
func cleanMessage(line []byte) []byte {
	value, rest := firstValue(line)
	if value == nil || len(rest) > 0 {
		return nil
	}
	if jsonx.Member(value, "jsonrpc") != nil || value[0] == '[' && bytes.Contains(value, []byte(`"jsonrpc"`)) {
		return value
	}
	return nil
}

// firstValue returns the JSON value that text starts with, or nil, and what follows. It mends
// a block that has a duplicate key.
func firstValue(text []byte) (value, rest []byte) {
	if value, rest = readValue(text, false); value == nil {
		value, rest = readValue(text, true)
		value = loose.WithLastKeys(value)
	}
	return value, rest
}

func readValue(text []byte, allowDuplicates bool) (value, rest []byte) {
	r := jsonx.NewReader(text, allowDuplicates)
	defer r.Close()
	value, err := r.Value()
	if err != nil {
		return nil, text
	}
	return value, bytes.TrimSpace(text[r.InputOffset():])
}

var (
	messageStart = regexp.MustCompile(`\{\s*"(jsonrpc|id|result|error)"\s*:`)
	errNotJSON   = errors.New("malformed reply: the server wrote a line that is not valid JSON")
)

// A salvager finds messages in the lines of a stream that are not clean. Only the
// stream's reader uses it, except to set hasAnswered.
type salvager struct {
	waiting *waitlist
	limit   int
	log     *slog.Logger

	hasAnswered atomic.Bool // The client has sent a response, which a log line could quote.
	salvaged    [][]byte    // Messages that next has yet to return.
	indented    []byte      // The lines so far of a message that is spread over several.
}

// next returns the oldest message that was salvaged, or nil.
func (s *salvager) next() (message []byte) {
	if len(s.salvaged) > 0 {
		message, s.salvaged = s.salvaged[0], s.salvaged[1:]
	}
	return message
}

// interrupt drops the lines gathered so far, since a clean message has followed them.
func (s *salvager) interrupt() { s.indented = nil }

// salvage takes what it can from a line that is not one clean message, so that no
// call waits for a reply that has come and gone. Most such lines are the server's log.
func (s *salvager) salvage(line []byte) {
	if line = s.gather(line); line == nil {
		return
	}
	if s.take(line, false) {
		return
	}
	// Text that was printed with no newline runs into the next message. A log line
	// that quotes one of the client's own responses looks the same, but for its label.
	if at := messageStart.FindIndex(line); at != nil && at[0] > 0 && line[0] != '{' {
		labelled := bytes.ContainsAny(line[at[0]-1:at[0]], " \t:=")
		if (!labelled || !s.hasAnswered.Load()) && s.take(line[at[0]:], true) {
			return
		}
	}
	s.log.Debug("mcp client: skipped a line that is no message", "line", fmt.Sprintf("%.200s", line))
}

// gather joins the lines of indented JSON, which run from a lone "{" to a lone "}".
// It returns nil until the last has come, and any other line as it is.
func (s *salvager) gather(line []byte) []byte {
	line = bytes.TrimRight(line, " \t\r")
	switch {
	case string(line) == "{":
		s.indented = []byte("{")
	case s.indented == nil, len(line) == 0:
		return append([]byte(nil), bytes.TrimSpace(line)...)
	case string(line) == "}":
		line, s.indented = append(s.indented, '}'), nil
		return line
	case s.limit > 0 && len(s.indented)+len(line) > s.limit:
		s.waiting.dropUnreadable(s.indented, tooLarge(s.limit))
		s.indented = nil
	case !bytes.ContainsAny(line[:1], " \t\"{}[]"):
		s.indented = nil
		return line
	default:
		s.indented = append(s.indented, line...)
	}
	return nil
}

// take queues the messages that text starts with, and reports whether it used any.
// If quoted is set, the text may be from a log, and only awaited replies count.
func (s *salvager) take(text []byte, quoted bool) (used bool) {
	for text = mendText(text); len(text) > 0 && text[0] == '{'; {
		value, rest := firstValue(text)
		if value == nil {
			text = bytes.ReplaceAll(text, []byte("'"), []byte(`"`)) // A printed Python dict still tells its id.
			if quoted || !bytes.Contains(text, []byte(`"jsonrpc"`)) && !bytes.HasPrefix(text, []byte(`{"result"`)) {
				break
			}
			s.waiting.dropUnreadable(text, errNotJSON)
			return true
		}
		m, _ := jsonrpc.Parse(value, liftedLimits())
		_, awaited := s.waiting.calls.Load(asSent(m.ID))
		hasVersion := jsonx.Member(value, "jsonrpc") != nil
		if isReply := awaited && m.IsResponse(); isReply && hasVersion || !quoted && (hasVersion || isReply && hasOnlyEnvelope(value)) {
			if !hasVersion {
				value = append([]byte(`{"jsonrpc":"2.0",`), value[1:]...)
			}
			s.salvaged, used = append(s.salvaged, value), true
		}
		text = rest
	}
	return used
}

// hasOnlyEnvelope tells a reply that lacks "jsonrpc" from a structured log record.
func hasOnlyEnvelope(object []byte) bool {
	for name := range jsonx.Members(object) {
		if name := string(name); name != "id" && name != "result" && name != "error" {
			return false
		}
	}
	return true
}

// mendText returns a copy of JSON with NaN and Infinity written as null, as
// JavaScript writes them, and with the control characters in strings escaped.
func mendText(text []byte) []byte {
	mended, inString := make([]byte, 0, len(text)), false
scan:
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\' && i+1 < len(text):
			mended = append(mended, c)
			i++
		case inString && c < ' ':
			mended = fmt.Appendf(mended, `\u%04x`, c)
			continue
		case c == '"':
			inString = !inString
		case !inString:
			for _, word := range []string{"NaN", "Infinity", "-Infinity"} {
				if bytes.HasPrefix(text[i:], []byte(word)) {
					mended, i = append(mended, "null"...), i+len(word)-1
					continue scan
				}
			}
		}
		mended = append(mended, text[i])
	}
	return mended
}
