package clientside_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// refusals are the scenarios in which the client must give up, with the reason. The
// suite would pass a client that gave up for any other.
var refusals = map[string]string{
	"auth/scope-retry-limit":        "HTTP 403",
	"auth/resource-mismatch":        "metadata is for the resource",
	"auth/iss-supported-missing":    "without the iss parameter",
	"auth/iss-wrong-issuer":         "came back from the issuer",
	"auth/iss-unexpected":           "came back from the issuer",
	"auth/iss-normalized":           "came back from the issuer",
	"auth/metadata-issuer-mismatch": "names another issuer",
}

// TestAuthScenarios runs each scenario in every revision that it is listed for.
func TestAuthScenarios(t *testing.T) {
	list := harness.RunNode(t, harness.NodeBin("conformance"), "list")
	scenarios := regexp.MustCompile(`(?m)^  - (auth/\S+) \[(\S+)\]`).FindAllStringSubmatch(string(list), -1)
	if len(scenarios) != 33 {
		t.Errorf("the suite lists %d auth scenarios, want 33", len(scenarios))
	}
	conformer := harness.Build(t, "internal/test/interop/clientside/conformer")
	for _, m := range scenarios {
		name := m[1]
		for revision := range strings.SplitSeq(m[2], ",") {
			t.Run(revision+"/"+name, func(t *testing.T) {
				t.Parallel()
				args := []string{"client", "--command", conformer, "--scenario", name}
				if revision != "extension" {
					args = append(args, "--spec-version", revision)
				}
				report := harness.Conformance(t, args...)
				s := report.Scenarios[0]
				s.Verify(t)
				if report.Err != nil || s.Count("SUCCESS") == 0 || s.Count("SKIPPED") > 0 {
					t.Errorf("%v\n%s", report.Err, report.Output)
				}
				if !strings.Contains(report.Output, refusals[name]) {
					t.Errorf("the client did not say %q:\n%s", refusals[name], report.Output)
				}
			})
		}
	}
}
