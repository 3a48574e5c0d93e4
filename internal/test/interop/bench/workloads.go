//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/tenon/tenon/internal/test/interop/bench/app"
	"github.com/tenon/tenon/protocol"
)

// A workload is one request, and what its result must be.
type workload struct {
	name, title string
	method      string
	tool        string
	arguments   any
	check       func(result) error

	servers []string
	flags   []string
	user    string
	stdio   bool
	legacy  bool
	// goal is how many times cheaper than the better Go peer Tenon aims to be.
	goal float64
}

const (
	tenon      = "tenon"
	official   = "official"
	mcpgo      = "mcpgo"
	bare       = "bare"
	typescript = "typescript"
	gateway    = "gateway"
)

func workloads() []workload {
	all := []string{tenon, official, mcpgo, bare}
	add := call("add", app.Add, app.AddIn{A: 1234, B: 5678})
	search := call("search", app.Search, app.SearchIn{
		Query: "printer jams on the second tray", Limit: 20,
		Filter: app.Filter{Labels: []string{"hardware", "office"}, Open: true, Priority: app.Range{Min: 1, Max: 3}},
	})
	echo := call("echo", app.Echo, app.Text{Text: sourceText(1_000_000)})

	stdio, legacy, filtered := add, add, list(55)
	stdio.stdio, stdio.flags = true, []string{"-stdio"}
	legacy.legacy = true
	filtered.user, filtered.flags = "13579", []string{"-filter"}
	return []workload{
		add.on("add", "HTTP call: add two integers", 4.5, all...),
		search.on("search", "HTTP call: nested arguments, 20 structured results", 4, all...),
		list(3+app.Fillers).on("list", "HTTP tools/list, 106 tools", 30, all...),
		echo.on("echo", "HTTP call: echo 1 MB of source text", 11, tenon, official, mcpgo, typescript, bare),
		stdio.on("stdio", "stdio call: add two integers", 6, all...),
		legacy.on("legacy", "HTTP call in a 2025-11-25 session: add two integers", 0, tenon),
		filtered.on("filtered", "HTTP tools/list filtered by caller, 55 of 106 tools", 0, tenon),
		add.on("gateway", "HTTP call through the gateway: add two integers", 0, gateway),
	}
}

func (w workload) on(name, title string, goal float64, servers ...string) workload {
	w.name, w.title, w.goal, w.servers = name, title, goal, servers
	return w
}

// sourceText has the tabs, quotes and line breaks that JSON must escape in code.
func sourceText(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "// handle%d checks one request, and says what is wrong with it.\nfunc handle%[1]d(r *Request) error {\n"+
			"\tif r.Size < 0 || r.Size > limit && !r.Trusted {\n\t\treturn fmt.Errorf(\"request %%q: bad size %%d\\n\", r.Name, r.Size)\n\t}\n\treturn nil\n}\n\n", i)
	}
	return b.String()[:size]
}

type result struct {
	IsError           bool
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	Tools             []struct{ InputSchema, OutputSchema map[string]any }
}

// call expects the tool's own output, as structured content and as text.
func call[In, Out any](tool string, f func(context.Context, In) (Out, error), in In) workload {
	want, _ := f(context.Background(), in) // These tools cannot fail.
	return workload{method: protocol.MethodCallTool, tool: tool, arguments: in, check: func(r result) error {
		if r.IsError || len(r.Content) != 1 {
			return errors.New("want one block of content and no error")
		}
		for _, encoded := range [][]byte{r.StructuredContent, []byte(r.Content[0].Text)} {
			var got Out
			if err := json.Unmarshal(encoded, &got); err != nil || !reflect.DeepEqual(got, want) {
				return errors.New("the output is not the tool's")
			}
		}
		return nil
	}}
}

func list(count int) workload {
	return workload{method: protocol.MethodListTools, check: func(r result) error {
		for _, tool := range r.Tools {
			if tool.InputSchema["properties"] == nil || tool.OutputSchema["properties"] == nil {
				return errors.New("a tool lacks a schema")
			}
		}
		if len(r.Tools) != count {
			return fmt.Errorf("got %d tools, want %d", len(r.Tools), count)
		}
		return nil
	}}
}

var clientInfo = map[string]string{"name": "bench", "version": "1.0.0"}

func message(id int, method string, params map[string]any) []byte {
	var b strings.Builder
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(struct { // These values always encode.
		JSONRPC string         `json:"jsonrpc"`
		ID      int            `json:"id"`
		Method  string         `json:"method"`
		Params  map[string]any `json:"params"`
	}{"2.0", id, method, params})
	return []byte(b.String())
}

// body returns the request, ending in a line break.
func (w workload) body(id int) []byte {
	params := map[string]any{}
	if w.tool != "" {
		params["name"], params["arguments"] = w.tool, w.arguments
	}
	if !w.legacy {
		params["_meta"] = map[string]any{
			protocol.MetaProtocolVersion: protocol.V20260728, protocol.MetaClientInfo: clientInfo, protocol.MetaClientCapabilities: struct{}{},
		}
	}
	return message(id, w.method, params)
}

func (w workload) header() http.Header {
	h := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if w.user != "" {
		h.Set("X-User", w.user)
	}
	if w.legacy {
		h.Set(protocol.HeaderVersion, string(protocol.V20251125))
		return h
	}
	h.Set(protocol.HeaderVersion, string(protocol.V20260728))
	h.Set(protocol.HeaderMethod, w.method)
	if w.tool != "" {
		h.Set(protocol.HeaderName, w.tool)
	}
	return h
}
