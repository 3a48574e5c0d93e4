package mcp_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

func TestMadeUpTagsBringNoMoreThanOneShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("s", "1", &mcp.Options{Limits: mcp.Limits{MaxCalls: 16}})
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "hang"}, func(ctx context.Context, _ struct{}) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}))
		site := wire.Serve(t, srv, transport.HTTPOptions{})
		admitted := func(subject string) (count int) {
			c := site.Join(protocol.V20260728, &mcp.Caller{Subject: subject})
			for tag := range 20 {
				c.Meta = fmt.Sprintf(`"tenon/caller-share":"%d"`, tag)
				if !c.StartCall("hang").Ended() {
					count++
				}
			}
			return count
		}
		if first, second := admitted("ada"), admitted("bo"); first != 12 || second != 3 {
			t.Errorf("the callers have %d and %d calls, want 12 and 3", first, second)
		}
	})
}
