//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tenon/tenon/protocol"
)

// A target is the server under load. Its context bounds the whole run.
type target struct {
	ctx    context.Context
	url    string
	client *http.Client
}

// post sends a request; params are the members of its params, each with a comma.
func (t *target) post(method, name, params string) (*http.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	meta := ""
	if method != protocol.MethodInitialize {
		meta = fmt.Sprintf(`%q:%q,%q:{}`, protocol.MetaProtocolVersion, protocol.V20260728, protocol.MetaClientCapabilities)
		header.Set(protocol.HeaderVersion, string(protocol.V20260728))
		header.Set(protocol.HeaderMethod, method)
		header.Set(protocol.HeaderName, name)
	}
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s"_meta":{%s}}}`, method, params, meta)
	req, err := http.NewRequestWithContext(t.ctx, http.MethodPost, t.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = header
	return t.client.Do(req)
}

// call returns a reply's header and body.
func (t *target) call(method, name, params string) (http.Header, string, error) {
	res, err := t.post(method, name, params)
	if err != nil {
		return nil, "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if err == nil && res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", method, res.Status, body)
	}
	return res.Header, string(body), err
}

// statsWhen polls until the server's state satisfies ready.
func (t *target) statsWhen(ready func(stats) bool) (stats, error) {
	var reply struct{ Result stats }
	for {
		t.client.CloseIdleConnections()
		_, body, err := t.call("load/stats", "", "")
		if err == nil {
			err = json.Unmarshal([]byte(body), &reply)
		}
		if err != nil {
			return reply.Result, fmt.Errorf("waiting, with %d goroutines and %d calls: %w", reply.Result.Goroutines, reply.Result.Waiting, err)
		}
		if ready(reply.Result) {
			return reply.Result, nil
		}
		time.Sleep(100 * time.Millisecond)
	}
}
