//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tenon/tenon/protocol"
)

// These loads need Redis.

var errNoRedis = errors.New("it needs -redis")

// distantRedis returns the URL of a proxy that delays each write to Redis by 5 ms.
func (l *lab) distantRedis() (string, error) {
	if l.redis == "" {
		return "", errNoRedis
	}
	address, err := url.Parse(l.redis)
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(l.ctx, func() { listener.Close() })
	go func(redis string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go forwardSlowly(client, redis)
		}
	}(address.Host)
	address.Host = listener.Addr().String()
	return address.String(), nil
}

func forwardSlowly(client net.Conn, redis string) {
	defer client.Close()
	server, err := net.Dial("tcp", redis)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }() // Either end closes both.
	_, _ = io.Copy(slowWriter{server}, client)
}

type slowWriter struct{ to io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(5 * time.Millisecond)
	return w.to.Write(p)
}

// pollsDuringShutdown polls a task without pause, on 32 connections, while the task
// ends and the server drains.
func pollsDuringShutdown(l *lab) error {
	redis, err := l.distantRedis()
	if err != nil {
		return err
	}
	p, err := l.start(serverOptions{Redis: redis})
	if err != nil {
		return err
	}
	t := p.target("")
	running, err := t.callForTask(protocol.MethodCallTool, "outlasting_task", toolParams("outlasting_task", "{}"))
	if err != nil {
		return err
	}
	var polls atomic.Int64
	for range 32 {
		go func() {
			for _, err := t.getTask(running.TaskID); err == nil; _, err = t.getTask(running.TaskID) {
				polls.Add(1)
			}
		}()
	}
	time.Sleep(500 * time.Millisecond)
	start, before := time.Now(), polls.Load()
	if err := p.stop(); err != nil {
		return err // Its status is 1 if the drain has timed out.
	}
	fmt.Printf("%d polls during the shutdown; the server exited 0 after %.1f s, of which the task took 1\n", polls.Load()-before, time.Since(start).Seconds())
	if polls.Load() == before {
		return errors.New("no poll was answered during the shutdown")
	}
	return nil
}

// relayedReply asks one replica for 34 MB, on a stream that another replica holds.
func relayedReply(l *lab) error {
	const bytes = 34_000_000
	if l.redis == "" {
		return errNoRedis
	}
	holder, err1 := l.start(serverOptions{Auth: true, Redis: l.redis})
	other, err2 := l.start(serverOptions{Auth: true, Redis: l.redis})
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return whileServing(holder.target(otherKey), func() (string, error) {
		stream, query, err := holder.target(heavyKey).openSSE()
		if err != nil {
			return "", err
		}
		for id, size := range []int{bytes, 1, bytes, 1} { // The small ones show that the subscription lasts.
			call := legacy(id+1, protocol.MethodCallTool, fmt.Sprintf(`"name":"produce","arguments":{"bytes":%d}`, size))
			if r, err := read(other.target(heavyKey).send(http.MethodPost, query, call)); r.status != http.StatusAccepted {
				return "", errors.Join(fmt.Errorf("the post got %s", r), err)
			}
			if !finds(stream, `"jsonrpc"`) || !strings.Contains(stream.Text(), `"text":"`+strings.Repeat("x", size)+`"`) {
				return "", fmt.Errorf("a call for %d bytes got %.300q", size, stream.Text())
			}
		}
		return "two replies of 34 MB came whole", nil
	})
}
