package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client"
)

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if os.Getenv("FILESYSTEM_TEST_MAIN") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), "FILESYSTEM_TEST_MAIN=1", "TENON_API_KEY=")
	return cmd
}

func TestPipedRequests(t *testing.T) {
	cmd := command(t)
	cmd.Dir = newFolder(t, files{"a": "in the working directory"}).abs
	cmd.Stdin = strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2024-11-05","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"a"}}}`)
	out, err := cmd.Output()
	must(t, err)
	replies := strings.Split(strings.TrimSpace(string(out)), "\n")
	if len(replies) != 2 || !strings.Contains(replies[0], `"protocolVersion":"2024-11-05"`) || !strings.Contains(replies[1], "in the working directory") {
		t.Errorf("got %s", out)
	}
}

func TestHTTPFlagOnEitherSideOfDir(t *testing.T) {
	dir := newFolder(t, files{"a": "text"}).abs
	for _, argv := range [][]string{{"-http", ":0", dir}, {dir, "-http", ":0"}} {
		cmd := command(t, argv...)
		stderr, err := cmd.StderrPipe()
		must(t, err)
		must(t, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
		line, _ := bufio.NewReader(stderr).ReadString('\n')
		url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(line)
		if url == "" {
			t.Fatalf("%q logged %q", argv, line)
		}
		c, err := client.Connect(t.Context(), client.HTTP{URL: url}, nil)
		must(t, err)
		defer c.Close()
		result, err := c.CallTool(t.Context(), "read_file", args{"path": "a"}, nil)
		if err != nil || result.Content[0].Text != "text" {
			t.Errorf("%q: got %v, %v", argv, result, err)
		}
	}
}

func TestBadDir(t *testing.T) {
	dir := newFolder(t, files{"a": ""}).abs
	for want, argv := range map[string][]string{
		"cannot serve " + filepath.Join(dir, "none"):     {filepath.Join(dir, "none")},
		filepath.Join(dir, "a") + ": it is not a folder": {filepath.Join(dir, "a")},
		"DIR is empty":           {""},
		"only a shell expands ~": {"~/notes"},
		"serves one folder":      {dir, "more"},
	} {
		if out, err := command(t, argv...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%q: got %q, %v; want %q", argv, out, err, want)
		}
	}
}
