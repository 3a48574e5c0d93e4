package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// A probed is the outcome of one server/discover.
type probed struct {
	server  Server // If err is nil.
	offered []protocol.Version
	err     error
}

// probe asks whether the server speaks v. It leaves the session unchanged.
func (s *session) probe(ctx context.Context, v protocol.Version) probed {
	var r protocol.DiscoverResult
	if err := s.exchange(ctx, v, protocol.MethodDiscover, protocol.RequestParams{}, &r); err != nil {
		return probed{offered: supported(err), err: err}
	}
	p := probed{server: Server{Version: v, Capabilities: r.Capabilities, Instructions: r.Instructions}, offered: r.SupportedVersions}
	if !slices.Contains(r.SupportedVersions, v) {
		p.err = fmt.Errorf("the server speaks %.20q, not %s", r.SupportedVersions, v)
	}
	_ = jsonx.Unmarshal(r.Meta[protocol.MetaServerInfo], &p.server.Info) // The name is optional.
	return p
}

// adopt settles the session on the revision of a probe that succeeded.
func (s *session) adopt(p probed) error {
	if p.err == nil {
		s.server = p.server
		s.inbox.modern.Store(true)
	}
	return p.err
}

// isVerdict reports whether the server looked at the probe, and so told its era.
func (p probed) isVerdict() bool {
	if e, refused := errors.AsType[*Error](p.err); refused {
		return e.Status < http.StatusInternalServerError && e.Status != http.StatusRequestTimeout
	}
	return !errors.Is(p.err, jsonrpc.ErrClosed) && !errors.Is(p.err, context.DeadlineExceeded)
}

// A lateVerdict is the modern revision of a server that has meanwhile shaken hands.
// The session is legacy by then, so it has to be replaced.
type lateVerdict protocol.Version

func (v lateVerdict) Error() string { return "the server speaks " + string(v) }

// detect probes for a modern server, and falls back to the handshake. A probe that
// fails or goes unanswered decides nothing: once the handshake shows that the
// server is up, the probe gets a second chance.
func (s *session) detect(ctx context.Context, legacy protocol.Version) error {
	timed, cancel := within(ctx, s.opts.ProbeTimeout)
	defer cancel()
	probing, stop := context.WithCancel(context.WithoutCancel(timed)) // Signing in can still pause timed.
	defer stop()
	answers := make(chan probed, 2)
	send := func() { answers <- s.probe(probing, newest(protocol.Versions(), protocol.Stateless)) }
	go send()

	first, pending := probed{err: context.DeadlineExceeded}, 1
	select {
	case first = <-answers:
		pending = 0
	case <-timed.Done():
	}
	if first.err == nil {
		return s.adopt(first)
	}
	if v := newest(first.offered, protocol.Stateless); v != "" {
		return s.adopt(s.probe(ctx, v))
	}
	older := newest(first.offered, protocol.Handshake)
	if refusal, ok := errors.AsType[*Error](first.err); ok && older == "" && (refusal.modern() || refusal.hidesEra()) {
		return first.err
	}
	err := s.initialize(ctx, cmp.Or(older, legacy))
	if first.isVerdict() || ctx.Err() != nil {
		return err
	}
	if v := newest(supported(err), protocol.Stateless); v != "" {
		return s.adopt(s.probe(ctx, v))
	}
	wait := straggle
	if s.isStreamable() {
		wait, pending = s.opts.ProbeTimeout, pending+1
		go send()
	}
	if v := awaitModern(ctx, answers, pending, wait); v != "" {
		return lateVerdict(v)
	}
	return err
}

// straggle is how long the reply to a probe may trail that of a handshake which was
// sent after it, on the same stream.
const straggle = 100 * time.Millisecond

// awaitModern returns the modern revision that the first verdict offers, or "".
func awaitModern(ctx context.Context, answers <-chan probed, pending int, wait time.Duration) protocol.Version {
	ctx, cancel := within(ctx, wait)
	defer cancel()
	for range pending {
		select {
		case p := <-answers:
			if p.isVerdict() {
				return newest(p.offered, protocol.Stateless)
			}
		case <-ctx.Done():
			return ""
		}
	}
	return ""
}

// newest returns the newest known revision of an era among those offered, or "".
func newest(offered []protocol.Version, era protocol.Feature) protocol.Version {
	for _, v := range protocol.Versions() {
		if v.Has(era) && slices.Contains(offered, v) {
			return v
		}
	}
	return ""
}
