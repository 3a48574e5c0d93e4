package clientside_test

import (
	"strings"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// The suite passes any client that stops after a tampered SKILL.md, so this test also
// checks why the conformer stopped.
func TestSkillScenarios(t *testing.T) {
	harness.Node(t)
	conformer := harness.Build(t, "internal/test/interop/clientside/conformer")
	for name, cause := range map[string]string{
		"no-prefetch":        "",
		"verify-digest":      "its digest is sha256:",
		"verify-size":        "its size is",
		"verify-frontmatter": `the field "description" of its front matter differs`,
	} {
		t.Run(name, func(t *testing.T) {
			report := harness.Conformance(t, "client", "--command", conformer, "--scenario", "sep-2640-client-"+name)
			report.Scenarios[0].WantPassed(t, "sep-2640-", 1)
			if report.Err != nil || !strings.Contains(report.Output, cause) {
				t.Errorf("%v, want no error and %q in:\n%s", report.Err, cause, report.Output)
			}
		})
	}
}
