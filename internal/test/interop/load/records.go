//go:build linux

package main

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/protocol"
)

const readersOfARecord = 300

// pollsOfALargeAnswer gives a task an answer of 8 MB, which its record keeps, and polls it.
func pollsOfALargeAnswer(t *target) (string, error) {
	send := func(method, name, params string) (reply, error) {
		body := strings.Replace(modern(1, method, params), `{"extensions"`, `{"elicitation":{},"extensions"`, 1)
		return read(t.postModern(body, method, name))
	}
	r, err := send(protocol.MethodCallTool, "asking_task", toolParams("asking_task", "{}"))
	_, rest, _ := strings.Cut(r.body, `"taskId":"`)
	id, _, _ := strings.Cut(rest, `"`)
	for state := (task{}); err == nil && state.Status != "input_required"; time.Sleep(5 * time.Millisecond) {
		state, err = t.getTask(id)
	}
	if err != nil {
		return "", err
	}
	named := fmt.Sprintf(`"taskId":%q,`, id)
	answer := fmt.Sprintf(`"inputResponses":{"first":{"action":"accept","content":{"text":%q}}},`, strings.Repeat("x", largeBytes))
	if r, err := send("tasks/update", id, named+answer); err != nil || !strings.Contains(r.body, `"result"`) {
		return "", fmt.Errorf("the answer was not taken: %s: %w", r, err)
	}
	return readAtOnce(func() (reply, error) { return send("tasks/get", id, named) })
}

// changesOfALargeSession follows 2 MB of URIs, and then changes the session's log level.
func changesOfALargeSession(t *target) (string, error) {
	session, err := t.openSession(protocol.V20251125)
	if err != nil {
		return "", err
	}
	send := func(method, params string) (reply, error) {
		return read(t.send(http.MethodPost, "", legacy(1, method, params), session...))
	}
	for i := range 250 {
		if r, err := send("resources/subscribe", fmt.Sprintf(`"uri":"note://%08000d"`, i)); err != nil || !strings.Contains(r.body, `"result"`) {
			return "", fmt.Errorf("subscription %d: %s: %w", i, r, err)
		}
	}
	return readAtOnce(func() (reply, error) { return send("logging/setLevel", `"level":"debug"`) })
}

// readAtOnce sends many requests that each load the same record. Those that wait too long may be refused.
func readAtOnce(send func() (reply, error)) (string, error) {
	var served atomic.Int64
	err := atOnce(readersOfARecord, readersOfARecord, func(int) error {
		r, err := send()
		switch {
		case strings.Contains(r.body, `"result"`):
			served.Add(1)
		case err == nil && !strings.Contains(r.body, "-31503"):
			err = fmt.Errorf("got %s", r)
		}
		return err
	})
	if err == nil && served.Load() == 0 {
		err = fmt.Errorf("none of %d requests was served", readersOfARecord)
	}
	return fmt.Sprintf("%d of %d requests were served; any others got 503", served.Load(), readersOfARecord), err
}
