//go:build linux

// Bench runs one application on Tenon, the official Go SDK, mcp-go and bare
// net/http, each as its own process on loopback, and prints what a request costs.
// The echo workload also runs on the TypeScript SDK, which needs Node and "npm ci".
//
//	go run -C internal/test/interop ./bench
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

type plan struct {
	rounds int
	length time.Duration
	only   []string
	dir    string // Holds the built servers.
}

func main() {
	var p plan
	flag.IntVar(&p.rounds, "rounds", 15, "rounds for each server, taken in turn")
	flag.DurationVar(&p.length, "time", 500*time.Millisecond, "the length of a round")
	flag.Func("only", "workloads to run, such as add,search,list,echo,stdio,legacy,filtered,gateway", func(names string) error {
		p.only = strings.Split(names, ",")
		return nil
	})
	flag.Parse()
	if err := p.run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func (p plan) run(out io.Writer) (err error) {
	chosen := slices.DeleteFunc(workloads(), func(w workload) bool { return p.only != nil && !slices.Contains(p.only, w.name) })
	if p.rounds < 1 || len(chosen) < len(p.only) {
		return fmt.Errorf("-rounds must be at least 1, and -only must name workloads; got %d and %q", p.rounds, p.only)
	}
	if p.dir, err = os.MkdirTemp("", "tenon-bench"); err != nil {
		return err
	}
	defer os.RemoveAll(p.dir)
	build := exec.Command("go", "build", "-o", p.dir, "github.com/tenon/tenon/internal/test/interop/bench/servers/...")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the servers: %w\n%s", err, output)
	}
	for _, w := range chosen {
		if err := p.measure(out, w); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// A contender is a server under one workload.
type contender struct {
	name    string
	process *process
	checker *checker
	drive   driver

	costs     []time.Duration // CPU time a request, in each round.
	latencies []time.Duration
	elapsed   time.Duration
}

func (p plan) measure(out io.Writer, w workload) error {
	var contenders []*contender
	var running []*process
	defer func() {
		for _, process := range running {
			process.stop()
		}
	}()
	launch := func(name string, args ...string) (*process, error) {
		program := filepath.Join(p.dir, name)
		if name == typescript {
			program, args = "node", []string{filepath.Join(harness.Dir(), "bench", "servers", "typescript.mjs")}
		}
		process, err := start(program, args...)
		if err == nil {
			running = append(running, process)
		}
		return process, err
	}
	for _, name := range w.servers {
		c, err := p.enter(name, w, contenders, launch)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		contenders = append(contenders, c)
	}
	for range p.rounds {
		for _, c := range contenders {
			if err := c.round(p.length); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
	}
	return report(out, w, contenders)
}

// enter starts a server and warms it up. The bare one repeats the first one's reply.
func (p plan) enter(name string, w workload, earlier []*contender, launch func(string, ...string) (*process, error)) (_ *contender, err error) {
	c := &contender{name: name, checker: &checker{workload: w, passed: map[string]int{}}}
	args, fixedID := slices.Clone(w.flags), 0
	switch name {
	case bare:
		reply, path := earlier[0].checker.sample(), filepath.Join(p.dir, "reply")
		if err := os.WriteFile(path, reply, 0o600); err != nil {
			return nil, err
		}
		args, fixedID = append(args, "-reply", path), earlier[0].checker.passed[string(reply)]
	case gateway:
		upstream, err := launch(tenon)
		if err != nil {
			return nil, err
		}
		addr, err := upstream.addr()
		if err != nil {
			return nil, err
		}
		args = append(args, "-upstream", "http://"+addr+"/mcp")
	}
	if c.process, err = launch(name, args...); err != nil {
		return nil, err
	}
	if c.process.fixedID = fixedID; w.stdio {
		c.drive = stdioDriver(c.process, c.checker)
	} else {
		addr, err := c.process.addr()
		if err != nil {
			return nil, err
		}
		if name != bare && w.goal > 0 {
			if err := checkValidates(addr); err != nil {
				return nil, err
			}
		}
		if c.drive, err = httpDriver(addr, c.checker); err != nil {
			return nil, err
		}
	}
	_, err = c.drive(p.length)
	return c, err
}

func (c *contender) round(length time.Duration) error {
	before, err := c.process.cpu()
	if err != nil {
		return err
	}
	began := time.Now()
	latencies, err := c.drive(length)
	if err != nil {
		return err
	}
	c.elapsed += time.Since(began)
	after, err := c.process.cpu()
	c.costs, c.latencies = append(c.costs, (after-before)/time.Duration(len(latencies))), append(c.latencies, latencies...)
	return err
}
