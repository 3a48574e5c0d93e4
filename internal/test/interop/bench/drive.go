//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tenon/tenon/protocol"
)

const inFlight = 16

// A driver keeps inFlight requests going for a time, and returns their latencies.
type driver func(time.Duration) ([]time.Duration, error)

// A checker checks every reply. One whose bytes have passed before is not decoded
// again, which leaves the cores to the server.
type checker struct {
	workload workload
	mu       sync.RWMutex
	passed   map[string]int
}

// check returns the reply's id.
func (c *checker) check(reply []byte) (int, error) {
	c.mu.RLock()
	id, ok := c.passed[string(reply)]
	c.mu.RUnlock()
	if ok {
		return id, nil
	}
	var decoded struct {
		ID     int
		Result result
	}
	err := json.Unmarshal(reply, &decoded)
	if err == nil {
		err = c.workload.check(decoded.Result)
	}
	if err != nil || decoded.ID < 1 || decoded.ID > inFlight {
		return 0, fmt.Errorf("wrong reply %.300q: %w", reply, cmp.Or(err, errors.New("unknown id")))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.passed[string(reply)] = decoded.ID
	return decoded.ID, nil
}

// sample returns a reply that passed.
func (c *checker) sample() []byte {
	for reply := range c.passed {
		return []byte(reply)
	}
	return nil
}

func post(addr string, header http.Header, body []byte) *http.Request {
	req, _ := http.NewRequest(http.MethodPost, "http://"+addr+"/mcp", bytes.NewReader(body)) // The URL is well formed.
	req.Header = header
	return req
}

func openSession(addr string, header http.Header) error {
	params := map[string]any{"protocolVersion": protocol.V20251125, "capabilities": struct{}{}, "clientInfo": clientInfo}
	res, err := http.DefaultClient.Do(post(addr, header, message(1, protocol.MethodInitialize, params)))
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if header[protocol.HeaderSession] = res.Header[protocol.HeaderSession]; header[protocol.HeaderSession] == nil {
		return fmt.Errorf("initialize gave %s and no session", res.Status)
	}
	return nil
}

// checkValidates sends a call that decodes well, but lacks a required argument.
func checkValidates(addr string) error {
	w := workload{method: protocol.MethodCallTool, tool: "add", arguments: map[string]int{"a": 1}}
	res, err := http.DefaultClient.Do(post(addr, w.header(), w.body(1)))
	if err != nil {
		return err
	}
	defer res.Body.Close()
	var reply struct{ Result result }
	if err := json.NewDecoder(res.Body).Decode(&reply); err != nil || !reply.Result.IsError {
		return cmp.Or(err, errors.New("the server does not validate arguments"))
	}
	return nil
}

// httpDriver writes prepared bytes on connections that stay open.
func httpDriver(addr string, c *checker) (driver, error) {
	header := c.workload.header()
	if c.workload.legacy {
		if err := openSession(addr, header); err != nil {
			return nil, err
		}
	}
	var request bytes.Buffer
	if err := post(addr, header, c.workload.body(1)).Write(&request); err != nil {
		return nil, err
	}
	return func(d time.Duration) ([]time.Duration, error) {
		end := time.Now().Add(d)
		latencies, errs := make([][]time.Duration, inFlight), make([]error, inFlight)
		var wg sync.WaitGroup
		for i := range inFlight {
			wg.Go(func() { latencies[i], errs[i] = repeat(addr, request.Bytes(), c, end) })
		}
		wg.Wait()
		return slices.Concat(latencies...), errors.Join(errs...)
	}, nil
}

func repeat(addr string, request []byte, c *checker, end time.Time) (latencies []time.Duration, _ error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(end.Add(time.Minute))
	in := bufio.NewReader(conn)
	var reply bytes.Buffer
	for start := time.Now(); latencies == nil || start.Before(end); start = time.Now() {
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		res, err := http.ReadResponse(in, nil)
		if err != nil {
			return nil, err
		}
		reply.Reset()
		_, err = reply.ReadFrom(res.Body)
		latencies = append(latencies, time.Since(start))
		if err := errors.Join(err, res.Body.Close()); err != nil || res.StatusCode != http.StatusOK {
			return nil, errors.Join(fmt.Errorf("%s %.300q", res.Status, reply.Bytes()), err)
		}
		if _, err := c.check(reply.Bytes()); err != nil {
			return nil, err
		}
	}
	return latencies, nil
}

// stdioDriver sends a request for each reply, one write each. Each id is in flight
// once; the bare server's fixed id makes its latencies those of a queue.
func stdioDriver(p *process, c *checker) driver {
	var requests [inFlight + 1][]byte
	for id := range requests {
		requests[id] = c.workload.body(id)
	}
	return func(d time.Duration) (latencies []time.Duration, _ error) {
		end := time.Now().Add(d)
		var sent [inFlight + 1][]time.Time
		send := func(id int) error {
			sent[id] = append(sent[id], time.Now())
			_, err := p.stdin.Write(requests[id])
			return err
		}
		for id := range inFlight {
			if id++; p.fixedID != 0 {
				id = p.fixedID
			}
			if err := send(id); err != nil {
				return nil, err
			}
		}
		for open := inFlight; open > 0; {
			reply, err := p.stdout.ReadSlice('\n')
			if err != nil {
				return nil, err
			}
			now := time.Now()
			id, err := c.check(reply)
			if err != nil || len(sent[id]) == 0 {
				return nil, cmp.Or(err, fmt.Errorf("a second reply to request %d", id))
			}
			latencies, sent[id] = append(latencies, now.Sub(sent[id][0])), sent[id][1:]
			if now.After(end) {
				open--
			} else if err := send(id); err != nil {
				return nil, err
			}
		}
		return latencies, nil
	}
}
