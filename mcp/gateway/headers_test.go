package gateway_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	fake "github.com/tenon/tenon/internal/test/fakeserver"
	"github.com/tenon/tenon/protocol"
)

func TestACallRefusedForItsHeadersIsNotRepeated(t *testing.T) {
	var lists atomic.Int32
	c, s := scripted(t, modern, modern, fake.Script{
		"tools/list": func(r *fake.Request) {
			r.Reply(fmt.Sprintf(`{"tools":[{"name":"t","inputSchema":{"type":"object","properties":{"a":{"type":"string","x-mcp-header":"H%d"}}}}]}`, lists.Add(1)))
		},
		"tools/call": func(r *fake.Request) { r.Fail(400, protocol.CodeHeaderMismatch, "no") },
	})
	said(t.Context(), c, "up__t", map[string]string{"a": "x"})
	wantCount(t, s, "tools/call", 1)
}
