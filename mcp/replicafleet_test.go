package mcp_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
)

const (
	replicaKey = "0123456789abcdef0123456789abcdef"
	replicaURI = "test://watched"
	// taskLength is how long the tools "long" and "slow" take.
	taskLength = time.Minute
)

// A replicaFleet is two replicas of a server, a and b, on a fake clock.
type replicaFleet struct {
	t     *testing.T
	opts  mcp.Options
	a, b  *replicaNode
	nodes []*replicaNode
	// startWith is the state of the Store when a replica is added.
	startWith replicaFault
	// runs, running and onces count the work of the tools.
	runs, running, onces atomic.Int32
}

type replicaNode struct {
	*mcp.Server
	site  *wire.Site
	store *replicaStore
}

func replicaTest(t *testing.T, opts mcp.Options, test func(*testing.T, *replicaFleet)) {
	t.Helper()
	// Go 1.26's race detector can crash when two threads read overdue timers of one
	// bubble, as replicas do after an outage. It finds races on one thread too.
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	synctest.Test(t, func(t *testing.T) {
		opts.Store, opts.Logger = cmp.Or(opts.Store, mcp.NewMemoryStore()), slog.New(slog.DiscardHandler)
		if opts.Keys == nil {
			opts.Keys = [][]byte{[]byte(replicaKey)}
		}
		f := &replicaFleet{t: t, opts: opts}
		t.Cleanup(func() {
			for _, n := range f.nodes {
				_ = n.Shutdown(t.Context()) // The context has ended.
			}
			time.Sleep(taskLength) // What is left waits only for the clock.
		})
		f.a, f.b = f.add(), f.add()
		test(t, f)
	})
}

func (f *replicaFleet) add() *replicaNode { return f.addNamed("fleet") }

func (f *replicaFleet) addNamed(name string) *replicaNode {
	opts, store := f.opts, &replicaStore{inner: f.opts.Store, fault: f.startWith}
	opts.Store = store
	srv := mcp.NewServer(name, "1.0.0", &opts)
	n := &replicaNode{srv, serve(f.t, srv), store}
	f.nodes = append(f.nodes, n)
	f.equip(srv)
	synctest.Wait()
	return n
}

func (f *replicaFleet) tools(tools ...mcp.Tool) {
	for _, n := range f.nodes {
		n.AddTools(tools...)
	}
	synctest.Wait()
}

func (f *replicaFleet) setStore(fault replicaFault) {
	synctest.Wait()
	for _, n := range f.nodes {
		n.store.set(fault)
	}
}

func (f *replicaFleet) wantWork(runs, running int32) {
	f.t.Helper()
	if synctest.Wait(); f.runs.Load() != runs || f.running.Load() != running {
		f.t.Fatalf("%d runs began and %d go on, want %d and %d", f.runs.Load(), f.running.Load(), runs, running)
	}
}

type replicaForm struct {
	Word string `json:"word"`
}

func replicaTool(info mcp.ToolInfo, f func(context.Context) (string, error)) mcp.Tool {
	return mcp.NewTool(info, func(ctx context.Context, _ struct{}) (string, error) { return f(ctx) })
}

// taskTool detaches, and then runs f.
func taskTool(info mcp.ToolInfo, f func(context.Context) (string, error)) mcp.Tool {
	info.Tasks = cmp.Or(info.Tasks, mcp.TasksOptional)
	return replicaTool(info, func(ctx context.Context) (string, error) {
		ctx, err := mcp.Detach(ctx)
		if err != nil {
			return "", err
		}
		return f(ctx)
	})
}

func (f *replicaFleet) work(ctx context.Context) (string, error) {
	f.runs.Add(1)
	f.running.Add(1)
	defer f.running.Add(-1)
	select {
	case <-time.After(taskLength):
		return "done", nil
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (f *replicaFleet) ask(ctx context.Context) (string, error) {
	f.runs.Add(1)
	once, _ := mcp.Once(ctx, "step", func() (int32, error) { return f.onces.Add(1), nil })
	form, err := mcp.Elicit[replicaForm](ctx, "q", "Which word?")
	return fmt.Sprintf("once %d, word %s", once, form.Word), err
}

func (f *replicaFleet) equip(srv *mcp.Server) {
	srv.AddResources(mcp.NewResource(mcp.ResourceInfo{URI: replicaURI, Name: "watched"}, replicaRead))
	srv.AddTools(
		replicaTool(mcp.ToolInfo{Name: "plain"}, func(context.Context) (string, error) { return "done", nil }),
		replicaTool(mcp.ToolInfo{Name: "slow"}, f.work),
		replicaTool(mcp.ToolInfo{Name: "log"}, func(ctx context.Context) (string, error) {
			mcp.ClientLogger(ctx).Debug("detail")
			return "done", nil
		}),
		taskTool(mcp.ToolInfo{Name: "long"}, f.work),
		taskTool(mcp.ToolInfo{Name: "ask"}, f.ask),
	)
}

func replicaRead(context.Context, string, map[string]string) (string, error) { return "text", nil }

type replicaFault string

const (
	replicaUp    replicaFault = ""
	replicaFails replicaFault = "Fails"
	replicaHangs replicaFault = "Hangs"
	replicaSlow  replicaFault = "Slow" // Each operation takes effect, and returns 100 ms later.
	// Operations fail, but a subscription lasts, so no refresh follows.
	replicaDropsCommands replicaFault = "DropsCommands"
)

// A replicaStore is one replica's way to the Store. To the others, a replica whose
// way fails for good is dead.
type replicaStore struct {
	used atomic.Int32

	mu            sync.Mutex
	inner         mcp.Store
	fault         replicaFault
	subscriptions []context.CancelFunc
	breakKey      string
	breakLanded   bool
	open          string
}

// only lets reads and writes of the keys with a prefix through a fault.
func (s *replicaStore) only(prefix string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = prefix
}

// breakAtSwap makes operations fail from the next write of a key, or of any that has a
// prefix which ends in a colon. That write may yet take effect.
func (s *replicaStore) breakAtSwap(key string, landed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.breakKey, s.breakLanded = key, landed
}

func (s *replicaStore) set(fault replicaFault) {
	defer synctest.Wait() // Until the subscriptions have ended.
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fault = fault; fault == replicaFails || fault == replicaHangs {
		for _, end := range s.subscriptions {
			end()
		}
	}
}

// replaceStore is a restart of the Store that loses its data.
func (f *replicaFleet) replaceStore() {
	f.setStore(replicaFails)
	f.opts.Store = mcp.NewMemoryStore()
	for _, n := range f.nodes {
		n.store.mu.Lock()
		n.store.inner = f.opts.Store
		n.store.mu.Unlock()
	}
	f.setStore(replicaUp)
}

func (s *replicaStore) do(ctx context.Context, key string, op func(mcp.Store) error) error {
	s.used.Add(1)
	s.mu.Lock()
	inner, fault := s.inner, s.fault
	if s.open != "" && strings.HasPrefix(key, s.open) {
		fault = replicaUp
	}
	s.mu.Unlock()
	delay, err := time.Duration(0), errors.New("secret.internal refused the connection")
	switch fault {
	case replicaUp:
		return op(inner)
	case replicaHangs:
		delay = 5 * time.Second
	case replicaSlow:
		delay, err = 100*time.Millisecond, op(inner)
	}
	select {
	case <-time.After(delay):
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *replicaStore) Get(ctx context.Context, key string) (value []byte, err error) {
	err = s.do(ctx, key, func(inner mcp.Store) (err error) {
		value, err = inner.Get(ctx, key)
		return err
	})
	return value, err
}

func (s *replicaStore) Swap(ctx context.Context, key string, old, next []byte, ttl time.Duration) (swapped bool, err error) {
	err = s.do(ctx, key, func(inner mcp.Store) (err error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		breaks := key == s.breakKey || strings.HasSuffix(s.breakKey, ":") && strings.HasPrefix(key, s.breakKey)
		if !breaks || s.breakLanded {
			swapped, err = inner.Swap(ctx, key, old, next, ttl)
		}
		if breaks {
			s.breakKey, s.fault, err = "", replicaDropsCommands, errors.New("the connection broke")
		}
		return err
	})
	return swapped && err == nil, err
}

func (s *replicaStore) List(ctx context.Context, list, after string, limit int) (entries []mcp.StoreEntry, err error) {
	err = s.do(ctx, "", func(inner mcp.Store) (err error) {
		entries, err = inner.List(ctx, list, after, limit)
		return err
	})
	return entries, err
}

func (s *replicaStore) Append(ctx context.Context, list string, value []byte, ttl time.Duration, keep int) (name string, err error) {
	err = s.do(ctx, "", func(inner mcp.Store) (err error) {
		name, err = inner.Append(ctx, list, value, ttl, keep)
		return err
	})
	return name, err
}

func (s *replicaStore) Publish(ctx context.Context, topic string, message []byte) error {
	return s.do(ctx, "", func(inner mcp.Store) error { return inner.Publish(ctx, topic, message) })
}

func (s *replicaStore) Subscribe(ctx context.Context, topic string) (messages <-chan []byte, err error) {
	ctx, end := context.WithCancel(ctx)
	s.mu.Lock()
	s.subscriptions = append(s.subscriptions, end)
	s.mu.Unlock()
	err = s.do(ctx, "", func(inner mcp.Store) (err error) {
		messages, err = inner.Subscribe(ctx, topic)
		return err
	})
	return messages, err
}
