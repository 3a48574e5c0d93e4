//go:build linux

package main

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tenon/tenon/protocol"
)

const readersOfARecord = 3000

// pollsOfALargeAnswer gives a task the largest answer that its record keeps, and polls it.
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
	answer := func(bytes int) (reply, error) {
		return send("tasks/update", id, named+fmt.Sprintf(`"inputResponses":{"first":{"action":"accept","content":{"text":%q}}},`, strings.Repeat("x", bytes)))
	}
	if r, err := answer(largeBytes); err != nil || !strings.Contains(r.body, "MaxAnswerBytes") {
		return "", fmt.Errorf("an answer past the limit was not refused: %s: %w", r, err)
	}
	if r, err := answer(255 << 10); err != nil || !strings.Contains(r.body, `"result"`) {
		return "", fmt.Errorf("the answer was not taken: %s: %w", r, err)
	}
	return readAtOnce(func() (reply, error) { return send("tasks/get", id, named) })
}

// largeSession opens a session that follows as many long URIs as it may.
func largeSession(t *target) ([]string, error) {
	session, err := t.openSession(protocol.V20251125)
	if err != nil {
		return nil, err
	}
	for i := range 250 {
		body, want := legacy(1, "resources/subscribe", fmt.Sprintf(`"uri":"note://%08000d"`, i)), `"result"`
		if i >= 16 { // They take 128 KiB.
			want = "MaxSubscriptions"
		}
		if r, err := read(t.send(http.MethodPost, "", body, session...)); err != nil || !strings.Contains(r.body, want) {
			return nil, fmt.Errorf("subscription %d: %s: %w", i, r, err)
		}
	}
	return session, nil
}

// changesOfALargeSession changes the log level of a large session.
func changesOfALargeSession(t *target) (string, error) {
	session, err := largeSession(t)
	if err != nil {
		return "", err
	}
	return readAtOnce(func() (reply, error) {
		return read(t.send(http.MethodPost, "", legacy(1, "logging/setLevel", `"level":"debug"`), session...))
	})
}

// streamsOfALargeSession opens many streams of a large session, and closes none.
func streamsOfALargeSession(t *target) (string, error) {
	const streams = 5000
	session, err := largeSession(t)
	for i := 0; i < streams && err == nil; i++ {
		var res *http.Response
		if res, err = t.send(http.MethodGet, "", "", session...); err != nil {
			break
		}
		defer res.Body.Close()
		if res.StatusCode != http.StatusOK {
			err = fmt.Errorf("stream %d got %s", i, res.Status)
		}
	}
	return fmt.Sprintf("%d streams were opened", streams), err
}

// readAtOnce sends many requests that each load the same record.
func readAtOnce(send func() (reply, error)) (string, error) {
	err := atOnce(readersOfARecord, readersOfARecord, func(int) error {
		r, err := send()
		if err == nil && !strings.Contains(r.body, `"result"`) {
			err = fmt.Errorf("got %s", r)
		}
		return err
	})
	return fmt.Sprintf("%d requests were served", readersOfARecord), err
}
