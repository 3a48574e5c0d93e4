package gateway

import (
	"cmp"
	"time"

	"github.com/tenon/tenon/mcp/client"
)

// takeCallTimeout makes the endpoint's limit for a call the default of Timeout. Left to the
// client, it would also cut a wait for a task, and a call that waits for a caller's answer.
func (u *Upstream) takeCallTimeout() {
	var limit time.Duration
	switch to := u.Endpoint.(type) {
	case *client.HTTP:
		u.Endpoint = *to
	case *client.Command:
		u.Endpoint = *to
	}
	switch to := u.Endpoint.(type) {
	case client.HTTP:
		limit, to.Rules.CallTimeout = to.Rules.CallTimeout, 0
		u.Endpoint = to
	case client.Command:
		limit, to.Rules.CallTimeout = to.Rules.CallTimeout, 0
		u.Endpoint = to
	}
	u.Timeout = cmp.Or(u.Timeout, limit)
}
