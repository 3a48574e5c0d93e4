package mcp_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

func sealingKeys(letters string) (keys [][]byte) {
	for _, letter := range []byte(letters) {
		keys = append(keys, bytes.Repeat([]byte{letter}, 32))
	}
	return keys
}

// damaged returns wrong versions of a sealed value.
func damaged(sealed string) []string {
	flipped := []byte(sealed)
	if flipped[len(flipped)/2] = 'A'; string(flipped) == sealed {
		flipped[len(flipped)/2] = 'B'
	}
	return []string{string(flipped), sealed[:len(sealed)-1], sealed + "A", "x", strings.Repeat("A", 10_000)}
}

func wantNoSession(p *wire.Client) {
	p.T.Helper()
	p.Do("ping", "").Want(404, mcp.CodeSessionNotFound, "initialize")
	p.Send("GET", "").Reply().Want(404, mcp.CodeSessionNotFound)
	p.Send("DELETE", "").Reply().Want(404, mcp.CodeSessionNotFound)
}

func TestSessionIDIsSealed(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("session", func(ctx context.Context) (string, error) { return mcp.RequestFrom(ctx).Session, nil }))
		p := serve(t, srv).Join(legacyRev, &mcp.Caller{Issuer: "i", Subject: "ann"})
		id := p.Session
		decoded, _ := base64.RawURLEncoding.DecodeString(id)
		wire.WantText(t, decoded, "!peer", "!"+string(legacyRev))
		for _, wrong := range append(damaged(id), p.Call("session", "{}").ToolText()) {
			wantNoSession(p.With(protocol.HeaderSession, wrong))
		}
		for _, other := range []*mcp.Caller{nil, {}, {Issuer: "i", Subject: "bob"}, {Issuer: "j", Subject: "ann"}, {Issuer: "ia", Subject: "nn"}} {
			wantNoSession(p.As(other))
		}
		p.As(&mcp.Caller{Issuer: "i", Subject: "ann", Scopes: []string{"new"}}).Do("ping", "").OK()
	})
}

func TestSessionIDIsBounded(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		p := visitTool(t, legacyRev, plainTool("t", func(ctx context.Context) (string, error) {
			r := mcp.RequestFrom(ctx)
			caps := r.Capabilities()
			return fmt.Sprint(caps.Elicitation["url"] != nil, caps.Sampling["tools"] != nil, caps.Roots != nil, r.Client().Name != ""), nil
		}))
		for _, size := range []int{1, 700, 100_000} {
			long := `"` + strings.Repeat(`\u0001😀`, size) + `"`
			r := p.Do("initialize", `"protocolVersion":%q,"clientInfo":{"name":%[2]s,"title":%[2]s,"version":%[2]s},"capabilities":{"filler":%[3]q,`+
				`"experimental":{"a":%[2]s},"elicitation":{"url":{"a":%[2]s}},"sampling":{"tools":{},"a":%[2]s},"roots":{"a":%[2]s}}`, legacyRev, long, strings.Repeat("f", 750))
			id := r.OK().Header.Get(protocol.HeaderSession)
			if len(id) > 3000 {
				t.Errorf("the id has %d bytes", len(id))
			}
			wantSame(t, "kept", p.With(protocol.HeaderSession, id).Call("t", "{}").ToolText(), "true true true true")
		}
	})
}

func TestSessionExpires(t *testing.T) {
	for ttl, want := range map[time.Duration]time.Duration{0: 28 * 24 * time.Hour, time.Hour: time.Hour} {
		bubble(t, want.String(), func(t *testing.T) {
			p := visit(t, quietServer(mcp.Options{Limits: mcp.Limits{SessionTTL: ttl}}), legacyRev)
			time.Sleep(want - time.Minute)
			p.Do("ping", "").OK()
			stream := p.Follow()
			time.Sleep(time.Minute + time.Second)
			wantSame(t, "the stream is over", stream.Ended(), true)
			wantNoSession(p)
		})
	}
}

func TestDeleteEndsASession(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		p := visit(t, srv, legacyRev)
		other := p.Join(legacyRev, nil)
		stream, call, othersCall := p.Follow(), p.StartCall("wait"), other.StartCall("wait")
		p.Send("DELETE", "").Reply().Want(204, 0)
		wantSame(t, "the stream is over", stream.Ended(), true)
		call.Reply().Want(404, mcp.CodeSessionNotFound)
		close(g.open)
		othersCall.Reply().OK("opened")
		wantNoSession(p)
		time.Sleep(27 * 24 * time.Hour)
		wantNoSession(p)
		other.Do("ping", "").OK()
		p.Do("initialize", `"protocolVersion":%q`, legacyRev).OK()
	})
}

func TestKeysRotate(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		with := func(letters string) *mcp.Server { return quietServer(mcp.Options{Keys: sealingKeys(letters)}) }
		old := visit(t, with("a"), legacyRev)
		old.At(serve(t, with("a"))).Do("ping", "").OK()
		old.At(serve(t, with("ba"))).Do("ping", "").OK()
		wantNoSession(old.At(serve(t, with("b"))))
		wantNoSession(old.At(serve(t, mcp.NewServer("another name", "1", &mcp.Options{Keys: sealingKeys("a")}))))
		visit(t, with("ba"), legacyRev).At(serve(t, with("b"))).Do("ping", "").OK()
		wantNoSession(visit(t, with(""), legacyRev).At(serve(t, with(""))))
	})
}

func TestOnSessionEndNamesTheSessionOfRequests(t *testing.T) {
	onWires(t, protocol.Handshake, func(t *testing.T, _ protocol.Version, dial dialer) {
		var seen string
		ended := make(chan string, 2)
		srv := quietServer(mcp.Options{OnSessionEnd: func(session string) { ended <- session }})
		srv.AddTools(plainTool("who", func(ctx context.Context) (string, error) {
			seen = mcp.RequestFrom(ctx).Session
			return "", nil
		}))
		c := dial(srv, client.Options{})
		if _, err := c.CallTool(t.Context(), "who", nil, nil); err != nil || seen == "" {
			t.Fatalf("session %q, error %v", seen, err)
		}
		c.Close()
		wantSame(t, "the session that ended", <-ended, seen)
	})
}
