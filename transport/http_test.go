package transport_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

const typeJSON, typeEvents = "application/json", "text/event-stream"

func TestAccept(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, _ *server, s *wire.Site) {
		for accept, want := range map[string]struct{ quiet, reporting string }{
			"":                             {typeJSON, typeEvents},
			"*/*":                          {typeJSON, typeEvents},
			"Application/JSON":             {typeJSON, typeJSON},
			"application/*":                {typeJSON, typeJSON},
			"text/event-stream":            {typeEvents, typeEvents},
			"text/html, */*; q=.2":         {typeJSON, typeEvents},
			"*/*, application/json; q=0.0": {typeEvents, typeEvents},
			"text/*;q=0, */*":              {typeJSON, typeJSON},
		} {
			s.Post(job{Text: "hi"}.call(1, legacyMeta), "Accept", accept).WantBody(200, `"hi"`).WantHeader("Content-Type", want.quiet)
			s.Post(job{Text: "hi", Reports: 1}.call(1, legacyMeta), "Accept", accept).WantBody(200, `"hi"`).WantHeader("Content-Type", want.reporting)
		}
		s.Post(ping, "Accept", "text/html").WantBody(406, "send Accept")
		s.Post(ping, "Accept", "*/*;q=0").WantBody(406)
		s.Fetch("GET", "", "Accept", typeJSON).WantBody(406, typeEvents)
		s.Post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, "Accept", typeEvents).WantBody(202).WantHeader("Content-Length", "0")
	})
}

func TestBodyTypesAndMethods(t *testing.T) {
	overHTTP(t, nil, func(_ *testing.T, _ *server, s *wire.Site) {
		s.Post("\ufeff"+ping+"\r\n", "Content-Type", "Application/JSON; charset=utf-8").WantBody(200, pong)
		for _, other := range []string{"", "text/plain", "text/plain; application/json", "application/x-www-form-urlencoded", "multipart/form-data", "application/jsonp"} {
			s.Post(ping, "Content-Type", other).WantBody(415, "send Content-Type: application/json")
		}
		s.Post(ping, "Content-Encoding", "gzip").WantBody(415, "uncompressed")
		s.Post("").WantBody(400, "-32700", "empty")
		const allowed = "GET, POST, DELETE, OPTIONS"
		s.Fetch("PUT", ping).WantBody(405, "POST").WantHeader("Allow", allowed)
		s.Fetch("DELETE", "").WantBody(405).WantHeader("Allow", allowed)
		s.Fetch("GET", "", "Mcp-Protocol-Version", "2026-07-28").WantBody(405).WantHeader("Allow", allowed)
	})
}

func TestReplyBelongsToItsPost(t *testing.T) {
	overHTTP(t, nil, func(_ *testing.T, _ *server, s *wire.Site) {
		session := openSession(s)
		var group sync.WaitGroup
		for i, id := range []string{`1`, `1`, `1`, `0`, `"1"`, `"\u0031"`, `1.0`, `9007199254740993`} {
			group.Go(func() {
				text := fmt.Sprint("call ", i)
				s.Post(job{Seconds: uint16(9 - i), Text: text}.call(id, legacyMeta), session...).WantBody(200, `"id":`+id+`,`, text)
			})
		}
		group.Wait()
	})
}

func TestSessionOutlivesADeploy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		deploy := func(key string) *wire.Site {
			srv := mcp.NewServer("test", "1", &mcp.Options{Keys: [][]byte{[]byte(strings.Repeat(key, 32))}})
			t.Cleanup(func() { _ = srv.Shutdown(t.Context()) })
			return wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(srv, nil)})
		}
		session := openSession(deploy("a"))
		deploy("b").Post(ping, session...).WantBody(404, "initialize")
		s := deploy("a")
		s.Post(ping, session...).WantBody(200, pong)
		stream := s.Fetch("GET", "", session...)
		s.Fetch("DELETE", "", session...).WantBody(204)
		stream.WantBody(200)
		s.Post(ping, session...).WantBody(404)
	})
}

type readOnlyStore struct {
	mcp.Store
	t *testing.T
}

func (s readOnlyStore) Swap(_ context.Context, key string, _, _ []byte, _ time.Duration) (bool, error) {
	s.t.Errorf("%s was stored", key)
	return true, nil
}

func TestAbandonedSessionsStoreNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := mcp.NewServer("test", "1", &mcp.Options{Keys: [][]byte{make([]byte, 32)}, Store: readOnlyStore{mcp.NewMemoryStore(), t}})
		defer func() { _ = srv.Shutdown(t.Context()) }()
		srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "work"}, new(server).work))
		s := wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(srv, nil)})
		for range 10 {
			s.Post(job{Text: "done"}.call(1, legacyMeta), openSession(s)...).WantBody(200, "done")
		}
	})
}

func TestLegacyHabitsStayLegacy(t *testing.T) {
	overHTTP(t, nil, func(_ *testing.T, _ *server, s *wire.Site) {
		session := s.Post(strings.Replace(initialize, `"capabilities":{}`, `"capabilities":{"own":[1]}`, 1)).WantBody(200).Header.Get("Mcp-Session-Id")
		// No notifications/initialized comes first.
		s.Post(job{Text: "a"}.call(1, `"_meta":{"io.modelcontextprotocol/clientInfo":{"name":"c","version":"1"}}`), "Mcp-Session-Id", session).
			WantBody(200, `"result":{"content":[{"type":"text","text":"a"}]}`)
	})
}

func TestOnlyAModernDisconnectCancels(t *testing.T) {
	for _, reports := range []uint8{0, 1} { // Before and after the reply became a stream.
		overHTTP(t, nil, func(t *testing.T, srv *server, s *wire.Site) {
			hangUp := func(meta string, headers []string) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				res, err := s.HTTP.Do(s.NewRequest(ctx, "POST", strings.NewReader(job{Reports: reports, Seconds: 60}.call(1, meta)), headers...))
				if err == nil {
					_, err = io.ReadAll(res.Body)
					_ = res.Body.Close()
				}
				if err == nil {
					t.Error("the reply came at once")
				}
			}
			hangUp(modernMeta, modernHeaders("tools/call"))
			srv.wantJobs(t, 0, 1)
			hangUp(legacyMeta, openSession(s))
			time.Sleep(time.Minute)
			srv.wantJobs(t, 1, 1)
		})
	}
}

func TestHTTPSizeLimit(t *testing.T) {
	testenv.Large(t)
	for _, c := range []struct{ limit, size, status int }{
		{100, 100, 200}, {100, 101, 413}, {0, 16 << 20, 200}, {0, 16<<20 + 1, 413}, {-1, 17 << 20, 200},
	} {
		overHTTP(t, &transport.HTTPOptions{MaxMessageBytes: c.limit}, func(t *testing.T, _ *server, s *wire.Site) {
			body, want := ping+strings.Repeat(" ", c.size-len(ping)), pong
			if c.status == 413 {
				want = "MaxMessageBytes"
			}
			s.Post(body).WantBody(c.status, want)
			s.RoundTrip(s.NewRequest(t.Context(), "POST", struct{ io.Reader }{strings.NewReader(body)})).WantBody(c.status, want) // Chunked.
			time.Sleep(time.Second)                                                                                               // net/http lingers on a refused body.
		})
	}
}

func TestDeclaredSizeIsRefusedUnread(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, _ *server, s *wire.Site) {
		never, w := io.Pipe()
		req := s.NewRequest(t.Context(), "POST", never)
		req.ContentLength = 1 << 40
		s.RoundTrip(req).WantBody(413, "16777216 bytes")
		_ = w.Close()
		time.Sleep(time.Second)
	})
}

// endpoint opens an HTTP+SSE stream, and points s at where it says to post.
func openEndpoint(s *wire.Site) *wire.Response {
	stream := s.Fetch("GET", "")
	ref, ok := strings.CutPrefix(strings.TrimSpace(stream.Event()), "event: endpoint\ndata: ")
	base, _ := url.Parse(s.URL)
	target, err := base.Parse(ref)
	if !ok || err != nil {
		s.T.Fatalf("the first event is %q", ref)
	}
	s.URL = target.String()
	return stream
}

type unwrapper struct{ http.ResponseWriter }

func (u unwrapper) Unwrap() http.ResponseWriter { return u.ResponseWriter }

func TestRewrittenPathAndWrappedWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := newServer(t)
		h := transport.NewHTTPHandler(srv, nil)
		s := wire.ServeHTTP(t, &http.Server{Handler: http.StripPrefix("/public//v1/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("tenant") != "a b" {
				t.Errorf("the query is lost: %v", r.URL)
			}
			h.ServeHTTP(unwrapper{w}, r)
		}))})
		s.URL = "http://localhost/public//v1/?tenant=a+b"
		s.Post(ping).WantBody(200, pong)
		stream := openEndpoint(s)
		start := time.Now()
		s.Post(job{Seconds: 60, Text: "done"}.call(2, legacyMeta), "Accept", "text/plain").WantBody(202)
		var posting sync.WaitGroup // A pipe has no buffer to hold the reply.
		posting.Go(func() { s.Post(ping).WantBody(202) })
		wire.WantText(t, stream.Event(), "event: message\ndata: "+pong)
		posting.Wait()
		wantElapsed(t, start, 0)
		wire.WantText(t, stream.Event(), `"done"`)
	})
}

func TestClosedEventStreamEndsItsSession(t *testing.T) {
	overHTTP(t, nil, func(t *testing.T, srv *server, s *wire.Site) {
		s.HTTP.Timeout = time.Second
		openEndpoint(s)
		s.Post(job{Seconds: 60}.call(2, legacyMeta)).WantBody(202)
		time.Sleep(2 * time.Second)
		srv.wantJobs(t, 0, 1)
		s.Post(ping).WantBody(404, "open a new one")
	})
}

func TestWriterThatCannotFlush(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := transport.NewHTTPHandler(newServer(t), nil)
		s := wire.ServeHTTP(t, &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.ServeHTTP(struct{ http.ResponseWriter }{w}, r)
		})})
		s.Post(job{Reports: 1, Text: "a"}.call(1, legacyMeta)).WantBody(200, `"a"`).WantHeader("Content-Type", typeJSON)
		s.Post(ping, "Accept", typeEvents).WantBody(200, "data: "+pong)
		s.Fetch("GET", "").WantBody(405, "cannot flush")
	})
}

type handlerFunc func(context.Context, *transport.Exchange) transport.Outcome

func (f handlerFunc) Handle(ctx context.Context, ex *transport.Exchange) transport.Outcome {
	return f(ctx, ex)
}

func TestOutcomeBecomesHeaders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		senders := make(chan transport.Sender, 1)
		s := wire.ServeHTTP(t, &http.Server{Handler: transport.NewHTTPHandler(handlerFunc(func(_ context.Context, ex *transport.Exchange) transport.Outcome {
			senders <- ex.Sender
			return transport.Outcome{Status: 403, Reply: []byte(`{}`), Scopes: []string{"read", "write"}, RetryAfter: 1100 * time.Millisecond}
		}), nil)})
		s.Post(ping).WantBody(403, `{}`).WantHeader("Retry-After", "2").WantHeader("WWW-Authenticate", `Bearer error="insufficient_scope", scope="read write"`)
		if (<-senders).Send(transport.Event{Data: []byte(pong)}) == nil {
			t.Error("an event was sent after the reply")
		}
	})
}
