package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// These are values of format 1, made on 2000-01-01 (where the fake clock starts) by
// the server "fleet" with replicaKey. Every later release must read them: add
// fixtures, and never change one.
const (
	replicaSealedSession = "ActZfwkuoHzvweHw4B9vXnH5LxSf_ILeeVK7gTGpijwKFKUlD06svIO31TPJMAmsBKvAQtDaz9EZMOH58YEmDw67Kt3SPjkUWVO-8Pb0teMvRtoAuKm-wvryDyYcuVMUB7YlqWUiWdVuWux4klbC0gkk51VVgTuREU8WNkalDcncpV2gmUUi5xPF-zLiOqIVh5FHribNAZU9NpUsux2B5g8XIpjeCPo2poBSgo0"
	replicaSealedState   = "AeCP-gtMIXvSNEN86BJpIZO6xoPy_thF30t1Joey20IxMWMP2_fIIyRdPhOshh8JbSbNrzccsIekPBDlrZUMK2btL4O4WegfFcJ14fX-GsyVtpdhuf7i58LEVpZissmN8sA_cfbp85XOqmt8dSeAaMmSrpdCfGsSZj8lXw2cGLZQdAVcxZNVRrqZmMF79e2rs4EPhscnOfJUpkVGbmn4GmBmfrUJ9amOAWYAGShx9w7jess0UgiOFpvlPVjHFWs9SVpqFwz38Kw9F3AX_dnFNnl9n-7mLKgQU2Ba0KFDMHvCEUjc23xv5oQK_dBKV7S8P3uyYfEVLVWguYzHprMxMw"

	replicaSessionID = "BELFVNOPH7O2QHDJOAPI67ZN6V"
	replicaIdentity  = `"caller":"rlTWrTEn1L5YQ9H6kyBejzjeTtR0dkmVvgJ7WpaWPKc="`
	replicaHandshake = `{"id":"S3R3MQLMMREWICPZ4FA6IUENGE","revision":"2025-06-18","client":{"name":"test","version":"1"},"capabilities":{"elicitation":{}}}`

	taskFixtureID    = "FCVYWXVDJONP4SKN5DZH6EFT32"
	taskFixtureStart = `1{"id":"FCVYWXVDJONP4SKN5DZH6EFT32",` + replicaIdentity + `,"tool":"two","scopes":["write"],"created":"2000-01-01T00:00:00Z","updated":"2000-01-01T00:00:00Z","expires":"2000-01-02T00:00:00Z",`
	taskWorking      = taskFixtureStart + `"arguments":{},"status":"working","run":"SBM6M3VOI5PO7VCYMWRA5QL7GZ"}`
	taskWaiting      = taskFixtureStart + `"arguments":{},"memo":{"round":2,"asked":{"r":{"method":"elicitation/create","digest":"lw70RguoqeiQC8am0Tmp4g"}},"answers":{"q":{"digest":"4z7FaoKWRix2e3zxypPREA","result":{"action":"accept","content":{"word":"one"}}}},"once":{"step":2}},"status":"input_required","questions":{"r":{"key":"r","request":{"method":"elicitation/create","params":{"mode":"form","message":"Another?","requestedSchema":{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}}}}},"keys":["q","r"]}`
	taskCompleted    = taskFixtureStart + `"status":"completed","result":{"resultType":"complete","content":[{"type":"text","text":"once 2, word one two"}]}}`
	taskFailed       = taskFixtureStart + `"status":"failed","message":"no ink","error":{"code":-31999,"message":"no ink"}}`
)

// replicaFixtures gives a test the caller and the tool that the fixtures are about.
func replicaFixtures(t *testing.T, test func(*testing.T, *replicaFleet, *wire.Client)) {
	t.Helper()
	replicaTest(t, mcp.Options{ResumeWindow: time.Minute}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "two", Scopes: []string{"write"}}, func(ctx context.Context) (string, error) {
			first, err := f.ask(ctx)
			if err != nil {
				return "", err
			}
			second, err := mcp.Elicit[replicaForm](ctx, "r", "Another?")
			return first + " " + second.Word, err
		}))
		c := taskClient()
		c.Caller = &mcp.Caller{Issuer: "https://issuer.example", Subject: "subject", Scopes: []string{"write"}}
		test(t, f, c)
	})
}

func (f *replicaFleet) plant(key, value string) {
	f.t.Helper()
	key = "tenon:fleet:" + key
	old, _ := f.opts.Store.Get(f.t.Context(), key)
	if swapped, err := f.opts.Store.Swap(f.t.Context(), key, old, []byte(value), time.Hour); !swapped {
		f.t.Fatalf("%s was not written: %v", key, err)
	}
}

func (f *replicaFleet) broadcast(format string, args ...any) {
	f.t.Helper()
	if err := f.opts.Store.Publish(f.t.Context(), "tenon:fleet:events", fmt.Appendf(nil, format, args...)); err != nil {
		f.t.Fatal(err)
	}
}

func TestFormatOfRequestState(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		c.Capabilities = `{"elicitation":{}}`
		params := fmt.Sprintf(`"name":"two","requestState":%q,"inputResponses":{"r":%s}`, replicaSealedState, replicaAccept("two"))
		f.onces.Store(100)
		c.At(f.a.site).Start("tools/call", "%s", params).WantNext("result.content", "~once 1, word one two")
		time.Sleep(16 * time.Minute)
		c.At(f.a.site).Start("tools/call", "%s", params).WantNext("error.message", "~expired")
	})
}

func TestFormatOfSessions(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		c.Version, c.Session = protocol.V20251125, replicaSealedSession
		f.tools(replicaTool(mcp.ToolInfo{Name: "who"}, func(ctx context.Context) (string, error) {
			r := mcp.RequestFrom(ctx)
			return fmt.Sprintln(r.Session, r.Version, r.Client().Name, r.Client().Version, r.Capabilities().Elicitation != nil), nil
		}))
		c.At(f.a.site).StartCall("who").WantNext("result.content", "~"+replicaSessionID+" 2025-11-25 test 1 true")

		f.plant("settings:"+replicaSessionID, `1{"logLevel":"debug","subscriptions":["test://watched"]}`)
		c.At(f.a.site).StartCall("log").WantNext("params.level", "debug")
		stream := c.At(f.a.site).Send(http.MethodGet, "").WantStatus(http.StatusOK)
		// Such an id does not say what the client has seen.
		wire.WantText(t, stream.ReadyText(), replicaChanged, replicaURI)
		f.plant("claim:"+replicaSessionID+"-ULIZ56H7HKTOMG42FMJHE2QU5J", "1")
		f.broadcast(`1{"kind":"notice","from":"X","method":"notifications/tools/list_changed","id":"ULIZ56H7HKTOMG42FMJHE2QU5J"}`)
		f.b.ResourceUpdated(replicaURI)
		stream.WantNext("params.uri", replicaURI)

		f.plant("replay:"+replicaSessionID+"-GKMQBQG4OQ5TV3NY5BOWIPBTWR", `1{"request":5,"sent":2,"events":[{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"debug","data":"detail"}},{"jsonrpc":"2.0","id":5,"result":{"content":[]}}],"done":true}`)
		resumed := c.At(f.a.site).Resume("GKMQBQG4OQ5TV3NY5BOWIPBTWR-1")
		resumed.WantNext("id", "5", "result.content", "[]")
		resumed.WantEnd()

		f.plant("ended:BEL", `1[{"id":"BELFVNOPH7O2QHDJOAPI67ZN6V","expires":949104000}]`)
		c.At(f.a.site).StartCall("who").WantStatus(http.StatusNotFound)
	})
}

func TestFormatOfConnections(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		posts, stream := replicaSSE(f.a, f.a)
		id := posts.Endpoint[len(posts.Endpoint)-len(replicaSessionID):]
		f.plant("conn:"+id, `1{`+replicaIdentity+`,"handshake":`+replicaHandshake+`}`)
		posts.Caller = c.Caller
		posts.At(f.b.site).StartCall("two").WantStatus(http.StatusAccepted)
		question := stream.WantNext("method", "elicitation/create")
		f.broadcast(`1{"kind":"answer","from":"X","owner":%q,"data":{"jsonrpc":"2.0","id":%q,"result":{"action":"decline"}}}`, id, question.Get("id"))
		stream.WantNext("result.content", "~declined")

		c = replicaClient(protocol.V20250618).At(f.a.site)
		stream = c.OpenSSE()
		id = c.Endpoint[len(c.Endpoint)-len(replicaSessionID):]
		f.broadcast(`1{"kind":"handshake","from":"X","owner":%q,"data":%s}`, id, replicaHandshake)
		f.broadcast(`1{"kind":"post","from":"X","owner":%q,"data":{"jsonrpc":"2.0","id":1,"result":{}}}`, id)
		stream.WantNext("id", "1", "result", "{}")
		c.At(f.a.site).StartCall("ask")
		stream.WantNext("method", "elicitation/create")
	})
}

func TestFormatOfEvents(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		c.Version, c.Session = protocol.V20251125, replicaSealedSession
		stream := c.At(f.a.site).Send(http.MethodGet, "").WantStatus(http.StatusOK)
		wire.WantText(t, stream.ReadyText(), replicaChanged)
		const update = `1{"kind":"notice","from":"X","key":"test://watched","method":"notifications/resources/updated"}`
		for _, step := range []struct {
			event string
			heard int
		}{
			{update, 0},
			{`1{"kind":"follow","from":"X","owner":"BELFVNOPH7O2QHDJOAPI67ZN6V","key":"test://watched"}`, 0},
			{`1{"kind":"of a later release","from":"X","more":[]}`, 0},
			{`2{"kind":"refresh","from":"X"}`, 0},
			{update, 1},
			{`1{"kind":"unfollow","from":"X","owner":"BELFVNOPH7O2QHDJOAPI67ZN6V","key":"test://watched"}`, 0},
			{update, 0},
			{`1{"kind":"refresh","from":"X"}`, 2},
			{`1{"kind":"lists","from":"X","id":"A","data":{"digests":[1,0,0],"counts":[1,0,0]}}`, 0},
			{`1{"kind":"lists","from":"X","id":"B","data":{"digests":[1,0,0],"counts":[1,0,0],"serving":true}}`, 2},
		} {
			f.broadcast("%s", step.event)
			if heard := stream.Ready(); len(heard) != step.heard {
				t.Errorf("after %s, heard %s", step.event, heard)
			}
		}
		c.At(f.a.site).StartCall("slow")
		f.wantWork(1, 1)
		f.broadcast(`1{"kind":"cancel","from":"X","owner":"BELFVNOPH7O2QHDJOAPI67ZN6V","key":"1"}`)
		f.wantWork(1, 0)
		f.broadcast(`1{"kind":"end","from":"X","owner":"BELFVNOPH7O2QHDJOAPI67ZN6V"}`)
		stream.WantEnd()
	})
}

func TestFormatOfTasks(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		const id, key = taskFixtureID, "task:" + taskFixtureID
		f.plant(key, taskWorking)
		f.plant("lease:SBM6M3VOI5PO7VCYMWRA5QL7GZ", `1{"message":"mixing","updated":"2000-01-01T00:00:05Z"}`)
		c.At(f.a.site).WantTask(id, "working", "statusMessage", "mixing", "createdAt", "2000-01-01T00:00:00.000Z", "lastUpdatedAt", "2000-01-01T00:00:05.000Z", "ttlMs", "86400000")

		f.plant(key, taskWaiting)
		c.At(f.a.site).WantTask(id, "input_required", "inputRequests.r.params.message", "Another?")
		c.At(f.a.site).AnswerTask(id, "r", replicaAccept("two")).WantNext("error", "")
		c.At(f.a.site).WantTask(id, "completed", "result.content", "~once 2, word one two")

		f.plant(key, taskCompleted)
		c.At(f.a.site).WantTask(id, "completed", "result.content", "~once 2, word one two")
		f.plant(key, taskFailed)
		c.At(f.a.site).WantTask(id, "failed", "error.code", "-31999", "statusMessage", "no ink")
		f.plant(key, `1{"ofALaterRelease":true,`+taskFailed[2:])
		c.At(f.a.site).WantTask(id, "failed")

		f.plant(key, "2"+taskWorking[1:])
		for _, verb := range []string{"get", "cancel"} {
			c.At(f.a.site).Task(verb, id).WantNext("error.code", "-32603", "error.message", "~format '2'")
		}
		f.plant(key, taskCompleted)
		c.Caller.Scopes = nil
		c.At(f.a.site).Task("get", id).WantStatus(http.StatusForbidden)
	})
}

func TestFormatKeepsWhatALaterReleaseAdds(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		const later = `"later":{"n":9007199254740993}`
		wantKept := func(key string) {
			t.Helper()
			if value, _ := f.opts.Store.Get(t.Context(), "tenon:fleet:"+key); !strings.Contains(string(value), later) {
				t.Errorf("want %s in %s", later, value)
			}
		}
		const key = "task:" + taskFixtureID
		f.plant(key, `1{`+later+`,`+taskWaiting[2:])
		c.At(f.a.site).AnswerTask(taskFixtureID, "r", replicaAccept("two")).WantNext("error", "")
		c.At(f.a.site).WantTask(taskFixtureID, "completed")
		wantKept(key)

		c.Version, c.Session = protocol.V20251125, replicaSealedSession
		f.plant("settings:"+replicaSessionID, `1{`+later+`}`)
		c.At(f.a.site).Start("logging/setLevel", `"level":"debug"`).WantNext("result", "{}")
		wantKept("settings:" + replicaSessionID)
	})
}

func TestFormatOfValuesStoredApart(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		f.plant("task:"+taskFixtureID, "S"+taskFixtureStart[1:]+`"status":"completed","resultBytes":66}`)
		f.plant("task:"+taskFixtureID+"-result", `1{"resultType":"complete","content":[{"type":"text","text":"apart"}]}`)
		c.At(f.a.site).WantTask(taskFixtureID, "completed", "result.content.0.text", "apart")

		f.plant("task:"+taskFixtureID, "S"+strings.Replace(taskWaiting[1:], `"arguments":{}`, `"argumentBytes":2`, 1))
		f.plant("task:"+taskFixtureID+"-arguments", `1{}`)
		c.At(f.a.site).AnswerTask(taskFixtureID, "r", replicaAccept("two")).WantStatus(http.StatusOK)
		c.At(f.a.site).WantTask(taskFixtureID, "completed", "result.content.0.text", "once 2, word one two")

		f.plant("kept:ae54d6ad3127d4be5843d1fa93205e8f-"+taskFixtureID+"-4", "1kept")
		if value, err := f.a.Kept(mcp.ContextWithCaller(t.Context(), c.Caller), taskFixtureID+"-4"); string(value) != "kept" {
			t.Errorf("a kept value is %q, %v", value, err)
		}

		posts, stream := replicaSSE(f.a, f.a)
		f.plant("relay:"+taskFixtureID+"-36", `1{"jsonrpc":"2.0","id":7,"result":{}}`)
		f.broadcast(`1{"kind":"fetch","from":"X","owner":%q,"key":"%s-36"}`, posts.Endpoint[len(posts.Endpoint)-len(replicaSessionID):], taskFixtureID)
		stream.WantNext("id", "7", "result", "{}")

		c.Version, c.Session = protocol.V20251125, replicaSealedSession
		const record = "replay:" + replicaSessionID + "-GKMQBQG4OQ5TV3NY5BOWIPBTWR"
		f.plant(record, `S{"request":5,"sent":3,"events":[],"done":true,"dropped":1,"firstPart":1,"nextPart":3,"largeBytes":48}`)
		f.plant(record+"-1", `1{"request":null,"sent":2,"events":[{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"debug","data":"detail"}}]}`)
		f.plant(record+"-2", `1{"request":null,"sent":3,"events":[{"jsonrpc":"2.0","id":5,"result":{"content":[]}}]}`)
		resumed := c.At(f.a.site).Resume("GKMQBQG4OQ5TV3NY5BOWIPBTWR-1")
		resumed.WantNext("params.data", "detail")
		resumed.WantNext("id", "5", "result.content", "[]")
		resumed.WantEnd()
	})
}

// This task of a 2025-06-18 client has finished one step, and waits for outside work.
const (
	parkedID   = "5UU2AF3ZNGVF5LQ55G7V73PI3A"
	parkedTask = `1{"id":"5UU2AF3ZNGVF5LQ55G7V73PI3A","caller":"rlTWrTEn1L5YQ9H6kyBejzjeTtR0dkmVvgJ7WpaWPKc=","tool":"export","scopes":["write"],"arguments":{},"memo":{"round":0,"seed":"HAFBM6QG23SRGY5JWCP5YLU5EZ"},"status":"working","message":"queued for subject","created":"2000-01-01T00:00:00Z","updated":"2000-01-01T00:00:00.02Z","expires":"2000-01-02T00:00:00Z","origin":"AUMV_uyDwr5_GcX0ztrYvrOhzXHgQI92GiYV0BUzn3oyrSWQVy0x5--gNJSf9GzC8q7Bo9RsjIpKDy9hapZPb7__toXU8uB3HvP53v6bdrcnbk6npmbOpl6H-GsVoBZLymMVuwfHMyhcF5gML-ozm1VrK_wwOEY-22Nt9paKj9YDCyZu2PwvYMy-lB0G4X-y_3M4OUzbEmr6h4qDD8U1w3fN2Z55Sjjg1PFaHf67NHa4JQshjvUKKcXG0HlvQYNy0RMnm_taNUyyTjfNEQVTU7Q7SfwjaljyyUsvxBycGm5OLjCekqbx2y1e8aje2a2KsglA-Vo0FR9OUavbEQOJnIio-kFMhUCawfxL_u805fTiZOpY3qIPc-NjtIe2XqZY-BSdS1Xb6nsrOFzha3qGbStrNy1YdPck_QLAxHSsUma4DYmP68sLZOws0P7osICJ9xPDuSVRVAdzXwXO6lQJMJKmyoL7-ptuHvHPutYll9UvE20n_T6AalyHddED9aGfkd1sWVAct37se9PC0YegTLONwRp_Piw6KDxddRlyOc7eYzIP-U-ZC8pgsFYdAv32cXbhwIYoql5v4pvxPev-zCjsULgYXvzAq9JQW7PgZRTGjo1WDv6-o8ciRUz6KMcO_qAQli0MXvpB8fA59wKio7CZqD0w6OscgHTdngsPpfONtII2g9dcQfeC1cg73aZMKMZ_QREX0UVM4OzHvT688earrNhPFbRN5BOeFRt8BbKzrttOSLtoPH6M8_KuW7Dqz4L4dfFyhMinBHY24jBhiintEntssz6eZBg6_fS86rTddJRUcxHtjSIqmQIsHYcidu4AOcx90aautl1FC3b5bAosbg5q-DU87rT2jPalm3gdX-px1SkvkLtQs9po0iVcXwjzuiBcx6JKCacSlJgBdCwld9hjU7lXjwgPuptsQa0LExbIVgAv1ZKqH6FRnLeNQ0RHgtwKXekdxK2iR0FsiU_NIOCu6CmIq3lhnFZVz_EP0Oeh","restartable":true,"outside":{"job":{"tool":"export","ref":"job of 5UU2AF3ZNGVF5LQ55G7V73PI3A","since":"2000-01-01T00:00:00Z","until":"2000-01-01T23:59:00Z"}},"due":"2000-01-01T00:00:44.022Z","turn":23}`
)

func TestFormatOfARestartableTask(t *testing.T) {
	replicaFixtures(t, func(t *testing.T, f *replicaFleet, c *wire.Client) {
		f.plant("task:"+parkedID, parkedTask)
		f.plant("due:tasks/000946684844022-"+parkedID+"-23", `1{"lane":"outside export"}`)
		f.plant("steps:"+parkedID+"/0000000000", `1{"run":0,"steps":{"count":7}}`)
		q := new(jobQueue)
		f.tools(taskTool(mcp.ToolInfo{Name: "export", Restartable: true, External: q.external()}, func(ctx context.Context) (string, error) {
			count, _ := mcp.Once(ctx, "count", func() (int, error) { return 0, nil })
			ref, err := mcp.HandOff(ctx, "job", q.start("job"))
			r, caller := mcp.RequestFrom(ctx), mcp.CallerFrom(ctx)
			return fmt.Sprintf("%d, %s, %s, %s %s %v, %s %#v", count, ref, mcp.IdempotencyKey(ctx, "job"),
				r.Version, r.Meta("trace"), r.Capabilities().Roots != nil, caller.Subject, caller.Claims), err
		}))
		time.Sleep(time.Minute)
		q.want(t, 0)
		c.At(f.a.site).WantTask(parkedID, "completed", "result.content.0.text", "7, job of "+parkedID+`, 6e71799a-82cd-459c-9689-bc1610fa0a46, 2025-06-18 "t" true, `+
			`subject map[string]interface {}{"groups":[]string{"g"}, "n":7, "org":map[string]interface {}{"ids":[]interface {}{"a"}}}`)
	})
}
