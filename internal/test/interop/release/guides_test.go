package release_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

const tutorial = "docs/tutorial.md"

func readPage(t *testing.T, page string) []byte {
	source, err := os.ReadFile(filepath.Join(harness.Root(), page))
	must(t, err)
	return source
}

// Each block of the tutorial starts with the name of its file. The result is tested
// before a later step replaces a file, and at the end.
func TestTutorial(t *testing.T) {
	m := moduleOnClone(t)
	program := filepath.Join(m.dir, "notes")
	check := func() {
		m.run(t, "go", "vet")
		m.run(t, "go", "test")
		m.run(t, "go", "build", "-o", program)
		inspect(t, true, "Saved.", program, "--method", "tools/call", "--tool-name", "add_note", "--tool-arg", "text=Buy milk")
	}
	written := map[string]bool{}
	for _, block := range goBlocks(tutorial, readPage(t, tutorial)) {
		name := regexp.MustCompile(`(?m)^// (\w+\.go)$`).FindStringSubmatch(block)
		if name == nil {
			t.Fatalf("this block names no file:%s", block)
		}
		if written[name[1]] {
			check()
		}
		written[name[1]] = true
		m.write(t, name[1], []byte(block))
	}
	check()
}

func TestNginxConfigurationOfTheManual(t *testing.T) {
	_, config, _ := strings.Cut(string(readPage(t, "docs/deploying.md")), "```nginx\n")
	config, _, _ = strings.Cut(config, "```")

	// The test server lends its certificate, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certs := folder{dir: t.TempDir()}
	certs.write(t, "mcp.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	certs.write(t, "mcp.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))

	addr := harness.FreeAddr(t)
	harness.StartNginxConfig(t, addr, strings.NewReplacer(
		"443", addr,
		"127.0.0.1:8080", harness.Serve(t, "examples/conformance", nil).Addr,
		"/etc/ssl", certs.dir,
	).Replace(config))

	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"test_simple_text"}}`
	call += strings.Repeat(" ", 2<<20) // Past nginx's default limit.
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+addr+"/mcp", strings.NewReader(call))
	must(t, err)
	req.Header.Set("Content-Type", "application/json")
	res, err := lender.Client().Do(req)
	must(t, err)
	defer res.Body.Close()
	reply, err := io.ReadAll(res.Body)
	must(t, err)
	if !strings.Contains(string(reply), "This is a simple text response") {
		t.Errorf("%s: %.300s", res.Status, reply)
	}
}
