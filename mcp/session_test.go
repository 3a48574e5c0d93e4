package mcp_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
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

func (p *peer) wantNoSession() {
	p.t.Helper()
	p.do("ping", "").want(404, mcp.CodeSessionNotFound, "initialize")
	p.send("GET", "").end().want(404, mcp.CodeSessionNotFound)
	p.send("DELETE", "").end().want(404, mcp.CodeSessionNotFound)
}

func TestSessionIDIsSealed(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		srv.AddTools(plainTool("session", func(ctx context.Context) (string, error) { return mcp.RequestFrom(ctx).Session, nil }))
		p := newSite(t, srv, transport.HTTPOptions{}).join(legacyRev, &mcp.Caller{Issuer: "i", Subject: "ann"})
		id := p.header.Get(protocol.HeaderSession)
		decoded, _ := base64.RawURLEncoding.DecodeString(id)
		wantText(t, decoded, "!peer", "!"+string(legacyRev))
		for _, wrong := range append(damaged(id), p.call("session", "{}").said()) {
			p.with(protocol.HeaderSession, wrong).wantNoSession()
		}
		for _, other := range []*mcp.Caller{nil, {}, {Issuer: "i", Subject: "bob"}, {Issuer: "j", Subject: "ann"}, {Issuer: "ia", Subject: "nn"}} {
			p.as(other).wantNoSession()
		}
		p.as(&mcp.Caller{Issuer: "i", Subject: "ann", Scopes: []string{"new"}}).do("ping", "").ok()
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
			r := p.do("initialize", `"protocolVersion":%q,"clientInfo":{"name":%[2]s,"title":%[2]s,"version":%[2]s},"capabilities":{"filler":%[3]q,`+
				`"experimental":{"a":%[2]s},"elicitation":{"url":{"a":%[2]s}},"sampling":{"tools":{},"a":%[2]s},"roots":{"a":%[2]s}}`, legacyRev, long, strings.Repeat("f", 750))
			id := r.ok().header.Get(protocol.HeaderSession)
			if len(id) > 3000 {
				t.Errorf("the id has %d bytes", len(id))
			}
			wantSame(t, "kept", p.with(protocol.HeaderSession, id).call("t", "{}").said(), "true true true true")
		}
	})
}

func TestSessionExpires(t *testing.T) {
	for ttl, want := range map[time.Duration]time.Duration{0: 28 * 24 * time.Hour, time.Hour: time.Hour} {
		bubble(t, want.String(), func(t *testing.T) {
			p := visit(t, quietServer(mcp.Options{Limits: mcp.Limits{SessionTTL: ttl}}), legacyRev)
			time.Sleep(want - time.Minute)
			p.do("ping", "").ok()
			stream := p.follow()
			time.Sleep(time.Minute + time.Second)
			wantSame(t, "the stream is over", stream.over(), true)
			p.wantNoSession()
		})
	}
}

func TestDeleteEndsASession(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		srv := quietServer(mcp.Options{})
		g := addGate(srv)
		p := visit(t, srv, legacyRev)
		other := p.join(legacyRev, nil)
		stream, call, othersCall := p.follow(), p.start("tools/call", `"name":"wait"`), other.start("tools/call", `"name":"wait"`)
		p.send("DELETE", "").end().want(204, 0)
		wantSame(t, "the stream is over", stream.over(), true)
		call.end().want(404, mcp.CodeSessionNotFound)
		close(g.open)
		othersCall.end().ok("opened")
		p.wantNoSession()
		time.Sleep(27 * 24 * time.Hour)
		p.wantNoSession()
		other.do("ping", "").ok()
		p.do("initialize", `"protocolVersion":%q`, legacyRev).ok()
	})
}

func TestKeysRotate(t *testing.T) {
	bubble(t, "legacy", func(t *testing.T) {
		with := func(letters string) *mcp.Server { return quietServer(mcp.Options{Keys: sealingKeys(letters)}) }
		old := visit(t, with("a"), legacyRev)
		old.at(with("a")).do("ping", "").ok()
		old.at(with("ba")).do("ping", "").ok()
		old.at(with("b")).wantNoSession()
		old.at(mcp.NewServer("another name", "1", &mcp.Options{Keys: sealingKeys("a")})).wantNoSession()
		visit(t, with("ba"), legacyRev).at(with("b")).do("ping", "").ok()
		visit(t, with(""), legacyRev).at(with("")).wantNoSession()
	})
}
