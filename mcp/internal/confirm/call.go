// Package confirm gets a user's yes by way of the model, for a client that cannot show a
// form. A result gives the model the questions and a value, and a second call that has the
// value counts as the yes.
package confirm

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/state/dialogue"
	"github.com/tenon/tenon/protocol"
)

// stateKey is the step under which a dialogue keeps a call's state. So the state lasts
// through later rounds of questions and later runs of a task, as a result of Once does.
const stateKey = "\x00confirm"

// digests has the digest of each question's message, by the question's key.
type digests map[string]string

func digestOf(message string) string {
	sum := sha256.Sum256([]byte(message))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// The state is what a call has from its value.
type state struct {
	// Round is how many results have asked, before this call.
	Round int `json:"round"`
	// Granted are the questions that the value answers. Passed are those of them that
	// the handler has come to, with no form to ask by.
	Granted digests `json:"granted"`
	Passed  digests `json:"passed"`
	// Prefix is that of the first call. A nested call's prefix changes with its value.
	Prefix string `json:"prefix,omitzero"`
}

// A Call is the confirmations of one call of a tool, and of the calls nested in it. Its
// methods take keys as the dialogue has them. It is safe for concurrent use.
type Call struct {
	dialogue *dialogue.Dialogue
	prefix   string // Of the call's keys in the dialogue.

	mu      sync.Mutex
	value   []byte            // The argument as JSON, until it is redeemed.
	refusal string            // Why the value does not count.
	open    map[string]string // The messages that this run has asked, by key.
}

// NewCall returns the Call whose keys in d start with prefix. value may be nil.
func NewCall(d *dialogue.Dialogue, prefix string, value []byte) *Call {
	return &Call{dialogue: d, prefix: prefix, value: value}
}

// Owns reports whether prefix is that of the call itself, and not of a nested one.
func (c *Call) Owns(prefix string) bool { return prefix == c.prefix }

// FirstKey returns a key as the first call had it, before any value. c may be nil.
func (c *Call) FirstKey(key string) string {
	if c == nil {
		return key
	}
	if s := c.load(); s.Round > 0 {
		return s.Prefix + key[len(c.prefix):]
	}
	return key
}

// Passed reports whether Ask has returned true for the question, in this run or an earlier one.
func (c *Call) Passed(key, message string) bool {
	return c.load().Passed[key[len(c.prefix):]] == digestOf(message)
}

// Ask reports whether the call's value answers the question. Otherwise the question is open.
func (c *Call) Ask(key, message string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, own, digest := c.load(), key[len(c.prefix):], digestOf(message)
	if s.Granted[own] == digest {
		s.Passed[own] = digest
		c.save(s)
		return true
	}
	if s.Granted[own] != "" {
		c.refusal = "the question has changed"
	}
	if c.open == nil {
		c.open = map[string]string{}
	}
	c.open[key] = message
	return false
}

// Waits reports whether a question is open whose key has the prefix. c may be nil.
func (c *Call) Waits(prefix string) bool { return len(c.Open(prefix)) > 0 }

// Open returns the sorted keys of the open questions that have the prefix. c may be nil.
func (c *Call) Open(prefix string) []string {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.open)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

// Discard forgets the open questions whose keys have the prefix.
func (c *Call) Discard(prefix string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.open, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
}

// A handover is what a value stands for: all that one call leaves to the next.
type handover struct {
	Round   int             `json:"round"`
	Granted digests         `json:"granted"`
	Once    protocol.Fields `json:"once,omitzero"`
	Seed    string          `json:"seed,omitzero"` // Of the idempotency keys.
	Prefix  string          `json:"prefix,omitzero"`
}

// end takes the open questions. Their handover has the earlier answers too, since the next
// call starts from the top.
func (c *Call) end() (*handover, *Notice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, memo, n := c.load(), c.dialogue.Snapshot(), &Notice{refusal: c.refusal}
	h := &handover{Round: s.Round + 1, Granted: s.Passed, Once: protocol.Fields{}, Seed: memo.Seed, Prefix: c.FirstKey(c.prefix)}
	for _, key := range slices.Sorted(maps.Keys(c.open)) {
		h.Granted[key[len(c.prefix):]] = digestOf(c.open[key])
		n.Questions = append(n.Questions, c.open[key])
	}
	for key, result := range memo.Once {
		if own, ok := strings.CutPrefix(key, c.prefix); ok && own != stateKey {
			h.Once[own] = result
		}
	}
	c.open = nil
	return h, n
}

// takeValue returns the value once, and only if no earlier round has redeemed it.
func (c *Call) takeValue() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	value := c.value
	if c.value = nil; c.load().Round > 0 {
		return nil
	}
	return value
}

func (c *Call) resume(h *handover) {
	for key, result := range h.Once {
		c.dialogue.Remember(c.prefix+key, result)
	}
	c.dialogue.Seed(h.Seed)
	c.save(state{Round: h.Round, Granted: h.Granted, Prefix: h.Prefix})
}

func (c *Call) refuse(why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusal = why
}

func (c *Call) load() state {
	s := state{Passed: digests{}}
	if saved := c.dialogue.Recall(c.prefix + stateKey); saved != nil {
		_ = jsonx.Unmarshal(saved, &s) // save wrote it.
	}
	return s
}

func (c *Call) save(s state) {
	encoded, _ := jsonx.Marshal(s) // It has only numbers and strings.
	c.dialogue.Remember(c.prefix+stateKey, encoded)
}
