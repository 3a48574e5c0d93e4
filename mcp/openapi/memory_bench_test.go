package openapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/metrics"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/openapi"
	"github.com/tenon/tenon/transport"
)

// BenchmarkLargeResponsesAtOnce reports the most heap in use, garbage included, while 300
// calls each get 3 MB.
func BenchmarkLargeResponsesAtOnce(b *testing.B) {
	body := []byte("[" + strings.Repeat(`{"id": 12345, "name": "item"},`, 100_000) + "0]")
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	}))
	defer api.Close()
	srv := mcp.NewServer("test", "1", nil)
	if _, err := openapi.Install(srv, []byte(get("/x", "")), &openapi.Options{BaseURL: api.URL}); err != nil {
		b.Fatal(err)
	}
	web := httptest.NewServer(transport.NewHTTPHandler(srv, nil))
	defer web.Close()
	call := func() {
		resp, err := http.Post(web.URL, "application/json", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"op"}}`)) //nolint:noctx // It is a benchmark.
		if err != nil {
			b.Error(err)
			return
		}
		defer resp.Body.Close()
		if n, _ := io.Copy(io.Discard, resp.Body); n < 1<<20 {
			b.Errorf("%s with %d bytes", resp.Status, n)
		}
	}
	heap, most := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
	for b.Loop() {
		var calls sync.WaitGroup
		for range 300 {
			calls.Go(call)
		}
		done := make(chan struct{})
		go func() {
			calls.Wait()
			close(done)
		}()
		for running := true; running; {
			select {
			case <-done:
				running = false
			case <-time.After(5 * time.Millisecond):
				metrics.Read(heap)
				most = max(most, heap[0].Value.Uint64())
			}
		}
	}
	b.ReportMetric(float64(most>>20), "peak-MiB")
}
