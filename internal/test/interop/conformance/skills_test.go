package conformance_test

import (
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// No requirement set has the scenarios of the skills extension.
func TestSkillScenarios(t *testing.T) {
	url := harness.Serve(t, example, nil).URL()
	for name, checks := range map[string]int{"enumeration": 31, "manifest": 5, "directory": 6} {
		t.Run(name, func(t *testing.T) {
			report := harness.Conformance(t, "server", "--url", url, "--scenario", "sep-2640-skills-"+name)
			report.Scenarios[0].WantPassed(t, "sep-2640-", checks)
			if report.Err != nil {
				t.Errorf("%v\n%s", report.Err, report.Output)
			}
		})
	}
}
