//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/protocol"
)

// These loads send requests that are costly to hold.

const (
	maxMessageBytes = 16 << 20
	maxValues       = 1 << 20
	// envelope is room for the rest of a message, in bytes or in values.
	envelope = 400
)

func emptyObjects(n int) string { return `{"items":[` + strings.Repeat("{},", n-1) + "{}]}" }

// repeatCall sends one call many times at once. Each reply must contain want.
func (t *target) repeatCall(times int, tool, arguments, want string) error {
	body := modern(1, protocol.MethodCallTool, toolParams(tool, arguments))
	return atOnce(times, times, func(int) error {
		for {
			r, err := read(t.postModern(body, protocol.MethodCallTool, tool))
			if err != nil || strings.Contains(r.body, want) {
				return err
			}
			if r.status != http.StatusServiceUnavailable || r.header.Get("Retry-After") == "" {
				return fmt.Errorf("want %.100q, got %s", want, r)
			}
		}
	})
}

func tooManyValues(tool string) func(*target) (string, error) {
	return func(t *target) (string, error) {
		start := time.Now()
		err := t.repeatCall(1, tool, emptyObjects((maxMessageBytes-envelope)/3), "MaxValues")
		return fmt.Sprintf("refused in %d ms", time.Since(start).Milliseconds()), err
	}
}

func mostValues(tool, want string) func(*target) (string, error) {
	return func(t *target) (string, error) {
		return "8 calls at once, each of a million objects", t.repeatCall(8, tool, emptyObjects(maxValues-envelope), want)
	}
}

func largestBodies(t *target) (string, error) {
	text := strings.Repeat("x", maxMessageBytes-envelope)
	return "40 echoes at once, each of 16 MiB", t.repeatCall(40, "echo", `{"text":"`+text+`"}`, text[:1000])
}

// maxCalls is the default of Limits.MaxCalls.
const maxCalls = 4096

// ask calls the tool that asks, as a legacy client, and reports whether the question came.
func (t *target) ask(id int, session []string, hangUp bool) (asked bool, err error) {
	res, err := t.send(http.MethodPost, "", legacy(id, protocol.MethodCallTool, `"name":"ask"`), session...)
	if err != nil {
		return false, err
	}
	asked = finds(bufio.NewScanner(res.Body), `"method":"elicitation/create"`)
	if hangUp || !asked {
		err = res.Body.Close()
	}
	return asked, err
}

func (t *target) askMany(n int, hangUp bool) (asked int64, err error) {
	session, err := t.openSession(protocol.V20251125)
	if err != nil {
		return 0, err
	}
	var count atomic.Int64
	err = atOnce(n, 16, func(i int) error {
		asked, err := t.ask(i+1, session, hangUp)
		if asked {
			count.Add(1)
		}
		return err
	})
	return count.Load(), err
}

func hangUps(t *target) (string, error) {
	const n = 2 * maxCalls
	asked, err := t.askMany(n, true)
	if err != nil || asked != n {
		return "", errors.Join(fmt.Errorf("%d of %d calls asked", asked, n), err)
	}
	_, err = t.statsWhen(func(s stats) bool { return s.Waiting == 0 })
	return fmt.Sprintf("%d calls asked, and none still waits", asked), err
}

func unanswered(t *target) (string, error) {
	const n = maxCalls + 500
	asked, err := t.askMany(n, false)
	if err == nil && (asked < maxCalls/2 || asked > maxCalls) {
		err = fmt.Errorf("%d questions wait", asked)
	}
	return fmt.Sprintf("%d of %d questions wait, and the rest were refused", asked, n), err
}
