package client

import "github.com/tenon/tenon/protocol"

// A progressSeries joins the progress of a call and of the waits for its task, each of which
// counts from the start. Its calls come one after the other.
type progressSeries struct {
	report func(*protocol.ProgressParams)
	last   protocol.ProgressParams
}

// newProgressSeries returns nil if nobody wants progress.
func newProgressSeries(opts *CallOptions) *progressSeries {
	if opts.OnProgress == nil {
		return nil
	}
	return &progressSeries{report: opts.OnProgress}
}

func (s *progressSeries) ofCall(p *protocol.ProgressParams) {
	s.last = *p
	s.report(p)
}

// ofWait drops a repeated status, and keeps the count rising.
func (s *progressSeries) ofWait(p *protocol.ProgressParams) {
	if p.Message != "" && p.Message == s.last.Message {
		return
	}
	if p.Progress <= s.last.Progress {
		p.Progress, p.Total = s.last.Progress+1, 0
	}
	s.ofCall(p)
}
