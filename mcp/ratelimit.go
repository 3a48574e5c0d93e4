package mcp

import (
	"context"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/tenon/tenon/internal/rpcerr"
	"github.com/tenon/tenon/protocol"
)

// maxRateKeys bounds a rate limiter's memory. Callers past it share one allowance.
const maxRateKeys = 100_000

// A rate limiter forgets idle callers this often.
const (
	sweepEvery    = time.Minute
	sweepWhenFull = time.Second
)

// RateLimit returns middleware that allows each caller perSecond requests on this
// replica, and up to burst at once. Past that comes [CodeRateLimited], HTTP 429 and
// the time to wait. Anonymous callers are told apart by address (for IPv6, by its
// first 64 bits), so behind a proxy they share one allowance. Methods under
// "notifications/", nested requests, and the answers to, restart and cancellation of tasks
// are free. It panics unless both numbers are positive.
func RateLimit(perSecond float64, burst int) Middleware {
	if !(perSecond > 0) || burst <= 0 {
		panic(fmt.Sprintf("mcp: RateLimit(%v, %d) needs positive numbers", perSecond, burst))
	}
	interval := min(float64(time.Second)/perSecond, float64(forever)/float64(burst))
	l := &rateLimiter{interval: time.Duration(interval), burst: burst, refilled: map[rateKey]time.Time{}}
	return func(next Handler) Handler {
		return func(ctx context.Context, req *Request) (protocol.Result, error) {
			// Leaving out the id is not enough, since a custom method runs either way.
			notice := req.ID.IsZero() && strings.HasPrefix(req.Method, "notifications/")
			if notice || req.Nested() || TaskID(ctx) != "" || req.Method == protocol.MethodCancelTask || req.Method == protocol.MethodUpdateTask {
				return next(ctx, req)
			}
			if wait := l.take(rateKeyOf(callerOf(ctx), req.Peer)); wait > 0 {
				wait = (wait + time.Millisecond - 1).Truncate(time.Millisecond)
				message := fmt.Sprintf("rate limit of %v requests a second exceeded; try again in %v", perSecond, wait)
				return nil, rpcerr.Refusal(CodeRateLimited, message, rpcerr.Data{RetryAfterMs: wait.Milliseconds()})
			}
			return next(ctx, req)
		}
	}
}

type rateKey struct {
	who  identity
	addr netip.Addr
}

func rateKeyOf(caller *Caller, peer string) rateKey {
	if caller != nil {
		return rateKey{who: caller.identity()}
	}
	if host, _, err := net.SplitHostPort(peer); err == nil { // Real-IP middleware leaves no port.
		peer = host
	}
	addr, _ := netip.ParseAddr(peer) // With no address, all share the zero one.
	addr = addr.Unmap()
	if network, err := addr.Prefix(64); err == nil {
		addr = network.Addr()
	}
	return rateKey{addr: addr}
}

// A rateLimiter keeps, for each caller, when its allowance will be whole again.
type rateLimiter struct {
	interval time.Duration
	burst    int

	mu       sync.Mutex
	refilled map[rateKey]time.Time
	swept    time.Time
}

// take returns how long to wait, or zero if the request is allowed.
func (l *rateLimiter) take(key rateKey) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	full := len(l.refilled) >= maxRateKeys
	if since := now.Sub(l.swept); since > sweepEvery || full && since > sweepWhenFull {
		maps.DeleteFunc(l.refilled, func(_ rateKey, at time.Time) bool { return at.Before(now) })
		l.swept, full = now, len(l.refilled) >= maxRateKeys
	}
	if _, known := l.refilled[key]; full && !known {
		key = rateKey{}
	}
	owed := max(0, l.refilled[key].Sub(now)) + l.interval
	if wait := owed - time.Duration(l.burst)*l.interval; wait > 0 {
		return wait
	}
	l.refilled[key] = now.Add(owed)
	return 0
}
