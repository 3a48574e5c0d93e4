package gatewaycmd

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/mcp/gateway"
)

// auditedKey holds an *atomic.Bool that says whether an HTTP request has had its line.
type auditedKey struct{}

// An auditor logs what callers do.
type auditor struct{ log *slog.Logger }

// record logs one call, read or get. The log quotes the name, which a caller chose.
func (a auditor) record(ctx context.Context, r gateway.Record) {
	if audited, ok := ctx.Value(auditedKey{}).(*atomic.Bool); ok {
		audited.Store(true)
	}
	caller, issuer := "anonymous", ""
	if r.Caller != nil {
		caller, issuer = r.Caller.Subject, r.Caller.Issuer
	}
	a.log.LogAttrs(ctx, slog.LevelInfo, "audit", slog.String("caller", caller), slog.String("issuer", issuer),
		slog.String("method", r.Method), slog.String("server", r.Upstream), slog.String("name", fmt.Sprintf("%.256s", r.Name)),
		slog.String("outcome", string(r.Outcome)), slog.Duration("duration", r.Duration))
}

// refusals logs the requests that are turned away before they become calls.
func (a auditor) refusals(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began, audited, response := time.Now(), new(atomic.Bool), &statusWriter{ResponseWriter: w}
		next.ServeHTTP(response, r.WithContext(context.WithValue(r.Context(), auditedKey{}, audited)))
		switch response.status {
		case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusTooManyRequests, http.StatusServiceUnavailable:
			if !audited.Load() {
				a.log.Info("audit", "peer", r.RemoteAddr, "path", r.URL.Path, "status", response.status,
					"outcome", string(gateway.OutcomeRefused), "duration", time.Since(began))
			}
		}
	})
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets the handler flush and set deadlines.
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
