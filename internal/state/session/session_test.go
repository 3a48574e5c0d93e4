package session_test

import (
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/internal/state/kv"
	"github.com/tenon/tenon/internal/state/seal"
	"github.com/tenon/tenon/internal/state/session"
	"github.com/tenon/tenon/protocol"
)

var alice, bob = session.Identity{1}, session.Identity{2}

func newManager(t *testing.T) *session.Manager {
	sealer, err := seal.New("s", nil)
	if err != nil {
		t.Fatal(err)
	}
	return session.NewManager(kv.New(kv.NewMemory(), "s", slog.New(slog.DiscardHandler)), sealer, time.Hour, 1<<20)
}

func TestASessionOpensForItsCallerUntilItEnds(t *testing.T) {
	m := newManager(t)
	id := m.Seal(alice, session.NewHandshake(rand.Text(), protocol.V20250618, []byte(`{"name":"editor"}`), nil))
	if _, err := m.Open(t.Context(), bob, id); err == nil {
		t.Error("another caller opened the session")
	}
	h, err := m.Open(t.Context(), alice, id)
	if err != nil || h.Client.Name != "editor" {
		t.Fatalf("opened %+v, %v", h, err)
	}
	if err := m.End(t.Context(), h); err != nil {
		t.Fatal(err)
	}
	if _, err := m.Open(t.Context(), alice, id); err == nil || err.Code != rpcerr.CodeSessionNotFound {
		t.Errorf("an ended session gave %v", err)
	}
}

func TestLargeCapabilitiesKeepWhatQuestionsNeed(t *testing.T) {
	padding := strings.Repeat("x", 5000)
	h := session.NewHandshake("id", protocol.V20251125, nil, []byte(`{"experimental":{"a":"`+padding+`"},"elicitation":{"url":{"a":"`+padding+`"}}}`))
	if got, want := string(h.Capabilities), `{"elicitation":{"url":{}}}`; got != want {
		t.Errorf("kept %.100s, want %s", got, want)
	}
}

func TestLargeCapabilitiesKeepTheExtensions(t *testing.T) {
	const ui = `"io.modelcontextprotocol/ui":{"mimeTypes":["text/html;profile=mcp-app"]}`
	for _, n := range []int{700, 5000} {
		large := `{"a":"` + strings.Repeat("x", n) + `"}`
		for _, declared := range []string{`{"experimental":` + large + `,"extensions":{` + ui + `}}`, `{"extensions":{"com.example/x":` + large + `,` + ui + `}}`} {
			if got, want := string(session.NewHandshake("id", protocol.V20251125, nil, []byte(declared)).Capabilities), `{"extensions":{`+ui+`}}`; got != want {
				t.Errorf("kept %.100s, want %s", got, want)
			}
		}
	}
}

func TestAConnectionIsFoundOnlyByItsCaller(t *testing.T) {
	m, id := newManager(t), rand.Text()
	m.PutConn(t.Context(), id, &session.Conn{Caller: alice})
	for who, want := range map[session.Identity]bool{alice: true, bob: false} {
		if c, err := m.FindConn(t.Context(), who, id); err != nil || (c != nil) != want {
			t.Errorf("caller %d found %v, %v", who[0], c, err)
		}
	}
}

func TestANoticeIsClaimedOnce(t *testing.T) {
	m := newManager(t)
	if first, second := m.ClaimNotice(t.Context(), "s", "n"), m.ClaimNotice(t.Context(), "s", "n"); !first || second {
		t.Errorf("claims: %v, then %v", first, second)
	}
}
