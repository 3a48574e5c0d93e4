package openapi_test

import (
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/mcptest"
	"github.com/tenon/tenon/mcp/openapi"
)

const githubOperations = 1234

// The figures are those of the whole program, from its start until it has listed its tools.
func TestGitHubIsServedWithinItsBudget(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads the program's use of CPU and memory from /proc")
	}
	p := harness.Serve(t, "cmd/tenon openapi", nil, "-spec", installed(t, githubDocument), "-url", "http://"+harness.FreeAddr(t), "-write")
	c, err := client.Connect(t.Context(), client.HTTP{URL: p.URL()}, nil)
	must(t, err)
	defer c.Close()
	tools := 0
	for _, err := range c.Tools(t.Context()) {
		must(t, err)
		tools++
	}
	cpu, mebibytes := usage(t, p.PID())
	t.Logf("%d tools, %v of CPU, %d MiB at most", tools, cpu, mebibytes)
	if tools != githubOperations || cpu > 3*time.Second || mebibytes > 400 {
		t.Errorf("want %d tools within 3 s and 400 MiB", githubOperations)
	}
}

// usage returns a running process's CPU time and peak memory. The peak in its rusage
// would include that of the test, from before the exec.
func usage(t *testing.T, pid int) (cpu time.Duration, mebibytes int) {
	number := func(text string) int {
		n, err := strconv.Atoi(text)
		must(t, err)
		return n
	}
	_, stat, _ := strings.Cut(string(readFile(t, fmt.Sprintf("/proc/%d/stat", pid))), ") ")
	fields := strings.Fields(stat)
	user, system := number(fields[11]), number(fields[12]) // In hundredths of a second.
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(readFile(t, fmt.Sprintf("/proc/%d/status", pid)))
	return time.Duration(user+system) * 10 * time.Millisecond, number(string(peak[1])) >> 10
}

func TestGitHubIsPortable(t *testing.T) {
	srv := newServer(t)
	api, err := openapi.Install(srv, readFile(t, installed(t, githubDocument)), &openapi.Options{Write: true, Handler: http.NotFoundHandler()})
	must(t, err)
	if len(api.Tools) != githubOperations {
		t.Errorf("%d tools; skipped %v", len(api.Tools), api.Skipped)
	}
	mcptest.Connect(t, srv, nil).WantPortable()
}
