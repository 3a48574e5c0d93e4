//go:build linux

// Load puts servers with default options, in processes of their own on loopback, under
// the loads that one client can make. It prints what each load cost. It fails if a
// server passes its memory cap, or stops serving another caller.
//
//	go run -C internal/test/interop ./load -redis redis://127.0.0.1:6379
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"regexp"
	"time"
)

const defaultCap = 512 << 20

// A load is one way to use a server heavily.
type load struct {
	name string
	// Exactly one is set. A flood gets one server and the heavy client's target, and is
	// run for an authenticated caller and for an anonymous one.
	flood  func(*target) (outcome string, err error)
	script func(*lab) error
	// cap bounds the peak resident memory of each server. The default is defaultCap.
	cap int64
}

var loads = []load{
	{name: "many clients", script: manyClients},
	{name: "batches of large reads", flood: batchOfReads},
	{name: "unread HTTP replies", flood: unreadReplies},
	{name: "unread HTTP+SSE stream", flood: unreadStream},
	{name: "unread stdio", script: unreadStdio},
	{name: "16 MiB past maxItems", flood: tooManyValues("bounded"), cap: 128 << 20},
	{name: "16 MiB for any", flood: tooManyValues("open"), cap: 128 << 20},
	{name: "16 MiB for a hand-written schema", flood: tooManyValues("written"), cap: 128 << 20},
	{name: "most values allowed, past maxItems", flood: mostValues("bounded", "at most 10")},
	{name: "most values allowed, for any", flood: mostValues("open", "taken")},
	{name: "most values allowed, for a hand-written schema", flood: mostValues("written", "taken")},
	{name: "largest bodies", flood: largestBodies},
	{name: "hang-ups after a question", flood: hangUps},
	{name: "unanswered questions", flood: unanswered},
	{name: "tasks with large results", flood: largeTasks},
	{name: "large record of a task", flood: pollsOfALargeAnswer},
	{name: "large record of a session", flood: changesOfALargeSession},
	{name: "streams of a large session", flood: streamsOfALargeSession},
	{name: "polls during shutdown", script: pollsDuringShutdown},
	{name: "large reply by another replica", script: relayedReply},
}

func main() {
	options := flag.String("serve", "", "be a server under load, with these options as JSON")
	redis := flag.String("redis", "", "the URL of a Redis server, which the loads on replicas need")
	only := flag.String("only", "", "run the loads whose names match this regular expression")
	flag.Parse()
	var err error
	if *options != "" {
		err = serve(*options)
	} else {
		err = runAll(*only, *redis)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func runAll(only, redis string) error {
	chosen, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var failures []error
	for _, l := range loads {
		if !chosen.MatchString(l.name) {
			continue
		}
		if l.script != nil {
			failures = append(failures, l.run(l.name, redis, l.script))
			continue
		}
		failures = append(failures,
			l.run(l.name+", authenticated", redis, func(in *lab) error { return in.flood(l.flood, heavyKey, otherKey) }),
			l.run(l.name+", anonymous", redis, func(in *lab) error { return in.flood(l.flood, "", "") }))
	}
	if len(failures) == 0 {
		return fmt.Errorf("no load matches %q", only)
	}
	return errors.Join(failures...)
}

func (l load) run(name, redis string, script func(*lab) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	fmt.Printf("== %s\n", name)
	in, start := &lab{ctx: ctx, redis: redis, cap: cmp.Or(l.cap, defaultCap)}, time.Now()
	err := script(in)
	peak, overCap := in.close()
	fmt.Printf("peak memory: %d MiB of %d, in %.1f s\n", peak>>20, in.cap>>20, time.Since(start).Seconds())
	if err := cmp.Or(overCap, err); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}
