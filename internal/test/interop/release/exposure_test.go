package release_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

// The programs that serve files or credentials are open to the network only on purpose.
func TestProgramsCheckTheirCallers(t *testing.T) {
	const key = "0123456789abcdef"
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header) }))
	defer api.Close()
	files := folder{dir: t.TempDir()}
	files.write(t, "api.yaml", []byte("openapi: 3.0.3\nservers: [{url: '"+api.URL+"'}]\npaths: {/echo: {get: {operationId: echo}}}"))

	for _, p := range []struct {
		name, tool string
		args       []string
	}{
		{"examples/filesystem", "list_directory", []string{files.dir}},
		{"examples/app", "disk_usage", []string{files.dir}},
		{"cmd/tenon openapi", "echo", []string{"-spec", filepath.Join(files.dir, "api.yaml")}},
	} {
		t.Run(p.name, func(t *testing.T) {
			program := harness.Program(t, p.name)
			// With its input missing, a program that accepts the address still never listens on it.
			broken := append([]string{}, p.args...)
			broken[len(broken)-1] += "-missing"
			for _, c := range []struct{ flags, key, want string }{
				{"-http 0.0.0.0:0", "", "set TENON_API_KEY"},
				{"-http [::]:0", "", "set TENON_API_KEY"},
				{"-http 192.0.2.1:0", "", "set TENON_API_KEY"},
				{"-http 0.0.0.0:0 -open", "", "-missing"},
				{"-http 0.0.0.0:0", key, "-missing"},
				{"-http :0", key[1:], "16 or more"},
			} {
				cmd := exec.CommandContext(t.Context(), program.Path, slices.Concat(program.Args, strings.Fields(c.flags), broken)...)
				cmd.Env = append(os.Environ(), "TENON_API_KEY="+c.key)
				if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), c.want) {
					t.Errorf("%s with the key %q: got %q, %v; want %q", c.flags, c.key, out, err, c.want)
				}
			}

			server := harness.Serve(t, p.name, []string{"TENON_API_KEY=" + key}, append([]string{"-open"}, p.args...)...)
			for _, v := range protocol.Versions() {
				for _, sent := range []string{"", "Bearer wrong-" + key} {
					to := client.HTTP{URL: server.URL(), Header: http.Header{"Authorization": {sent}}}
					if _, err := client.Connect(t.Context(), to, &client.Options{Version: v}); err == nil {
						t.Errorf("%s: %q was let in", v, sent)
					}
				}
				to := client.HTTP{URL: server.URL(), Header: http.Header{"Authorization": {"Bearer " + key}}}
				c, err := client.Connect(t.Context(), to, &client.Options{Version: v})
				must(t, err)
				result, err := c.CallTool(t.Context(), p.tool, nil, nil)
				if err != nil || result.IsError || strings.Contains(result.Content[0].Text, key) {
					t.Errorf("%s: got %v, %v", v, result, err)
				}
				c.Close()
			}
			must(t, server.Stop())
			if strings.Contains(server.Output(), key) {
				t.Error("the key is in the log")
			}
		})
	}
}
