package release_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/tenon/tenon/internal/test/interop/harness"
	"github.com/tenon/tenon/internal/test/testenv"
)

func TestInstallFromProxy(t *testing.T) {
	const version = "v0.1.0"
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, module.Version{Path: tenon, Version: version}, harness.Root()))
	goMod, err := os.ReadFile(filepath.Join(harness.Root(), "go.mod"))
	must(t, err)
	proxy := folder{dir: t.TempDir()}
	proxy.write(t, tenon+"/@v/list", []byte(version+"\n"))
	proxy.write(t, tenon+"/@v/"+version+".info", fmt.Appendf(nil, `{"Version":%q}`, version))
	proxy.write(t, tenon+"/@v/"+version+".mod", goMod)
	proxy.write(t, tenon+"/@v/"+version+".zip", archive.Bytes())
	env := append(offline(t, proxy.dir), "GOMODCACHE="+t.TempDir())

	t.Run("go get", func(t *testing.T) {
		m := newModule(t, env)
		m.run(t, "go", "get", tenon+"@latest")
		buildAndGreet(t, m)
	})
	t.Run("go install", func(t *testing.T) {
		bin := t.TempDir()
		folder{bin, append(env, "GOBIN="+bin)}.run(t, "go", "install", tenon+"/examples/hello@latest", tenon+"/cmd/tenon@latest")
		greet(t, filepath.Join(bin, "hello"))
		useProgram(t, bin, version)
	})

	examples, err := filepath.Glob(filepath.Join(harness.Root(), "examples", "*", "main.go"))
	if err != nil || len(examples) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, main := range examples {
		name := filepath.Base(filepath.Dir(main))
		t.Run("copy of "+name, func(t *testing.T) {
			m := newModule(t, env)
			m.copyExample(t, name)
			m.run(t, "go", "get", tenon+"@latest")
			m.run(t, "go", "build", "./...")
			m.run(t, "go", "test", "-run", "^$", "./...")
		})
	}
}

// newRemote returns a bare repository that has the last commit, not the files on disk.
func newRemote(t *testing.T) folder {
	testenv.Program(t, "git")
	if _, err := os.Stat(filepath.Join(harness.Root(), ".git")); err != nil {
		testenv.Missing(t, "needs a git checkout: %v", err)
	}
	remote := folder{dir: t.TempDir()}
	remote.run(t, "git", "init", "--bare", "--initial-branch", "main")
	// Maintenance would go on in the background, and rename files that a clone is copying.
	remote.run(t, "git", "fetch", "--no-auto-maintenance", "--update-shallow", harness.Root(), "HEAD:refs/heads/main")
	return remote
}

func TestInstallFromGit(t *testing.T) {
	remote := newRemote(t)
	config := filepath.Join(t.TempDir(), "gitconfig")
	m := newModule(t, append(offline(t), "GOMODCACHE="+t.TempDir(), "GOPRIVATE="+tenon, "GIT_CONFIG_GLOBAL="+config))
	m.run(t, "git", "config", "--file", config, "url.file://"+remote.dir+".insteadOf", "https://"+tenon)
	m.run(t, "go", "get", tenon+"@main")
	if got := m.run(t, "go", "list", "-m", "-json", tenon+"@main"); !strings.Contains(got, remote.run(t, "git", "rev-parse", "main")) {
		t.Errorf("the module is not the last commit:\n%s", got)
	}
	buildAndGreet(t, m)

	bin := t.TempDir()
	folder{bin, append(m.env, "GOBIN="+bin)}.run(t, "go", "install", tenon+"/cmd/tenon@main")
	useProgram(t, bin, m.run(t, "go", "list", "-m", "-f", "{{.Version}}", tenon))
}

func TestInstallFromClone(t *testing.T) {
	buildAndGreet(t, moduleOnClone(t))
}

func TestInstallProgramFromClone(t *testing.T) {
	remote, bin := newRemote(t), t.TempDir()
	// Go records the commit unless a flag says otherwise.
	clone := folder{t.TempDir(), append(offline(t), "GOFLAGS=-trimpath", "GOBIN="+bin)}
	clone.run(t, "git", "clone", remote.dir, ".")
	clone.run(t, "go", "install", "./cmd/tenon")
	commit := clone.run(t, "git", "log", "-1", "--format=%H")
	useProgram(t, bin, "-"+commit[:12])

	if got := clone.run(t, "go", "run", "./cmd/tenon", "version"); !strings.HasPrefix(got, "tenon devel ") {
		t.Errorf("with go run: %s", got)
	}
}

// useProgram checks how the version of the tenon in bin ends, and calls a tool through its gateway.
func useProgram(t *testing.T, bin, versionEnd string) {
	t.Helper()
	f, program := folder{dir: bin}, filepath.Join(bin, "tenon")
	version := strings.Fields(f.run(t, program, "version"))[1]
	if !strings.HasSuffix(version, versionEnd) {
		t.Errorf("the version is %q, which does not end in %q", version, versionEnd)
	}
	f.write(t, "servers.json", fmt.Appendf(nil, `{"mcpServers": {"hello": {"command": %q}}}`, harness.Build(t, "examples/hello")))
	for action, want := range map[string]string{"info": "gateway " + version + ",", "call hello__greet name=Go": "Hello, Go!"} {
		if got := f.run(t, program, append(strings.Fields(action), "--", program, "gateway", "-config", "servers.json")...); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %q, want %q", action, got, want)
		}
	}
}

func buildAndGreet(t *testing.T, m folder) {
	m.copyExample(t, "hello")
	m.run(t, "go", "build", "-o", "server", ".")
	greet(t, filepath.Join(m.dir, "server"))
}

// greet calls a build of examples/hello over stdio.
func greet(t *testing.T, program string) {
	client := sdk.NewClient(&sdk.Implementation{Name: "user", Version: "1.0.0"}, nil)
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: exec.Command(program)}, nil)
	must(t, err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "greet", Arguments: map[string]string{"name": "Go"}})
	must(t, err)
	if got, want := result.Content[0].(*sdk.TextContent).Text, "Hello, Go!"; got != want {
		t.Errorf("greet = %q, want %q", got, want)
	}
}
