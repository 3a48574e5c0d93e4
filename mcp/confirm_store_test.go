package mcp_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// dropFleet gives a test replicas with the tool "drop", and a formless client of replica a.
func dropFleet(t *testing.T, opts mcp.Options, test func(*testing.T, *replicaFleet, *wire.Client)) {
	t.Helper()
	replicaTest(t, opts, func(t *testing.T, f *replicaFleet) {
		f.tools(dropTool("drop", mcp.ConfirmsByFormOrModel, &f.runs))
		test(t, f, joinWith(f.a.site, modernRev, `{}`))
	})
}

func confirmationKey(value string) string {
	sum := sha256.Sum256([]byte(value))
	return fmt.Sprintf("confirm:%x", sum[:16])
}

func TestOnlyOneOfRacingCallsGetsAConfirmation(t *testing.T) {
	dropFleet(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		args := confirmedArgs(dropUsers, wantAsked(c, "drop", dropUsers))
		f.setStore(replicaSlow) // All read the record before any deletes it.
		var calls []*wire.Exchange
		for _, n := range []*replicaNode{f.b, f.a, f.b, f.a} {
			calls = append(calls, c.At(n.site).Start("tools/call", `"name":"drop","arguments":%s`, args))
		}
		texts := ""
		for _, call := range calls {
			call.Wait()
			texts += call.Reply().ToolText()
		}
		wantSame(t, "refusals", strings.Count(texts, "has been used"), 3)
		f.wantWork(1, 0)
	})
}

func TestAConfirmationInAnOutage(t *testing.T) {
	dropFleet(t, mcp.Options{}, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		args := confirmedArgs(dropUsers, wantAsked(c, "drop", dropUsers))
		f.setStore(replicaFails)
		c.Call("drop", dropUsers).WantToolError("not done", "cannot reach its store", "!Ask the user")
		c.Call("drop", args).Want(503, mcp.CodeUnavailable)
		f.wantWork(0, 0)

		f.setStore(replicaUp)
		c.At(f.b.site).Call("drop", args).OK("dropped")
		f.replaceStore()
		value := wantAsked(c, "drop", args, "has been used")

		f.a.store.breakAtSwap("tenon:fleet:"+confirmationKey(value), true)
		c.Call("drop", confirmedArgs(dropUsers, value)).Want(503, mcp.CodeUnavailable)
		wantAsked(c.At(f.b.site), "drop", confirmedArgs(dropUsers, value), "has been used")
		f.wantWork(1, 0)
	})
}

func TestWithNoStoreAConfirmationWorksOnlyWhereItWasMade(t *testing.T) {
	bubble(t, "", func(t *testing.T) {
		opts := mcp.Options{Keys: [][]byte{[]byte(replicaKey)}}
		first, _ := dropServer(opts)
		second, _ := dropServer(opts)
		c := formless(t, first, modernRev)
		args := confirmedArgs(dropUsers, wantAsked(c, "drop", dropUsers))
		wantAsked(formless(t, second, modernRev), "drop", args, "Options.Store")
		c.Call("drop", args).OK("dropped")
	})
}

func TestUnusedConfirmationsDoNotPileUp(t *testing.T) {
	dropFleet(t, mcp.Options{Limits: mcp.Limits{MaxStoredBytes: 4 << 10}}, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		ada, bob := c.As(&mcp.Caller{Subject: "ada"}), c.As(&mcp.Caller{Subject: "bob"})
		values := []string{wantAsked(bob, "drop", dropUsers)}
		for range 20 {
			values = append(values, wantAsked(ada, "drop", dropUsers))
		}
		stored := func() (count int) {
			for _, value := range values {
				if record, _ := f.opts.Store.Get(t.Context(), "tenon:fleet:"+confirmationKey(value)); record != nil {
					count++
				}
			}
			return count
		}
		wantSame(t, "records", stored(), 1+3)
		bob.Call("drop", confirmedArgs(dropUsers, values[0])).OK()
		ada.Call("drop", confirmedArgs(dropUsers, values[20])).OK()
		wantSame(t, "records after two uses", stored(), 2)
		time.Sleep(16 * time.Minute)
		wantSame(t, "records after the expiry", stored(), 0)
	})
}

func TestAConfirmationKeepsOnlySoMuch(t *testing.T) {
	inEras(t, func(t *testing.T, v protocol.Version) {
		srv := quietServer(mcp.Options{Limits: mcp.Limits{MaxAnswerBytes: 100}})
		srv.AddTools(confirmingTool(func(ctx context.Context) (string, error) {
			text, _ := mcp.Once(ctx, "load", func() (string, error) { return strings.Repeat("x", 400), nil })
			return text, mcp.Confirm(ctx, "sure", "Sure?")
		}))
		formless(t, srv, v).Call("do", `{}`).WantToolError("not done", "400 bytes", "Limits.MaxAnswerBytes")
	})
}

func TestFormatOfAConfirmation(t *testing.T) {
	// As those of format_test.go, these never change.
	const (
		value  = "ATEpnCGXbOITtUDupKuGABoQA-2Ck-SAv-ev84GQG3YWbbrxednl_Pc"
		record = `1{"round":1,"granted":{"sure":"DcG5BkNq7H6GL_HgdF5deA"},"once":{"step":7}}`
	)
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(confirmingTool(func(ctx context.Context) (string, error) {
			n, _ := countOnce(ctx, "step", &f.onces)
			return "done", mcp.Confirm(ctx, "sure", fmt.Sprintf("Take offer %d?", n))
		}))
		c := joinWith(f.a.site, modernRev, `{}`).As(&mcp.Caller{Issuer: "https://issuer.example", Subject: "subject"})
		c.Meta = `"tenon/caller-tag":"tag"`
		f.plant(confirmationKey(value), record)
		c.Call("do", confirmedArgs(`{}`, value)).OK("done")
	})
}
