package gatewaycmd

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/apps"
	"github.com/tenon/tenon/mcp/client/config"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
)

// tuning holds the settings that are built into the gateway's servers, and so need a restart.
type tuning struct {
	limits limits
	search *search // Nil lists every tool.
	budget int     // Zero leaves results whole.
}

type limits struct {
	RequestsPerSecond float64
	Burst             int
	MaxMessageBytes   int
	mcp.Limits
	ListTimeout, StartTimeout, PingTimeout, MaxBackoff time.Duration
}

type search struct {
	Pinned []string
	Topics string
}

// These are the limits of packages overflow and toolsearch.
const (
	minBudget      = 1000
	maxTopicsBytes = 2000
)

func (t *tuning) read(root config.Value) error {
	var on bool
	var err error
	if v := root.Get("toolSearch"); v.Decode(&on) != nil {
		err = v.Decode(&t.search)
	} else if on {
		t.search = &search{}
	}
	at, l := root.Get("limits"), &t.limits
	switch err = errors.Join(err, at.Decode(l), root.Get("resultBudget").Decode(&t.budget)); {
	case err != nil:
		return err
	case min(l.ListTimeout, l.StartTimeout, l.PingTimeout, l.MaxBackoff) < 0:
		return at.Errorf(`"listTimeout", "startTimeout", "pingTimeout" and "maxBackoff" cannot be negative`)
	case l.RequestsPerSecond < 0 || l.Burst < 0:
		return at.Errorf(`"requestsPerSecond" and "burst" cannot be negative`)
	case l.Burst > 0 && l.RequestsPerSecond == 0:
		return at.Get("burst").Errorf(`this needs "requestsPerSecond"`)
	case l.CallerShare > 100:
		return at.Get("callerShare").Errorf("want a percentage of at most 100")
	case t.budget != 0 && t.budget < minBudget:
		return root.Get("resultBudget").Errorf("want %d characters or more", minBudget)
	case t.search != nil && len(t.search.Topics) > maxTopicsBytes:
		return root.Get("toolSearch", "topics").Errorf("want at most %d bytes", maxTopicsBytes)
	}
	return nil
}

func (t *tuning) options() *gateway.Options {
	l := &t.limits
	opts := &gateway.Options{
		Server:      mcp.Options{Limits: l.Limits},
		ListTimeout: l.ListTimeout, StartTimeout: l.StartTimeout, PingTimeout: l.PingTimeout, MaxBackoff: l.MaxBackoff,
	}
	if l.RequestsPerSecond > 0 {
		// Connecting and listing take several requests at once.
		burst := cmp.Or(l.Burst, int(min(max(10, math.Ceil(l.RequestsPerSecond)), math.MaxInt32)))
		limit := mcp.RateLimit(l.RequestsPerSecond, burst) // One for all the servers, so that a caller has one rate.
		opts.Setup = func(srv *mcp.Server) { srv.Use(limit) }
	}
	return opts
}

// installSearch is for the server that has every upstream. A scoped one keeps its list.
func (t *tuning) installSearch(srv *mcp.Server) error {
	if t.search == nil {
		return nil
	}
	return toolsearch.Install(srv, &toolsearch.Options{Pinned: t.search.Pinned, Topics: t.search.Topics})
}

func (t *tuning) installBudget(srv *mcp.Server) error {
	if t.budget == 0 {
		return nil
	}
	return overflow.Install(srv, &overflow.Options{Budget: t.budget, ToolBudget: liftForViews})
}

// liftForViews leaves whole the results that an App's view reads.
func liftForViews(tool *mcp.ToolInfo) int {
	if slices.Contains(tool.Tags, apps.Tag) {
		return -1
	}
	return 0
}
