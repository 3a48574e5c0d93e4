package transport_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/wire"
	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/transport"
)

// roleVariable makes the test binary a server, or a program that one starts.
const roleVariable = "TENON_TEST_ROLE"

// roles are those that only some systems have.
var roles = map[string]func(){}

func self(role string) *exec.Cmd {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "server":
		serveNoisily()
	case "child":
		fmt.Println("from a child")
	case "":
		m.Run()
	default:
		roles[os.Getenv(roleVariable)]()
	}
}

func serveNoisily() {
	early := log.New(os.Stdout, "", 0)
	srv := mcp.NewServer("noisy", "1", nil)
	srv.AddTools(mcp.NewTool(mcp.ToolInfo{Name: "work"}, func(_ context.Context, j job) (string, error) {
		fmt.Println("from fmt")
		if runtime.GOOS != "windows" { // There only os.Stdout is redirected.
			early.Print("from an early logger")
		}
		child := self("child")
		child.Stdout = os.Stdout
		return j.Text, child.Run()
	}))
	if err := transport.ServeStdio(context.Background(), srv, nil); err != nil {
		log.Fatal(err)
	}
	fmt.Println("after serving")
}

func TestStdioSubprocess(t *testing.T) {
	large := strings.Repeat("é", 3<<20)
	var stdout, stderr strings.Builder
	cmd := self("server")
	cmd.Stdin = strings.NewReader("\ufeff" + initialize + "\r\n\r\ngarbage\r\n" + job{Text: large}.call(1, legacyMeta))
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%v: %s", err, &stderr)
	}
	wantLines(t, stdout.String(), "serverInfo", "-32700", large, "after serving")
	wire.WantText(t, stderr.String(), "from fmt", "from a child")
	if runtime.GOOS != "windows" {
		wire.WantText(t, stderr.String(), "from an early logger")
	}
}
