package overflow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/protocol"
)

// A watchedStore counts what is read of kept values, and what is stored of them.
type watchedStore struct {
	mcp.Store
	read, stored atomic.Int64
	onGet        func()
	beforePut    func() error
}

func (s *watchedStore) Get(ctx context.Context, key string) ([]byte, error) {
	value, err := s.Store.Get(ctx, key)
	if strings.Contains(key, ":kept:") {
		if s.read.Add(int64(len(value))); s.onGet != nil {
			s.onGet()
		}
	}
	return value, err
}

func (s *watchedStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (bool, error) {
	if s.beforePut != nil && next != nil {
		if err := s.beforePut(); err != nil {
			return false, err
		}
	}
	swapped, err := s.Store.Swap(ctx, key, old, next, ttl)
	if swapped && strings.Contains(key, ":kept:") {
		s.stored.Add(int64(len(next) - len(old)))
	}
	return swapped, err
}

// large returns texts of about size bytes.
func large(size int) map[string]string {
	repeat := func(text string) string { return strings.Repeat(text, size/len(text)) }
	return map[string]string{
		"lines":   repeat("ok 12345\n") + "needle\n",
		"chinese": repeat("完了しました🙂\n") + "needle\n",
		"json":    `{"total":1,"items":[` + repeat(`{"id":12345,"title":"caf\u00e9 au lait"},`) + `{"title":"needle"}]}`,
	}
}

// A largeResult is served with the default budget, and read without a transport.
type largeResult struct {
	testing.TB
	srv   *mcp.Server
	store *watchedStore
	uri   string
}

func keepLarge[Out any](t testing.TB, out Out) largeResult {
	store := &watchedStore{Store: mcp.NewMemoryStore()}
	srv := mcp.NewServer("test", "1", new(sharing(store)))
	t.Cleanup(func() { _ = srv.Shutdown(context.Background()) })
	srv.AddTools(returning(mcp.ToolInfo{Name: "get"}, out))
	c, err := client.Connect(t.Context(), client.InMemory(t.Context(), install(t, srv, overflow.Options{})), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	result, err := c.CallTool(t.Context(), "get", nil, nil)
	if err != nil || len(result.Content) < 3 {
		t.Fatal(result, err)
	}
	return largeResult{t, srv, store, result.Content[len(result.Content)-1].Link.URI}
}

func (r largeResult) read(q query) string {
	q.URI = r.uri
	result, err := r.srv.CallTool(r.Context(), overflow.ToolName, []byte(encoded(q)))
	if err != nil || result.IsError {
		r.Fatal(result, err)
	}
	return result.Content[0].Text
}

// wantCheap reads a page that starts with a text.
func (r largeResult) wantCheap(q query, start string) {
	r.Helper()
	r.store.read.Store(0)
	var got string
	bytes := testenv.Allocated(func() { got = r.read(q) })
	if read := r.store.read.Load(); got == "" || !strings.HasPrefix(got, start) || read > 512<<10 || bytes > 2<<20 {
		r.Errorf("%+v: the page %.50q read %d bytes from the Store, and allocated %d", q, got, read, bytes)
	}
}

func TestPageOfAnyShapeCostsAboutItsSize(t *testing.T) {
	testenv.Large(t)
	r := keepLarge(t, `{"content":"`+strings.Repeat(`ok 12345\n`, 1e6)+`"}`)
	r.wantCheap(query{Pointer: "/content", Offset: 9*800_000 + 3}, "12345\nok")
	r.wantCheap(query{Pointer: "/"}, `{"content":"ok 12345\n`)

	members, blocks := map[string]int{}, []protocol.Content{}
	for i := range 500_000 {
		members[fmt.Sprint("package", i)] = i
	}
	r = keepLarge(t, encoded(members))
	for i := 0; i < len(members); i += 9973 {
		r.wantCheap(query{Pointer: fmt.Sprint("/package", i)}, fmt.Sprint(i))
	}

	for i := range 105_000 {
		blocks = append(blocks, protocol.Text(encoded(ticket{i, "A ticket"})))
	}
	r = keepLarge(t, blocks)
	r.wantCheap(query{Offset: 2_000_000}, "")
	r.wantCheap(query{Pointer: "/id"}, "100000")
	r.wantCheap(query{Pointer: "/id", Block: 90_001}, "90000")
	wire.WantText(t, r.read(query{Pattern: `"id":99999`}), "block 100000")
}

func TestLargeStringIsDividedBetweenCharacters(t *testing.T) {
	const written, decoded = `\ud83d\ude42語\\ud83d\"\udc00\n`, "🙂語\\ud83d\"\ufffd\n"
	for shift := range len(written) {
		pad := strings.Repeat("x", shift)
		r := keepLarge(t, `["`+pad+strings.Repeat(written, 5000)+`needle"] `)
		want, got := pad+strings.Repeat(decoded, 5000)+"needle", ""
		for len(got) < len(want) {
			got += r.read(query{Pointer: "/0", Offset: len([]rune(got))})
		}
		wantSame(t, "the pages", got, want)
		wire.WantText(t, r.read(query{Pattern: "needle"}), fmt.Sprintf("/0 line 5001, offset %d: needle", len([]rune(want))-len("needle")))
	}
}

func TestPageCostsAboutItsSize(t *testing.T) {
	testenv.Large(t)
	const size = 20 << 20
	for name, text := range large(size) {
		r := keepLarge(t, text)
		queries := []query{{}, {Offset: 1_234_567}, {Offset: len([]rune(text)) - 7}}
		if name == "json" {
			queries = append(queries, query{Pointer: "/items/400000/id"}, query{Pointer: "/items", Offset: 400_000}, query{Pointer: "/total"})
		}
		for _, q := range queries {
			r.wantCheap(q, "")
		}
		// The Store's own copies count too.
		var got string
		if bytes := testenv.Allocated(func() { got = r.read(query{Pattern: "needle"}) }); bytes > size*3/2 || !strings.Contains(got, "needle") {
			t.Errorf("%s: a search allocated %d bytes, and found %s", name, bytes, got)
		}
	}
}

func TestGatewayFetchesOnlyThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := keepLarge(t, large(4 << 20)["json"])
		c := reader{visit(t, install(t, front(t, r.srv, modern).Server(), overflow.Options{}), modern).Client, 24_000}
		uri := c.call("up__get", `{}`).uri()
		r.store.read.Store(0)
		wire.WantText(t, c.read(query{URI: uri, Pointer: "/items/90000/id"}).text(), "12345")
		c.Call("read_result", encoded(query{URI: uri, Pointer: "/item"})).WantToolError("members: total, items")
		if read := r.store.read.Load(); read > 1<<20 {
			t.Errorf("the upstream read %d bytes", read)
		}
	})
}

func TestReadingStopsWithItsRequest(t *testing.T) {
	for name, text := range large(4 << 20) {
		r := keepLarge(t, text)
		ctx, cancel := context.WithCancel(t.Context())
		r.store.onGet = func() {
			if r.store.read.Load() > 256<<10 {
				cancel()
			}
		}
		result, err := r.srv.CallTool(ctx, overflow.ToolName, []byte(encoded(query{URI: r.uri, Pattern: "needle"})))
		if read := r.store.read.Load(); err == nil && !result.IsError || read > 1<<20 {
			t.Errorf("%s: got %v, %v after %d bytes", name, result, err, read)
		}
		cancel()
	}
}

func TestASearchLoadsPartsTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const parts = 80
		r := keepLarge(t, large(parts * 64 << 10)["lines"])
		r.store.onGet = func() { time.Sleep(time.Second) }
		began := time.Now()
		wire.WantText(t, r.read(query{Pattern: "needle"}), "needle")
		if trips := int(time.Since(began) / time.Second); trips > parts/4 {
			t.Errorf("%d parts took %d round trips", parts, trips)
		}
	})
}

func TestReadsWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const readers = 10
		store := &watchedStore{Store: mcp.NewMemoryStore()}
		opts := sharing(store)
		opts.Limits.MaxHeldBytes = 32 << 20
		srv := newServer(t, opts, returning(mcp.ToolInfo{Name: "get"}, encoded([]string{strings.Repeat("x", 2<<20)})))
		defer func() { _ = srv.Shutdown(t.Context()) }()
		c := visit(t, srv, modern)
		arguments := encoded(query{URI: c.call("get", `{}`).uri(), Pointer: "/0", Pattern: "y"})
		var loads atomic.Int32
		store.onGet = func() {
			loads.Add(1)
			time.Sleep(time.Millisecond)
		}
		var calls []*wire.Exchange
		for range readers {
			calls = append(calls, c.Start("tools/call", `"name":"read_result","arguments":%s`, arguments))
		}
		time.Sleep(time.Millisecond * 3 / 2) // Each has its header, and those with room are loading a second part.
		if loading := loads.Load() - readers; loading == 0 || loading > readers/2 {
			t.Errorf("%d of %d requests are searching the string", loading, readers)
		}
		for _, call := range calls {
			wire.WantText(t, call.Next(), "0 of 0 matches")
		}
	})
}

func TestPartlyStoredResultIsNeitherLinkedNorCharged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		text, store := large(1 << 20)["lines"], &watchedStore{Store: mcp.NewMemoryStore()}
		var writes atomic.Int32
		store.beforePut = func() error {
			if writes.Add(1) == 12 {
				return errors.New("no room")
			}
			return nil
		}
		opts := sharing(store)
		opts.Limits.MaxStoredBytes = len(text) * 3 / 2
		srv := newServer(t, opts, returning(mcp.ToolInfo{Name: "get"}, text))
		defer func() { _ = srv.Shutdown(t.Context()) }()
		c := visit(t, srv, modern)
		wire.WantText(t, c.call("get", `{}`).text(), "The rest is unavailable", "!result://")
		if left := store.stored.Load(); left != 0 {
			t.Errorf("%d bytes are still stored", left)
		}
		wantSame(t, "the next result", c.Read(c.call("get", `{}`).uri()).OK().Result("contents.0.text"), text)
	})
}

func BenchmarkResultOf50MB(b *testing.B) {
	for name, text := range large(50e6) {
		b.Run(name+"/keep", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_ = keepLarge(b, text).srv.Shutdown(b.Context())
			}
		})
		kept := sync.OnceValue(func() largeResult { return keepLarge(b, text) })
		queries := []query{{Offset: 10e6}, {Pattern: "needle"}, {Pattern: "1"}}
		if name == "json" {
			queries = append(queries, query{Pointer: "/items", Offset: 1e6})
		}
		for _, q := range queries {
			b.Run(fmt.Sprintf("%s/offset=%d,pattern=%s,pointer=%t", name, q.Offset, q.Pattern, q.Pointer != ""), func(b *testing.B) {
				r := kept()
				r.store.read.Store(0)
				b.ReportAllocs()
				for b.Loop() {
					r.read(q)
				}
				b.ReportMetric(float64(r.store.read.Load())/float64(b.N), "stored-B/op")
			})
		}
	}
}
