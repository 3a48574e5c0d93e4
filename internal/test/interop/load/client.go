//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tenon/tenon/protocol"
)

// A target is the server under load, as one client sees it.
type target struct {
	ctx    context.Context
	server *process
	key    string
	client *http.Client
}

// send makes an HTTP request. The headers are names and values in turn.
func (t *target) send(method, query, body string, headers ...string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(t.ctx, method, t.server.url+query, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if t.key != "" {
		req.Header.Set("Authorization", "Bearer "+t.key)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return t.client.Do(req)
}

// modern returns a request of 2026-07-28; params are the members of its params, each
// with a comma.
func modern(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s"_meta":{%q:%q,%q:{"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}`,
		id, method, params, protocol.MetaProtocolVersion, protocol.V20260728, protocol.MetaClientCapabilities)
}

// legacy returns a request of an earlier revision; params are the members of its params.
func legacy(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params)
}

func initialize(v protocol.Version) string {
	return legacy(0, protocol.MethodInitialize, fmt.Sprintf(`"protocolVersion":%q,"capabilities":{"elicitation":{}},"clientInfo":{"name":"load","version":"1"}`, v))
}

func (t *target) postModern(body, method, name string) (*http.Response, error) {
	return t.send(http.MethodPost, "", body, protocol.HeaderVersion, string(protocol.V20260728), protocol.HeaderMethod, method, protocol.HeaderName, name)
}

func (t *target) post(method, name, params string) (*http.Response, error) {
	return t.postModern(modern(1, method, params), method, name)
}

// A reply is a response that has been read to its end.
type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) String() string { return fmt.Sprintf("%d %.300s", r.status, r.body) }

func read(res *http.Response, err error) (reply, error) {
	if err != nil {
		return reply{}, err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	return reply{res.StatusCode, res.Header, string(body)}, err
}

// call returns the body of a reply, which must have the status 200.
func (t *target) call(method, name, params string) (string, error) {
	r, err := read(t.post(method, name, params))
	if err == nil && r.status != http.StatusOK {
		err = fmt.Errorf("%s: %s", method, r)
	}
	return r.body, err
}

func toolParams(tool, arguments string) string {
	return fmt.Sprintf(`"name":%q,"arguments":%s,`, tool, arguments)
}

// expect calls a tool whose reply must contain want.
func (t *target) expect(tool, arguments, want string) error {
	body, err := t.call(protocol.MethodCallTool, tool, toolParams(tool, arguments))
	if err == nil && !strings.Contains(body, want) {
		err = fmt.Errorf("%s: got %.300s", tool, body)
	}
	return err
}

// A task is the result of a call that became a task, or of tasks/get.
type task struct{ TaskID, Status string }

func (t *target) callForTask(method, name, params string) (task, error) {
	var r struct{ Result task }
	body, err := t.call(method, name, params)
	if err == nil && (json.Unmarshal([]byte(body), &r) != nil || r.Result.TaskID == "") {
		err = fmt.Errorf("%s: got %.300s", method, body)
	}
	return r.Result, err
}

func (t *target) getTask(id string) (task, error) {
	return t.callForTask("tasks/get", id, fmt.Sprintf(`"taskId":%q,`, id))
}

// runTask returns the id of a completed task whose result has a number of bytes.
func (t *target) runTask(bytes int) (string, error) {
	state, err := t.callForTask(protocol.MethodCallTool, "task", toolParams("task", fmt.Sprintf(`{"bytes":%d}`, bytes)))
	for err == nil && state.Status == "working" {
		time.Sleep(5 * time.Millisecond)
		state, err = t.getTask(state.TaskID)
	}
	if err == nil && state.Status != "completed" {
		err = fmt.Errorf("a task is %s", state.Status)
	}
	return state.TaskID, err
}

// openSession returns the headers of a legacy session's requests.
func (t *target) openSession(v protocol.Version) ([]string, error) {
	r, err := read(t.send(http.MethodPost, "", initialize(v)))
	id := r.header.Get(protocol.HeaderSession)
	if err == nil && id == "" {
		err = fmt.Errorf("initialize gave no session: %s", r)
	}
	return []string{protocol.HeaderSession, id, protocol.HeaderVersion, string(v)}, err
}

// openSSE opens an HTTP+SSE connection, which lasts until the load ends. It returns the
// stream after the handshake, and the query to post to.
func (t *target) openSSE() (stream *bufio.Scanner, query string, err error) {
	res, err := t.send(http.MethodGet, "", "") //nolint:bodyclose // The context closes it.
	if err != nil {
		return nil, "", err
	}
	stream = bufio.NewScanner(res.Body)
	stream.Buffer(nil, 64<<20)
	if !finds(stream, "?") {
		return nil, "", fmt.Errorf("the stream named no endpoint: %s", res.Status)
	}
	query = stream.Text()[strings.Index(stream.Text(), "?"):]
	if r, err := read(t.send(http.MethodPost, query, initialize(protocol.V20241105))); err != nil || !finds(stream, "protocolVersion") {
		return nil, "", fmt.Errorf("no handshake on the stream: %s: %w", r, err)
	}
	return stream, query, nil
}

// finds reads up to the first line that contains text.
func finds(stream *bufio.Scanner, text string) bool {
	for stream.Scan() {
		if strings.Contains(stream.Text(), text) {
			return true
		}
	}
	return false
}

// statsWhen polls until the server's state satisfies ready.
func (t *target) statsWhen(ready func(stats) bool) (stats, error) {
	var r struct{ Result stats }
	for {
		t.client.CloseIdleConnections()
		body, err := t.call("load/stats", "", "")
		if err == nil {
			err = json.Unmarshal([]byte(body), &r)
		}
		if err != nil {
			return r.Result, fmt.Errorf("waiting, with %d goroutines and %d calls: %w", r.Result.Goroutines, r.Result.Waiting, err)
		}
		if ready(r.Result) {
			return r.Result, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}
