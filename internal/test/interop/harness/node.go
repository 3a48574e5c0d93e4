package harness

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/testenv"
)

const nodeLimit = 5 * time.Minute

// Node returns the path of node, having checked its version and that the
// packages of package.json are installed. A script anywhere under
// internal/test/interop can import them.
func Node(t testing.TB) string {
	t.Helper()
	path := testenv.Program(t, "node")
	if exec.Command(path, "-e", "process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)").Run() != nil {
		testenv.Missing(t, "needs Node 22 or later on PATH; %s is older", path)
	}
	if _, err := os.Stat(filepath.Join(Dir(), "node_modules")); err != nil {
		testenv.Missing(t, `needs "npm ci" run in internal/test/interop`)
	}
	return path
}

// NodeBin returns the script of an installed command, such as
// "mcp-server-everything", to be run by Node.
func NodeBin(name string) string { return filepath.Join(Dir(), "node_modules", ".bin", name) }

// RunNode runs a script to its end and returns its stdout. The test fails if
// the script does, or takes over five minutes.
func RunNode(t testing.TB, script string, args ...string) []byte {
	t.Helper()
	stdout, stderr, err := runNode(t, script, args)
	if err != nil {
		t.Fatalf("node %s %q: %v\n%s\n%s", script, args, err, stdout, stderr)
	}
	return stdout
}

func runNode(t testing.TB, script string, args []string) (stdout, stderr []byte, err error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), nodeLimit)
	defer cancel()
	var errOut bytes.Buffer
	cmd := exec.CommandContext(ctx, Node(t), append([]string{script}, args...)...)
	cmd.Stderr = &errOut
	cmd.WaitDelay = 5 * time.Second
	stdout, err = cmd.Output()
	return stdout, errOut.Bytes(), err
}
