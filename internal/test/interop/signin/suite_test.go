package signin_test

import (
	"bufio"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// testSuite runs the suite's authorization scenarios. It cannot use
// harness.Conformance, since the suite prints a URL and waits for a browser.
func testSuite(t *testing.T, d *deployment, browser *harness.Browser) {
	c, dir := d.register(t, "Conformance suite"), t.TempDir()
	redirect, _ := url.Parse(c.RedirectURL)
	cmd, _, stdout := converse(t, nil, harness.NodeBin("conformance"), "authorization",
		"--url", d.origin, "--client-id", c.ClientID, "--port", redirect.Port(), "--output-dir", dir)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), c.Endpoint.AuthURL+"?") {
			must(t, browser.Open(t.Context(), lines.Text()))
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Errorf("the suite: %v", err)
	}
	for _, name := range []string{"authorization-server-metadata-endpoint", "authorization-code-grant"} {
		files, _ := filepath.Glob(filepath.Join(dir, "*"+name+"*", "checks.json"))
		if len(files) != 1 {
			t.Fatalf("%s left %d results", name, len(files))
		}
		data, err := os.ReadFile(files[0])
		must(t, err)
		scenario := harness.Scenario{Name: name}
		must(t, json.Unmarshal(data, &scenario.Checks))
		scenario.Verify(t)
		if passed := scenario.Count("SUCCESS"); passed != len(scenario.Checks) {
			t.Errorf("%s: %d of %d checks passed", name, passed, len(scenario.Checks))
		}
	}
}
