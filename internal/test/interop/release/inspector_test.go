package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

func TestInspectorCallsTheReadmeServer(t *testing.T) {
	program := buildOnClone(t, []byte(goBlocks("README.md", readPage(t, "README.md"))[0]))
	inspect(t, true, `"structuredContent":{"words":2}`, program, "--method", "tools/call", "--tool-name", "count", "--tool-arg", "text=one two")
	if got := checkout().run(t, harness.Build(t, "cmd/tenon"), "call", "count", "text=one two", "--", program); got != `{"words":2}` {
		t.Errorf("tenon printed %s", got)
	}
}

func TestInspector(t *testing.T) {
	source, err := os.ReadFile("testdata/pantry/main.go")
	must(t, err)
	program, addr := buildOnClone(t, source), harness.FreeAddr(t)
	url := harness.Start(t, harness.Command{Path: program, Args: []string{"-http", addr}, Addr: addr}).URL()
	for name, target := range map[string][]string{
		"stdio legacy": {program, "--protocol-era", "legacy"},
		"stdio modern": {program, "--protocol-era", "modern"},
		"http legacy":  {url, "--protocol-era", "legacy"},
		"http modern":  {url, "--protocol-era", "modern"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, tt := range []struct {
				args, want string
				succeeds   bool
			}{
				{"tools/list --strict", `"description":"what is on the shelf"`, true},
				{"tools/call --tool-name double --tool-arg item=egg count=3", `"structuredContent":{"item":"egg","count":6}`, true},
				{"tools/call --tool-name double --tool-arg name=egg", "name: unknown key", false},
				// The CLI cannot ask its user.
				{"tools/call --tool-name discard --tool-arg item=egg", "did not declare support for form elicitation", false},
				{"resources/read --uri pantry://items/brown%20rice", `"text":"a shelf of brown rice"`, true},
				{"prompts/get --prompt-name recipe --prompt-args item=egg", `"text":"Cook 1 egg."`, true},
			} {
				inspect(t, tt.succeeds, tt.want, slices.Concat(target, strings.Fields("--method "+tt.args))...)
			}
		})
	}
}

func buildOnClone(t *testing.T, source []byte) string {
	m := moduleOnClone(t)
	m.write(t, "main.go", source)
	m.run(t, "go", "build", "-o", "server", ".")
	return filepath.Join(m.dir, "server")
}

// inspect runs the inspector's CLI, and checks its exit status and output.
func inspect(t *testing.T, succeeds bool, want string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), harness.Node(t),
		slices.Concat([]string{harness.NodeBin("mcp-inspector"), "--cli"}, args, []string{"--format", "json"})...)
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir()) // It keeps files there.
	out, err := cmd.CombinedOutput()
	if (err == nil) != succeeds || !strings.Contains(string(out), want) {
		t.Errorf("inspector %q: %v, want success %t and %s in:\n%s", args, err, succeeds, want, out)
	}
}
