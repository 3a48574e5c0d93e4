//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/protocol"
)

const (
	sessions = 100_000
	streams  = 5_000
	calls    = 1_000

	maxSessionsHeap = 5 << 20
	maxStreamBytes  = 64 << 10
)

// manyClients shows what sessions, streams and calls cost when there are many of each.
func manyClients(l *lab) error {
	s, err := l.start(serverOptions{})
	if err != nil {
		return err
	}
	t := s.target("")
	start, err := t.statsWhen(func(stats) bool { return true })
	if err != nil {
		return err
	}
	idle := func(s stats) bool { return s.Goroutines <= start.Goroutines }
	if err := abandonSessions(t, start, idle); err != nil {
		return err
	}
	if err := holdStreams(t, idle); err != nil {
		return err
	}
	end, err := t.statsWhen(idle)
	if err != nil {
		return err
	}
	fmt.Printf("goroutines: %d at the start, %d after the sessions and streams\n", start.Goroutines, end.Goroutines)
	return terminate(t)
}

func abandonSessions(t *target, before stats, idle func(stats) bool) error {
	err := atOnce(sessions, 16, func(int) error {
		_, err := t.openSession(protocol.V20251125)
		return err
	})
	if err != nil {
		return err
	}
	after, err := t.statsWhen(idle)
	if err != nil {
		return err
	}
	grown := after.Heap - before.Heap
	fmt.Printf("%d abandoned sessions: the heap grew by %d KiB\n", sessions, grown>>10)
	if grown >= maxSessionsHeap {
		return fmt.Errorf("the limit is %d KiB", maxSessionsHeap>>10)
	}
	return nil
}

func holdStreams(t *target, idle func(stats) bool) error {
	before, err := t.statsWhen(idle)
	if err != nil {
		return err
	}
	open := make([]*bufio.Scanner, streams)
	for i := range open {
		res, err := t.post(protocol.MethodListen, "", `"notifications":{"toolsListChanged":true},`)
		if err != nil {
			return err
		}
		defer res.Body.Close()
		if open[i] = bufio.NewScanner(res.Body); !finds(open[i], protocol.NotifyAcknowledged) {
			return fmt.Errorf("stream %d was not acknowledged: %s", i, res.Status)
		}
	}
	if _, err := t.call("load/change", "", ""); err != nil {
		return err
	}
	for i, stream := range open {
		if !finds(stream, protocol.NotifyToolsChanged) {
			return fmt.Errorf("stream %d did not get the change", i)
		}
	}
	after, err := t.statsWhen(func(stats) bool { return true })
	if err != nil {
		return err
	}
	each := (after.Heap + after.Stacks - before.Heap - before.Stacks) / streams
	fmt.Printf("%d listen streams: all got the change; %.1f KiB of heap and stack each\n", streams, float64(each)/1024)
	if each >= maxStreamBytes {
		return fmt.Errorf("the limit is %d KiB", maxStreamBytes>>10)
	}
	return nil
}

func terminate(t *target) error {
	var g errgroup.Group
	for range calls {
		g.Go(func() error {
			body, err := t.call(protocol.MethodCallTool, "outlast", `"name":"outlast",`)
			if err == nil && !strings.Contains(body, `"text":"finished"`) {
				return fmt.Errorf("a call in flight at SIGTERM got %s", body)
			}
			return err
		})
	}
	if _, err := t.statsWhen(func(s stats) bool { return s.Waiting == calls }); err != nil {
		return err
	}
	if err := errors.Join(t.server.stop(), g.Wait()); err != nil {
		return err
	}
	fmt.Printf("%d calls in flight at SIGTERM: all got their result, and the server exited 0\n", calls)
	return nil
}
