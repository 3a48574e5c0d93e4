package gateway_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/gateway"
	"github.com/tenon/tenon/protocol"
	"github.com/tenon/tenon/transport"
)

var filler = []byte(strings.Repeat("x", 4<<10))

// A bulky is an upstream whose replies are as long as their requests say, as in "size-4096". One
// to a request that also says "stall" never ends.
type bulky struct {
	form    string
	version protocol.Version
	asked   atomic.Int32
}

func (b *bulky) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID, Params json.RawMessage
		Method     string
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	const offers = `"capabilities":{"tools":{},"prompts":{},"resources":{},"completions":{}}}`
	result := cmp.Or(map[string]string{
		"server/discover":          `{"supportedVersions":["2026-07-28"],` + offers,
		"initialize":               `{"protocolVersion":"2025-11-25",` + offers,
		"tools/list":               `{"tools":[{"name":"t","inputSchema":{"type":"object"}}]}`,
		"prompts/list":             `{"prompts":[{"name":"p"}]}`,
		"resources/list":           `{"resources":[]}`,
		"resources/templates/list": `{"resourceTemplates":[{"name":"r","uriTemplate":"r://{x}"}]}`,
		"tools/call":               `{"content":[{"type":"text","text":"@"}]}`,
		"resources/read":           `{"contents":[{"uri":"r://r","text":"@"}]}`,
		"prompts/get":              `{"messages":[{"role":"user","content":{"type":"text","text":"@"}}]}`,
		"completion/complete":      `{"completion":{"values":["@"]}}`,
		"tasks/get":                `{"taskId":"1","status":"completed","result":{"content":[{"type":"text","text":"@"}]}}`,
	}[m.Method], "{}")
	var size int
	_, order, _ := strings.Cut(string(m.Params), "size-")
	_, _ = fmt.Sscanf(order, "%d", &size)
	stalls := strings.Contains(order, "-stall")
	if m.Method == "tools/call" && b.form == "task" {
		order, _, _ = strings.Cut(order, `"`)
		result, size, stalls = `{"resultType":"task","status":"working","taskId":"size-`+order+`"}`, 0, false
	}
	head, tail, _ := strings.Cut(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result), "@")
	if size == 0 {
		_, _ = io.WriteString(w, head+tail)
		return
	}
	b.asked.Add(1)
	b.send(w, r, head, tail, size, stalls)
}

func (b *bulky) send(w http.ResponseWriter, r *http.Request, head, tail string, size int, stalls bool) {
	out, between, flush := io.Writer(w), "", func() {}
	switch form := b.form; {
	case form == "length":
		w.Header().Set("Content-Length", fmt.Sprint(len(head)+size+len(tail)))
	case form == "gzip":
		w.Header().Set("Content-Encoding", "gzip")
		zipped, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // A writer that blocked would keep its own memory in the heap.
		out, flush = zipped, func() { _ = zipped.Flush() }
		if !stalls {
			defer zipped.Close()
		}
	case form == "error" && stalls:
		w.WriteHeader(http.StatusInternalServerError)
		size = 900 << 10
	case form == "lines" && stalls:
		between = "\ndata: "
		fallthrough
	case form == "event" || form == "lines":
		w.Header().Set("Content-Type", "text/event-stream")
		head, tail = "data: "+head, tail+"\n\n"
	}
	_, err := io.WriteString(out, head)
	for ; size > 0 && err == nil; size -= len(filler) {
		_, _ = io.WriteString(out, between)
		_, err = out.Write(filler[:min(size, len(filler))])
	}
	if !stalls {
		_, _ = io.WriteString(out, tail)
		return
	}
	flush()
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

// inBubble returns the endpoint of a handler that is served in memory.
func inBubble(t *testing.T, h http.Handler) client.HTTP {
	site := wire.ServeHTTP(t, &http.Server{Handler: h})
	return client.HTTP{URL: site.URL, Client: site.HTTP}
}

// inBubbleAs is overHTTPAs in memory. The empty subject is anonymous.
func inBubbleAs(t *testing.T, srv *mcp.Server, subject string) client.HTTP {
	h := transport.NewHTTPHandler(srv, nil)
	return inBubble(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subject != "" {
			r = r.WithContext(as(r.Context(), subject))
		}
		h.ServeHTTP(w, r)
	}))
}

func (b *bulky) front(t *testing.T) *mcp.Server {
	up := gateway.Upstream{Name: "up", Endpoint: inBubble(t, b), Version: b.version, Relay: b.form == "task" || b.version == legacy}
	return start(t, gateway.Options{}, up).Server()
}
