package mcptest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
)

// storePatience is how long TestStore waits for something that must happen.
const storePatience = 30 * time.Second

// TestStore checks, in subtests, that store keeps the contract of [mcp.Store]. The
// store need not be empty: the test uses keys and topics that start with "tenon:"
// and a random word, and what it writes expires within five minutes.
func TestStore(t *testing.T, store mcp.Store) {
	for _, test := range []struct {
		name string
		run  func(storeTest)
	}{
		{"Swap", storeTest.swaps},
		{"SwapIsAtomic", storeTest.swapIsAtomic},
		{"ValuesAreBytes", storeTest.valuesAreBytes},
		{"SlicesAreNotShared", storeTest.slicesAreNotShared},
		{"Expiry", storeTest.expiry},
		{"Broadcast", storeTest.broadcast},
		{"Order", storeTest.order},
		{"SlowSubscriber", storeTest.slowSubscriber},
		{"EndedContext", storeTest.endedContext},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(storeTest{t, store, "tenon:" + rand.Text() + ":"}) })
	}
}

// In a storeTest's methods, "" stands for nil.
type storeTest struct {
	*testing.T
	store  mcp.Store
	prefix string
}

const storeTTL = 5 * time.Minute

func bytesOrNil(s string) []byte { return append([]byte(nil), s...) }

func (t storeTest) get(key string) []byte {
	t.Helper()
	value, err := t.store.Get(t.Context(), t.prefix+key)
	if err != nil || value != nil && len(value) == 0 {
		t.Fatalf("Get(%q) = %#v, %v; want a value or nil", key, value, err)
	}
	return value
}

func (t storeTest) wantValue(key, want string) {
	t.Helper()
	if got := t.get(key); string(got) != want {
		t.Fatalf("Get(%q) = %.50q, want %.50q", key, got, want)
	}
}

func (t storeTest) wantSwap(key, old, next string, ttl time.Duration, want bool) {
	t.Helper()
	if got, err := t.store.Swap(t.Context(), t.prefix+key, bytesOrNil(old), bytesOrNil(next), ttl); got != want || err != nil {
		t.Fatalf("Swap(%q, %.50q, %.50q) = %v, %v; want %v", key, old, next, got, err, want)
	}
}

func (t storeTest) subscribe(ctx context.Context, topic string) <-chan []byte {
	t.Helper()
	messages, err := t.store.Subscribe(ctx, t.prefix+topic)
	if err != nil {
		t.Fatalf("Subscribe(%q): %v", topic, err)
	}
	return messages
}

// publish may be called from any goroutine.
func (t storeTest) publish(topic string, message []byte) {
	t.Helper()
	if err := t.store.Publish(t.Context(), t.prefix+topic, message); err != nil {
		t.Errorf("Publish(%q): %v", topic, err)
	}
}

// next returns nil if the channel is closed.
func (t storeTest) next(messages <-chan []byte) []byte {
	t.Helper()
	select {
	case message := <-messages:
		return message
	case <-time.After(storePatience):
		t.Fatal("the channel neither yields a message nor is closed")
		return nil
	}
}

func (t storeTest) wantMessage(messages <-chan []byte, want string) {
	t.Helper()
	if got := t.next(messages); string(got) != want {
		t.Fatalf("received %.50q, want %.50q (empty: the channel is closed)", got, want)
	}
}

func (t storeTest) swaps() {
	t.wantValue("k", "")
	for _, step := range []struct{ old, next, then string }{
		{"a", "b", ""}, {"a", "", ""}, {"", "", ""}, {"", "a", "a"},
		{"", "a", "a"}, {"", "", "a"}, {"A", "b", "a"}, {"ab", "", "a"},
		{"a", "a", "a"}, {"a", "b", "b"}, {"a", "b", "b"}, {"b", "", ""}, {"", "c", "c"},
	} {
		t.wantSwap("k", step.old, step.next, storeTTL, string(t.get("k")) == step.old)
		t.wantValue("k", step.then)
	}
	t.wantValue("K", "")
	t.wantValue("k:", "")
}

func (t storeTest) swapIsAtomic() {
	const writers, rounds = 8, 25
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for done := 0; done < rounds; {
				old, err := t.store.Get(t.Context(), t.prefix+"k")
				var swapped bool
				if err == nil {
					swapped, err = t.store.Swap(t.Context(), t.prefix+"k", old, append(bytes.Clone(old), 'x'), storeTTL)
				}
				if err != nil || len(old) > writers*rounds {
					t.Errorf("after %d swaps: %v", len(old), err)
					return
				}
				if swapped {
					done++
				}
			}
		})
	}
	running.Wait()
	if got := len(t.get("k")); got != writers*rounds {
		t.Errorf("%d swaps were reported, and %d took effect", writers*rounds, got)
	}
}

func (t storeTest) valuesAreBytes() {
	messages := t.subscribe(t.Context(), "t")
	large := make([]byte, 4<<20)
	for i := range large {
		large[i] = byte(i % 251)
	}
	old := ""
	for _, value := range []string{"\x00", "1", "1.0", "false", " \r\n+OK\r\n\xff", string(large), "end"} {
		t.wantSwap("k", old, value, storeTTL, true)
		t.wantValue("k", value)
		t.publish("t", []byte(value))
		t.wantMessage(messages, value)
		old = value
	}
}

func (t storeTest) slicesAreNotShared() {
	given := []byte("value")
	if _, err := t.store.Swap(t.Context(), t.prefix+"k", nil, given, storeTTL); err != nil {
		t.Fatal(err)
	}
	first, second := t.subscribe(t.Context(), "t"), t.subscribe(t.Context(), "t")
	t.publish("t", given)
	clear(given)
	clear(t.get("k"))
	clear(t.next(first))
	t.wantValue("k", "value")
	t.wantMessage(second, "value")
}

func (t storeTest) expiry() {
	const brief = time.Second
	t.wantSwap("renewed", "", "a", brief, true)
	t.wantSwap("renewed", "a", "a", storeTTL, true)
	t.wantSwap("kept", "", "a", storeTTL, true)
	t.wantSwap("kept", "b", "c", time.Millisecond, false)
	t.wantSwap("shortened", "", "a", storeTTL, true)
	t.wantSwap("shortened", "a", "b", brief, true)
	for start := time.Now(); t.get("shortened") != nil; time.Sleep(brief / 20) {
		if time.Since(start) > storePatience {
			t.Fatalf("a value with a ttl of %v is still there after %v", brief, storePatience)
		}
	}
	t.wantValue("renewed", "a")
	t.wantValue("kept", "a")
	t.wantSwap("shortened", "b", "c", storeTTL, false)
	t.wantSwap("shortened", "", "c", storeTTL, true)
}

func (t storeTest) broadcast() {
	t.publish("t", []byte("too early"))
	leaving, leave := context.WithCancel(t.Context())
	defer leave()
	first, second, other := t.subscribe(leaving, "t"), t.subscribe(t.Context(), "t"), t.subscribe(t.Context(), "*")
	t.publish("t", []byte("for both"))
	t.wantMessage(first, "for both")
	t.wantMessage(second, "for both")

	leave()
	t.wantMessage(first, "")
	t.publish("t", []byte("for the second"))
	t.publish("*", []byte("for the other"))
	t.wantMessage(second, "for the second")
	t.wantMessage(other, "for the other")
}

func (t storeTest) order() {
	const publishers, each = 4, 25
	messages := t.subscribe(t.Context(), "t")
	var running sync.WaitGroup
	defer running.Wait()
	for p := range publishers {
		running.Go(func() {
			for n := range each {
				t.publish("t", fmt.Appendf(nil, "%d %d", p, n))
			}
		})
	}
	due := map[int]int{}
	for range publishers * each {
		var p, n int
		message := t.next(messages)
		if _, err := fmt.Sscan(string(message), &p, &n); err != nil || n != due[p] {
			t.Fatalf("received %q, when publisher %d's message %d was due", message, p, due[p])
		}
		due[p]++
	}
}

// A subscriber that falls behind holds up no publisher, and sees no gap.
func (t storeTest) slowSubscriber() {
	const count = 5000
	messages := t.subscribe(t.Context(), "t")
	for n := 0; n < count && !t.Failed(); n++ {
		t.publish("t", []byte(strconv.Itoa(n)))
	}
	for n := range count {
		message := t.next(messages)
		if message == nil {
			return
		}
		if string(message) != strconv.Itoa(n) {
			t.Fatalf("received %q in place of %d; the channel must be closed at a gap", message, n)
		}
	}
}

func (t storeTest) endedContext() {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := t.store.Get(ctx, t.prefix+"k"); err == nil {
		t.Error("Get succeeded")
	}
	if swapped, err := t.store.Swap(ctx, t.prefix+"k", nil, []byte("a"), storeTTL); swapped || err == nil {
		t.Errorf("Swap = %v, %v; want an error", swapped, err)
	}
	t.wantValue("k", "")
	if t.store.Publish(ctx, t.prefix+"t", []byte("a")) == nil {
		t.Error("Publish succeeded")
	}
	if messages, err := t.store.Subscribe(ctx, t.prefix+"t"); err == nil {
		t.wantMessage(messages, "")
	}
}
