//go:build unix

// Load puts a server with default options, in a process of its own on loopback,
// under three bounded loads. It prints what they cost, and fails if that is too much.
//
//	go run -C internal/interop ./load
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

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

func main() {
	isServer := flag.Bool("serve", false, "be the server under load")
	flag.Parse()
	step := run
	if *isServer {
		step = serve
	}
	if err := step(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	server := exec.CommandContext(ctx, self, "-serve")
	server.Stderr = os.Stderr
	logs, err := server.StdoutPipe()
	if err != nil {
		return err
	}
	if err := server.Start(); err != nil {
		return err
	}
	defer func() { _ = server.Process.Kill() }()
	var first struct{ URL string }
	if err := json.NewDecoder(logs).Decode(&first); err != nil {
		return fmt.Errorf("reading the server's URL: %w", err)
	}
	t := &target{ctx, first.URL, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 16}}}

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
	return terminate(t, server)
}

func abandonSessions(t *target, before stats, idle func(stats) bool) error {
	var g errgroup.Group
	g.SetLimit(16)
	for range sessions {
		g.Go(func() error {
			header, _, err := t.call(protocol.MethodInitialize, "", `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"load","version":"1"},`)
			if err == nil && header.Get(protocol.HeaderSession) == "" {
				return errors.New("initialize gave no session")
			}
			return err
		})
	}
	if err := g.Wait(); err != nil {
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
		if open[i] = bufio.NewScanner(res.Body); !hears(open[i], protocol.NotifyAcknowledged) {
			return fmt.Errorf("stream %d was not acknowledged: %s", i, res.Status)
		}
	}
	if _, _, err := t.call("load/change", "", ""); err != nil {
		return err
	}
	for i, stream := range open {
		if !hears(stream, protocol.NotifyToolsChanged) {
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

func hears(stream *bufio.Scanner, method string) bool {
	for stream.Scan() {
		if strings.Contains(stream.Text(), `"method":"`+method+`"`) {
			return true
		}
	}
	return false
}

func terminate(t *target, server *exec.Cmd) error {
	var g errgroup.Group
	for range calls {
		g.Go(func() error {
			_, body, err := t.call(protocol.MethodCallTool, "outlast", `"name":"outlast",`)
			if err == nil && !strings.Contains(body, `"text":"finished"`) {
				return fmt.Errorf("a call in flight at SIGTERM got %s", body)
			}
			return err
		})
	}
	if _, err := t.statsWhen(func(s stats) bool { return s.Waiting == calls }); err != nil {
		return err
	}
	if err := errors.Join(server.Process.Signal(syscall.SIGTERM), g.Wait(), server.Wait()); err != nil {
		return err
	}
	fmt.Printf("%d calls in flight at SIGTERM: all got their result, and the server exited 0\n", calls)
	return nil
}
