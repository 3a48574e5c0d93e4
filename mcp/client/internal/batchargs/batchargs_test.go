package batchargs_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client/internal/batchargs"
)

func TestKnownLines(t *testing.T) {
	for want, args := range map[string][]string{
		` -y @scope/server "" "a b"`:  {"-y", "@scope/server", "", "a b"},
		` "a?b=1&c" C:\x\ "C:\a b\\"`: {"a?b=1&c", `C:\x\`, `C:\a b\`},
		` "{\"a"&b\":1}`:              {`{"a&b":1}`},
	} {
		if got := batchargs.Quote(args); got != want {
			t.Errorf("%q: got %s, want %s", args, got, want)
		}
	}
}

// split reads a line by the rules of Microsoft's C runtime. ok is false if cmd.exe would
// see an operator, or if the line has "" within quotes, which runtimes read differently.
func split(line string) (args []string, ok bool) {
	var arg []byte
	var started, quoted, cmdQuoted bool
	backslashes := 0
	for i, c := range []byte(line) {
		switch {
		case strings.IndexByte("&|<>^()", c) >= 0 && !cmdQuoted:
			return nil, false
		case c == '"':
			cmdQuoted, started = !cmdQuoted, true
			arg = arg[:len(arg)-(backslashes+1)/2]
			if backslashes%2 == 1 {
				arg = append(arg, c)
			} else if quoted = !quoted; !quoted && strings.HasPrefix(line[i+1:], `"`) {
				return nil, false
			}
		case (c == ' ' || c == '\t') && !quoted:
			if started {
				args, arg, started = append(args, string(arg)), nil, false
			}
		default:
			arg, started = append(arg, c), true
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	if started {
		args = append(args, string(arg))
	}
	return args, true
}

func TestBothReadersGetTheArgumentsBack(t *testing.T) {
	const alphabet = "ab \t\"\"\\\\&|<^(="
	random := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		args := make([]string, 1+random.IntN(3))
		for i := range args {
			for range random.IntN(7) {
				args[i] += string(alphabet[random.IntN(len(alphabet))])
			}
		}
		line := batchargs.Quote(args)
		if got, ok := split(line); !ok || !slices.Equal(got, args) {
			t.Fatalf("%q gave %s, which reads as %q, %t", args, line, got, ok)
		}
	}
}
