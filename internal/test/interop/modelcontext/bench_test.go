//go:build unix

package modelcontext_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/overflow"
	"github.com/tenon/tenon/mcp/toolsearch"
)

// reportCPU reports the process's CPU time, which a busy machine changes less than the clock's.
func reportCPU(b *testing.B) (stop func()) {
	used := func() float64 {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e6
	}
	b.ReportAllocs()
	start := used()
	return func() { b.ReportMetric((used()-start)/float64(b.N), "cpu-ms/op") }
}

// renamed is a tool under another name.
type renamed struct {
	mcp.Tool
	name string
}

func (r renamed) Info() mcp.ToolInfo {
	info := r.Tool.Info()
	info.Name = r.name
	return info
}

// The catalogue is GitHub's, repeated to 10,000 tools. A search is a whole call of
// search_tools: listing the caller's tools, ranking them and encoding five.
func BenchmarkSearch(b *testing.B) {
	tools, _ := catalogue(b, github)
	srv := mcp.NewServer("many", "1", &mcp.Options{Logger: quiet})
	many := make([]mcp.Tool, 10_000)
	for i := range many {
		tool := tools[i%len(tools)]
		many[i] = renamed{tool, fmt.Sprintf("v%d_%s", i/len(tools), tool.Info().Name)}
	}
	srv.AddTools(many...)
	listed, err := srv.ListTools(b.Context())
	must(b, err)
	must(b, toolsearch.Install(srv, nil))
	var queries []json.RawMessage
	for _, row := range requests(b, "github") {
		queries = append(queries, fmt.Appendf(nil, `{"query":%q}`, row[0]))
	}
	search := func(b *testing.B, i int) {
		if result, err := srv.CallTool(b.Context(), "search_tools", queries[i%len(queries)]); err != nil || result.IsError {
			b.Fatal(result, err)
		}
	}
	search(b, 0)
	b.Run("search", func(b *testing.B) {
		defer reportCPU(b)()
		for i := 0; b.Loop(); i++ {
			search(b, i)
		}
	})
	b.Run("index", func(b *testing.B) {
		defer reportCPU(b)()
		for b.Loop() {
			_, err := toolsearch.Lexical()(b.Context(), "issue", listed, 5)
			must(b, err)
		}
	})
}

type ticket struct {
	ID    int    `json:"id"`
	Title string `json:"title"`
}

func returning[Out any](out Out) mcp.Tool {
	return mcp.NewTool(mcp.ToolInfo{Name: "get"}, func(context.Context, struct{}) (Out, error) { return out, nil })
}

func serveOne(b *testing.B, tool mcp.Tool, withOverflow bool) *client.Client {
	srv := mcp.NewServer("bench", "1", nil)
	srv.AddTools(tool)
	if withOverflow {
		must(b, overflow.Install(srv, nil))
	}
	conn, err := client.Connect(b.Context(), client.InMemory(b.Context(), srv), nil)
	must(b, err)
	return conn
}

// Each call goes through an in-memory connection, so the times include the client's.
func BenchmarkOverflow(b *testing.B) {
	for _, c := range []struct {
		name string
		tool mcp.Tool
	}{
		{"small", returning(make([]ticket, 3))},
		{"text1MB", returning(strings.Repeat("a line of a build log\n", 45_000))},
		{"json1MB", returning(slices.Repeat([]ticket{{12345, "The printer is offline"}}, 22_000))},
	} {
		for _, mode := range []string{"without", "with"} {
			b.Run(c.name+"/"+mode, func(b *testing.B) {
				connect := func() *client.Client { return serveOne(b, c.tool, mode == "with") }
				conn := connect()
				defer func() { conn.Close() }()
				defer reportCPU(b)()
				for calls := 1; b.Loop(); calls++ {
					if calls%50 == 0 && mode == "with" && c.name != "small" { // Kept results would fill the quota.
						conn.Close()
						conn = connect()
					}
					result, err := conn.CallTool(b.Context(), "get", nil, nil)
					if err != nil || result.IsError {
						b.Fatal(result, err)
					}
					if kept := result.Content[len(result.Content)-1].Link != nil; kept != (mode == "with" && c.name != "small") {
						b.Fatalf("kept is %t", kept)
					}
				}
			})
		}
	}
}

func BenchmarkOverflowRead(b *testing.B) {
	conn := serveOne(b, returning(strings.Repeat("a line of a build log\n", 50_000_000/22)), true)
	defer conn.Close()
	preview, err := conn.CallTool(b.Context(), "get", nil, nil)
	must(b, err)
	uri := preview.Content[len(preview.Content)-1].Link.URI
	for name, arguments := range map[string]any{
		"page50MB":   map[string]any{"uri": uri, "offset": 30_000_000},
		"search50MB": map[string]any{"uri": uri, "pattern": "needle"},
	} {
		b.Run(name, func(b *testing.B) {
			defer reportCPU(b)()
			for b.Loop() {
				if result, err := conn.CallTool(b.Context(), overflow.ToolName, arguments, nil); err != nil || result.IsError {
					b.Fatal(result, err)
				}
			}
		})
	}
}
