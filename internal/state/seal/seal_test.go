package seal_test

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/state/seal"
)

var (
	oldKey  = bytes.Repeat([]byte{1}, seal.MinKeyBytes)
	newKey  = bytes.Repeat([]byte{2}, seal.MinKeyBytes)
	distant = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
)

// issued is "hello", sealed by the server "s" with oldKey, for the purpose "p" and
// the binding "b", until distant. It must open for as long as format 1 is read.
const issued = "AVjEE3gOz4S_psX4Tz7WJT4eXW2SNU4RknvBCEDUwiLb7x6pDqyWf7iZOeDBFA"

func sealer(t testing.TB, server string, keys ...[]byte) *seal.Sealer {
	t.Helper()
	s, err := seal.New(server, keys)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOpenNeedsAllThatSealHad(t *testing.T) {
	for name, c := range map[string]struct {
		opener           *seal.Sealer
		purpose, binding string
		want             error
	}{
		"another replica": {sealer(t, "s", oldKey), "p", "b", nil},
		"rotated keys":    {sealer(t, "s", newKey, oldKey), "p", "b", nil},
		"a retired key":   {sealer(t, "s", newKey), "p", "b", seal.ErrInvalid},
		"another server":  {sealer(t, "t", oldKey), "p", "b", seal.ErrInvalid},
		"another purpose": {sealer(t, "s", oldKey), "q", "b", seal.ErrInvalid},
		"another binding": {sealer(t, "s", oldKey), "p", "c", seal.ErrInvalid},
	} {
		plain, expires, err := c.opener.Open(c.purpose, []byte(c.binding), issued)
		if !errors.Is(err, c.want) || (err == nil) != (string(plain) == "hello" && expires.Equal(distant)) {
			t.Errorf("%s: %q, %v, %v", name, plain, expires, err)
		}
	}
}

func TestKeys(t *testing.T) {
	sealed := sealer(t, "s", newKey, oldKey).Seal("p", nil, nil, distant)
	if _, _, err := sealer(t, "s", newKey).Open("p", nil, sealed); err != nil {
		t.Errorf("the first key did not seal: %v", err)
	}
	if _, _, err := sealer(t, "s").Open("p", nil, sealer(t, "s").Seal("p", nil, nil, distant)); err == nil {
		t.Error("two default keys are the same")
	}
	if _, err := seal.New("s", [][]byte{oldKey, oldKey[1:]}); err == nil || !strings.Contains(err.Error(), "key 1 has 31 bytes") {
		t.Errorf("a short key: %v", err)
	}
	wiped := bytes.Clone(oldKey)
	s := sealer(t, "s", wiped)
	clear(wiped)
	if _, _, err := s.Open("p", []byte("b"), issued); err != nil {
		t.Errorf("after the caller wiped its key: %v", err)
	}
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := sealer(t, "s")
		time.Sleep(100 * time.Millisecond)
		sealed := s.Seal("p", nil, []byte("a"), time.Now().Add(800*time.Millisecond))
		time.Sleep(799 * time.Millisecond)
		if _, _, err := s.Open("p", nil, sealed); err != nil {
			t.Errorf("just before the expiry: %v", err)
		}
		time.Sleep(time.Second)
		if plain, _, err := s.Open("p", nil, sealed); !errors.Is(err, seal.ErrExpired) || plain != nil {
			t.Errorf("after it: %q, %v", plain, err)
		}
	})
}

// FuzzSealed checks that a value opens in one spelling only: not with text spliced
// into it, and not for another binding.
func FuzzSealed(f *testing.F) {
	f.Add([]byte("state"), []byte("caller"), "\n", uint8(9), uint8(0))
	f.Add([]byte{}, []byte{}, "=", uint8(255), uint8(0))
	f.Add([]byte{0}, []byte{1}, "B", uint8(0), uint8(1))
	f.Add([]byte("a"), []byte("b"), "", uint8(30), uint8(255))
	s, headerSafe := sealer(f, "s", newKey, oldKey), regexp.MustCompile(`^[\w-]+$`)
	f.Fuzz(func(t *testing.T, plain, binding []byte, insert string, at, cut uint8) {
		sealed := s.Seal("p", binding, plain, distant)
		if got, _, err := s.Open("p", binding, sealed); err != nil || !bytes.Equal(got, plain) || !headerSafe.MatchString(sealed) {
			t.Fatalf("%q opens as %q, %v", sealed, got, err)
		}
		if sealed == s.Seal("p", binding, plain, distant) {
			t.Fatal("the salt repeats")
		}
		if _, _, err := s.Open("p", []byte(string(binding)+insert), sealed); (err == nil) != (insert == "") {
			t.Fatalf("with %q after the binding: %v", insert, err)
		}
		start := min(int(at), len(issued))
		changed := issued[:start] + insert + issued[min(start+int(cut), len(issued)):]
		if _, _, err := s.Open("p", []byte("b"), changed); errors.Is(err, seal.ErrInvalid) != (changed != issued) {
			t.Fatalf("%q: %v", changed, err)
		}
	})
}
