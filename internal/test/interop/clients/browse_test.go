// Package clients_test has the official SDKs' clients list, search and read this
// repository through examples/filesystem.
package clients_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

const (
	example = "examples/filesystem"
	legacy  = "2025-11-25"
	modern  = "2026-07-28"

	file    = "examples/hello/main.go"
	pattern = "func greet("
)

type call struct {
	Name      string            `json:"name"`
	Arguments map[string]string `json:"arguments"`
}

// plan is what every client asks for, besides the lists.
var plan = struct {
	Calls []call `json:"calls"`
	URI   string `json:"uri"`
}{
	Calls: []call{
		{"list_directory", map[string]string{"path": "."}},
		{"search_files", map[string]string{"pattern": pattern, "file_extension": "go"}},
		{"read_file", map[string]string{"path": file}},
		{"read_file", map[string]string{"path": "no-such-file"}},
	},
	URI: "file:///" + file,
}

type result struct {
	Text    string
	IsError bool
}

// seen is what a client got.
type seen struct {
	Revision  string
	Tools     []string
	Calls     []result
	Resources []string
	Resource  string
	Faults    []string // errors that the client reported outside a request
}

// verify compares what a client saw with the repository on disk.
func (s seen) verify(t *testing.T, revision string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(harness.Root(), file))
	if err != nil {
		t.Fatal(err)
	}
	source := string(data)

	if s.Revision != revision {
		t.Errorf("revision = %q, want %q", s.Revision, revision)
	}
	if len(s.Faults) > 0 {
		t.Errorf("the client reported %q", s.Faults)
	}
	if got, want := slices.Sorted(slices.Values(s.Tools)), []string{"list_directory", "read_file", "search_files"}; !slices.Equal(got, want) {
		t.Errorf("tools = %q, want %q", got, want)
	}
	if len(s.Calls) != len(plan.Calls) {
		t.Fatalf("got %d results for %d calls", len(s.Calls), len(plan.Calls))
	}
	list, search, read, missing := s.Calls[0], s.Calls[1], s.Calls[2], s.Calls[3]

	lines := strings.Split(source, "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, pattern) })
	if at < 0 {
		t.Fatalf("%s no longer has %q", file, pattern)
	}
	wantLine(t, search, fmt.Sprintf("%s:%d: %s", file, at+1, lines[at]))
	wantLine(t, list, "[DIR] examples")
	wantLine(t, list, "[FILE] go.mod")
	if read != (result{Text: source}) {
		t.Errorf("read_file = %+v, want the text of %s", read, file)
	}
	if !missing.IsError || !strings.Contains(missing.Text, "no-such-file") {
		t.Errorf("reading a missing file = %+v, want an error that names it", missing)
	}
	if !slices.Contains(s.Resources, plan.URI) {
		t.Errorf("%s is not among the %d resources", plan.URI, len(s.Resources))
	}
	if s.Resource != source {
		t.Errorf("%s = %q, want the file's text", plan.URI, s.Resource)
	}
}

func wantLine(t *testing.T, r result, line string) {
	t.Helper()
	if r.IsError || !slices.Contains(strings.Split(r.Text, "\n"), line) {
		t.Errorf("got %+v, want the line %q", r, line)
	}
}
