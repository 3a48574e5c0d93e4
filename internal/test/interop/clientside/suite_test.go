// Package clientside_test runs mcp/client and "tenon gateway" against the official
// conformance suite and against servers that others wrote.
package clientside_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// clientScenarios returns the client scenarios that a revision requires, scored
// or not, but for those of TestAuthScenarios.
func clientScenarios(t *testing.T, revision string) (names []string) {
	harness.Node(t)
	requirements, err := os.ReadFile(filepath.Join(harness.Dir(), "node_modules/@modelcontextprotocol/conformance/requirements", revision+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	_, scored, _ := strings.Cut(string(requirements), "\nclient:\n")
	scored, unscored, _ := strings.Cut(scored, "\nnot_scored:\n")
	for _, m := range slices.Concat(
		regexp.MustCompile(`(?m)^  - (\S+)$`).FindAllStringSubmatch(scored, -1),
		regexp.MustCompile(`scenario: (\S+)\s+leg: client`).FindAllStringSubmatch(unscored, -1),
	) {
		if !strings.HasPrefix(m[1], "auth/") {
			names = append(names, m[1])
		}
	}
	return names
}

func TestClientScenarios(t *testing.T) {
	for revision, count := range map[string]int{legacy: 5, modern: 8} {
		scenarios := clientScenarios(t, revision)
		if len(scenarios) != count {
			t.Errorf("%s requires %q, want %d scenarios", revision, scenarios, count)
		}
		conformer := harness.Build(t, "internal/test/interop/clientside/conformer")
		for _, name := range scenarios {
			t.Run(revision+"/"+name, func(t *testing.T) {
				report := harness.Conformance(t, "client", "--command", conformer, "--scenario", name, "--spec-version", revision)
				s := report.Scenarios[0]
				if s.Verify(t); report.Err != nil || s.Count("SUCCESS") == 0 {
					t.Errorf("%v\n%s", report.Err, report.Output)
				}
			})
		}
	}
}

// startGateway runs "tenon gateway" in front of servers, as its file spells them.
func startGateway(t *testing.T, servers map[string]any) *harness.Process {
	return harness.Serve(t, "cmd/tenon gateway", nil, "-config", writeConfig(t, servers))
}

func writeConfig(t *testing.T, servers map[string]any) string {
	path := filepath.Join(t.TempDir(), "mcp.json")
	config, _ := json.Marshal(map[string]any{"mcpServers": servers})
	if err := os.WriteFile(path, config, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// exceptions returns the scenarios that need the tasks extension, which a legacy upstream lacks.
func exceptions(caller, upstream string) (names []string) {
	if caller == modern && upstream == legacy {
		for name := range strings.FieldsSeq(`capability-negotiation dispatch-and-envelope lifecycle mrtr-composition mrtr-input
			request-headers request-state-removal required-task-error wire-fields`) {
			names = append(names, "tasks-"+name)
		}
	}
	return names
}

func TestServerScenariosThroughTheGateway(t *testing.T) {
	fixtures := harness.Serve(t, "examples/conformance", nil).URL()
	gateway := startGateway(t, map[string]any{
		legacy: map[string]any{"url": fixtures, "protocolVersion": legacy, "relay": true},
		modern: map[string]any{"url": fixtures, "protocolVersion": modern, "relay": true},
	})
	for caller, count := range map[string]int{legacy: 33, modern: 50} {
		for _, upstream := range []string{legacy, modern} {
			t.Run(caller+" to "+upstream, func(t *testing.T) {
				report := harness.Conformance(t, "server", "--url", gateway.URL()+"/"+upstream, "--requirements", caller)
				if len(report.Scenarios) != count {
					t.Errorf("ran %d scenarios, want %d", len(report.Scenarios), count)
				}
				excepted, used := exceptions(caller, upstream), map[string]bool{}
				for _, s := range report.Scenarios {
					if slices.Contains(excepted, s.Name) {
						used[s.Name] = s.Count("FAILURE")+s.Count("WARNING") > 0
						continue
					}
					t.Run(s.Name, func(t *testing.T) { s.Verify(t) })
				}
				for _, name := range excepted {
					if !used[name] {
						t.Errorf("%s does not fail, so it is no exception", name)
					}
				}
			})
		}
	}
}
