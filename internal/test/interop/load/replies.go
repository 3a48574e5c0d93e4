//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenon/tenon/protocol"
)

// These loads ask for more bytes than the client takes.

func readOf(id int, uri string) string {
	return legacy(id, protocol.MethodReadResource, fmt.Sprintf(`"uri":%q`, uri))
}

// atOnce runs f for each number below n, on up to width goroutines.
func atOnce(n, width int, f func(i int) error) error {
	var g errgroup.Group
	g.SetLimit(width)
	for i := range n {
		g.Go(func() error { return f(i) })
	}
	return g.Wait()
}

// batchOfReads sends four batches at once, each of 100 reads of 8 MB.
func batchOfReads(t *target) (string, error) {
	session, err := t.openSession(protocol.V20250326)
	if err != nil {
		return "", err
	}
	var results, refusals atomic.Int64
	err = atOnce(4, 4, func(batch int) error {
		var members []string
		for i := range 100 {
			members = append(members, readOf(100*batch+i, largeFile))
		}
		r, err := read(t.send(http.MethodPost, "", "["+strings.Join(members, ",")+"]", session...))
		served, refused := strings.Count(r.body, `"contents"`), strings.Count(r.body, "MaxHeldBytes")
		if err == nil && served+refused != len(members) {
			err = fmt.Errorf("%d results and %d refusals for %d members: %s", served, refused, len(members), r)
		}
		results.Add(int64(served))
		refusals.Add(int64(refused))
		return err
	})
	if err == nil && results.Load() == 0 {
		err = errors.New("no member was served")
	}
	return fmt.Sprintf("%d members got their result, and %d an error", results.Load(), refusals.Load()), err
}

// unreadReplies asks for 300 replies of 8 MB, and reads none for three seconds. Then
// every one must come whole.
func unreadReplies(t *target) (string, error) {
	const requests = 300
	from := time.Now().Add(3 * time.Second)
	err := atOnce(requests, requests, func(int) error {
		res, err := t.post(protocol.MethodReadResource, largeFile, fmt.Sprintf(`"uri":%q,`, largeFile))
		if err != nil {
			return err
		}
		defer res.Body.Close()
		time.Sleep(time.Until(from))
		bytes, err := io.Copy(io.Discard, res.Body)
		if err == nil && bytes < largeBytes {
			err = fmt.Errorf("a read got %s and %d bytes", res.Status, bytes)
		}
		return err
	})
	return fmt.Sprintf("%d replies of 8 MB were read late", requests), err
}

// maxBackedUp bounds the goroutines of a server whose one client reads nothing.
const maxBackedUp = 4096 + 100

// unreadStream posts 10,000 reads of 300 kB beside a stream that it does not read.
func unreadStream(t *target) (string, error) {
	_, query, err := t.openSSE()
	if err != nil {
		return "", err
	}
	var refused atomic.Int64
	err = atOnce(10_000, 64, func(i int) error {
		r, err := read(t.send(http.MethodPost, query, readOf(i+1, mediumFile)))
		if r.status == http.StatusServiceUnavailable {
			refused.Add(1)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	cancel := `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`
	if r, err := read(t.send(http.MethodPost, query, cancel)); r.status != http.StatusAccepted {
		return "", errors.Join(fmt.Errorf("a cancellation got %s", r), err)
	}
	s, err := t.statsWhen(func(stats) bool { return true })
	if err == nil && (refused.Load() == 0 || s.Goroutines > maxBackedUp) {
		err = errors.New("there was no back-pressure")
	}
	return fmt.Sprintf("%d of 10,000 posts were refused; %d goroutines", refused.Load(), s.Goroutines), err
}

// unreadStdio writes 10,000 reads of 300 kB, and reads nothing for three seconds. Then
// every reply must come.
func unreadStdio(l *lab) error {
	const requests = 10_000
	p, err := l.start(serverOptions{Stdio: true})
	if err != nil {
		return err
	}
	return whileServing(p.target(""), func() (string, error) {
		go func() {
			for i := range requests {
				_, _ = fmt.Fprintln(p.stdin, modern(i, protocol.MethodReadResource, fmt.Sprintf(`"uri":%q,`, mediumFile))) // A reply is then missing.
			}
		}()
		time.Sleep(3 * time.Second)
		s, err := p.target("").statsWhen(func(stats) bool { return true })
		if err != nil || s.Goroutines > maxBackedUp {
			return "", errors.Join(fmt.Errorf("%d goroutines", s.Goroutines), err)
		}
		replies := bufio.NewScanner(p.stdout)
		replies.Buffer(nil, 2*mediumBytes)
		for i := range requests {
			if !replies.Scan() || len(replies.Bytes()) < mediumBytes {
				return "", fmt.Errorf("reply %d is %.300q", i, replies.Text())
			}
		}
		return fmt.Sprintf("%d goroutines while nothing was read; then all 10,000 replies came", s.Goroutines), nil
	})
}

// largeTasks runs 40 tasks, each with a result of 8 MB.
func largeTasks(t *target) (string, error) {
	var ids []string
	for range 40 {
		id, err := t.runTask(largeBytes)
		if err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	kept := 0
	for _, id := range ids {
		if _, err := t.getTask(id); err == nil {
			kept++
		}
	}
	_, err := t.getTask(ids[len(ids)-1])
	return fmt.Sprintf("all %d tasks completed, and the last %d are kept", len(ids), kept), err
}
