package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/toolsearch"
	"github.com/tenon/tenon/protocol"
)

const formlessWithTasks = `{"roots":{},"extensions":{"` + protocol.ExtensionTasks + `":{}}}`

func startConfirmedTask(c *wire.Client, value string) string {
	c.T.Helper()
	return c.Call("do", confirmedArgs(`{}`, value)).OK(`"resultType":"task"`).Result("taskId")
}

func TestAConfirmationLastsThroughATask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		info := mcp.ToolInfo{Name: "do", Tasks: mcp.TasksOptional, Confirms: mcp.ConfirmsByFormOrModel}
		f.tools(replicaTool(info, func(ctx context.Context) (string, error) {
			if err := mcp.Confirm(ctx, "sure", "Sure?"); err != nil {
				return "", err
			}
			ctx, err := mcp.Detach(ctx)
			if err == nil {
				_, err = mcp.Roots(ctx, "roots")
			}
			return "done", err
		}))
		c := joinWith(f.a.site, modernRev, formlessWithTasks)
		id := startConfirmedTask(c, wantAsked(c, "do", `{}`))
		c.WantTask(id, "input_required")
		time.Sleep(time.Hour)
		c.Capabilities = `{"elicitation":{},` + formlessWithTasks[1:] // The yes stands, though this client could show the form.
		c.At(f.b.site).AnswerTask(id, "roots", `{"roots":[]}`).Reply().OK()
		c.WantTask(id, "completed", "result.content.0.text", "done")
	})
}

func TestConfirmInATask(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var steps atomic.Int32
		f.tools(taskTool(mcp.ToolInfo{Name: "do", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context) (string, error) {
			n, err := countOnce(ctx, "draft", &steps)
			if err == nil {
				err = mcp.Confirm(ctx, "sure", fmt.Sprintf("Publish draft %d?", n))
			}
			return "published", err
		}))
		c := joinWith(f.a.site, modernRev, formlessWithTasks)
		id := c.StartTask("do")
		time.Sleep(time.Hour) // The value lasts as long as the task.
		value := valueIn(t, c.WantTask(id, "completed", "result.isError", "true").Get("result.content.0.text"))
		id = startConfirmedTask(c.At(f.b.site), value)
		synctest.Wait()
		c.WantTask(id, "completed", "result.content.0.text", "published")
		wantSame(t, "steps", steps.Load(), 1)
	})
}

func TestConfirmationsSurviveARestart(t *testing.T) {
	for name, stop := range map[string]func(*replicaFleet){
		"deploy": func(f *replicaFleet) { _ = f.a.Shutdown(context.Background()) },
		"crash":  func(f *replicaFleet) { f.a.store.set(replicaFails) },
	} {
		t.Run(name, func(t *testing.T) {
			replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
				info := mcp.ToolInfo{Name: "do", Tasks: mcp.TasksOptional, Restartable: true, Confirms: mcp.ConfirmsByFormOrModel}
				f.tools(replicaTool(info, func(ctx context.Context) (_ string, err error) {
					if err = mcp.Confirm(ctx, "start", "Start?"); err == nil {
						ctx, err = mcp.Detach(ctx)
					}
					if err == nil {
						_, err = mcp.Once(ctx, "work", func() (string, error) { return f.work(ctx) })
					}
					if err == nil {
						err = mcp.Confirm(ctx, "publish", "Publish?")
					}
					return "published", err
				}))
				c := wire.NewClient(f.a.site, modernRev).As(&mcp.Caller{Subject: "ada"})
				c.Capabilities, c.Meta = formlessWithTasks, `"tenon/caller-tag":"tag"`
				id := startConfirmedTask(c, wantAsked(c, "do", `{}`, "Start?"))
				time.Sleep(time.Second)
				stop(f)
				time.Sleep(3 * taskLength)

				c = c.At(f.b.site)
				text := c.WantTask(id, "completed", "result.content.0.text", "~Publish?").Get("result.content.0.text")
				id = startConfirmedTask(c, valueIn(t, text))
				c.WantTask(id, "completed", "result.content.0.text", "published")
				f.wantWork(2, 0)
			})
		})
	}
}

func TestConfirmInATaskThatAClientWaitsFor(t *testing.T) {
	// The second client declares forms, and then refuses to show one.
	for _, forms := range []protocol.Fields{nil, {}} {
		replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
			f.tools(taskTool(mcp.ToolInfo{Name: "do", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context) (string, error) {
				_, err := mcp.Once(ctx, "work", func() (string, error) { return f.work(ctx) })
				if err == nil {
					err = mcp.Confirm(ctx, "publish", "Publish?")
				}
				return "published", err
			}))
			c, err := client.Connect(t.Context(), client.HTTP{URL: f.a.site.URL, Client: f.a.site.HTTP}, &client.Options{
				Version: legacyRev, Capabilities: protocol.ClientCapabilities{Elicitation: forms}, Answer: noSuchMethod,
			})
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			call := func(args string) string {
				result, err := c.CallTool(t.Context(), "do", json.RawMessage(args), nil)
				if task, ok := errors.AsType[*client.TaskError](err); ok {
					result, err = c.WaitTask(t.Context(), task.Task.TaskID, nil)
				}
				if err != nil {
					t.Fatal(err)
				}
				return result.Content[0].Text
			}
			wantSame(t, "the second call", call(confirmedArgs(`{}`, valueIn(t, call(`{}`)))), "published")
			f.wantWork(1, 0)
		})
	}
}

func TestOutsideWorkIsNotRepeatedAfterAConfirmation(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		info := mcp.ToolInfo{Name: "do", Tasks: mcp.TasksOptional, Confirms: mcp.ConfirmsByFormOrModel, External: &mcp.External{
			Check: func(context.Context, string) (bool, string, error) { return true, "", nil },
		}}
		f.tools(replicaTool(info, func(ctx context.Context) (string, error) {
			ref, err := mcp.HandOff(ctx, "build", func(context.Context) (string, error) { return fmt.Sprint("build ", f.runs.Add(1)), nil })
			if err == nil {
				err = mcp.Confirm(ctx, "ship", "Ship "+ref+"?")
			}
			return "shipped " + ref, err
		}))
		c := joinWith(f.a.site, modernRev, formlessWithTasks)
		id := c.StartTask("do")
		time.Sleep(time.Minute)
		id = startConfirmedTask(c, valueIn(t, c.WantTask(id, "completed").Get("result.content.0.text")))
		time.Sleep(time.Minute)
		c.WantTask(id, "completed", "result.content.0.text", "shipped build 1")
	})
}

func TestAConfirmationInAWaitNamesTheCallToRepeat(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		f.tools(taskTool(mcp.ToolInfo{Name: "do", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context) (string, error) {
			_, err := mcp.Once(ctx, "work", func() (string, error) { return f.work(ctx) })
			if err == nil {
				err = mcp.Confirm(ctx, "publish", "Publish?")
			}
			return "published", err
		}))
		c := joinWith(f.a.site, legacyRev, `{}`)
		id := stillRunning(c.StartCall("do"))
		text := waitFor(c, id).Next().Get("result.content.0.text")
		wire.WantText(t, text, "repeat the call that started this work")
		c.Call("do", fmt.Sprintf(`{"confirmation":%q}`, valueIn(t, text))).OK("published")
		f.wantWork(1, 0)
	})
}

func TestAConfirmationThroughToolSearchKeepsTheIdempotencyKeys(t *testing.T) {
	replicaTest(t, mcp.Options{}, func(t *testing.T, f *replicaFleet) {
		var keys []string
		f.tools(replicaTool(mcp.ToolInfo{Name: "do", Confirms: mcp.ConfirmsByFormOrModel}, func(ctx context.Context) (string, error) {
			keys = append(keys, mcp.IdempotencyKey(ctx, "k"))
			return "done", mcp.Confirm(ctx, "publish", "Publish?")
		}))
		if err := toolsearch.Install(f.a.Server, nil); err != nil {
			t.Fatal(err)
		}
		c := joinWith(f.a.site, legacyRev, `{}`)
		v := valueIn(t, c.Call("call_tool", `{"name":"do","arguments":{}}`).Last.Get("result.content.0.text"))
		c.Call("call_tool", fmt.Sprintf(`{"name":"do","arguments":{"confirmation":%q}}`, v)).OK("done")
		if keys[0] != keys[1] {
			t.Error(keys)
		}
	})
}
