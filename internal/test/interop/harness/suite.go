package harness

import (
	"encoding/json"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
)

// Check is one observation of the conformance suite.
type Check struct {
	ID           string          `json:"id"`
	Description  string          `json:"description"`
	Status       string          `json:"status"` // SUCCESS, FAILURE, WARNING, SKIPPED or INFO
	ErrorMessage string          `json:"errorMessage"`
	Details      json.RawMessage `json:"details"`
}

// Scenario is the checks of one scenario.
type Scenario struct {
	Name   string
	Checks []Check
}

// Count returns how many checks have the status.
func (s Scenario) Count(status string) int {
	n := 0
	for _, c := range s.Checks {
		if c.Status == status {
			n++
		}
	}
	return n
}

// Verify fails the test for each check that failed or warned, and logs those
// that the suite skipped.
func (s Scenario) Verify(t testing.TB) {
	t.Helper()
	if len(s.Checks) == 0 {
		t.Errorf("%s left no results: it crashed or timed out", s.Name)
	}
	for _, c := range s.Checks {
		switch c.Status {
		case "FAILURE", "WARNING":
			t.Errorf("%s %s: %s\n%s\n%s", c.Status, c.ID, c.Description, c.ErrorMessage, c.Details)
		case "SKIPPED":
			t.Logf("the suite skipped %s: %s", c.ID, c.ErrorMessage)
		}
	}
}

// WantPassed is Verify for a scenario that may skip nothing. Of the checks whose ids
// have the prefix, want must have passed.
func (s Scenario) WantPassed(t testing.TB, prefix string, want int) {
	t.Helper()
	s.Verify(t)
	passed := 0
	for _, c := range s.Checks {
		if c.Status == "SUCCESS" && strings.HasPrefix(c.ID, prefix) {
			passed++
		}
	}
	if skipped := s.Count("SKIPPED"); passed != want || skipped > 0 {
		t.Errorf("%s passed %d checks and skipped %d, want %d and 0", s.Name, passed, skipped, want)
	}
}

// Report is one run of the conformance suite.
type Report struct {
	Scenarios []Scenario // in order of name
	Output    string     // all that it printed
	Err       error      // how it ended; unscored scenarios and warnings may leave this nil
}

// resultDir matches the folder that the suite makes as it starts a scenario.
var resultDir = regexp.MustCompile(`^(?:server-)?(.+)-\d{4}-\d\d-\d\dT[\d-]+Z$`)

// Conformance runs the official suite with args, such as "server", "--url", u,
// "--requirements", "2026-07-28", or "client", "--command", c, "--scenario", s.
// It fails the test only if no scenario ran.
func Conformance(t testing.TB, args ...string) Report {
	t.Helper()
	dir := t.TempDir()
	stdout, stderr, err := runNode(t, NodeBin("conformance"), append([]string{args[0], "--output-dir", dir}, args[1:]...))
	report := Report{Output: string(stdout) + string(stderr), Err: err}
	results := os.DirFS(dir)
	err = fs.WalkDir(results, ".", func(name string, _ fs.DirEntry, err error) error {
		m := resultDir.FindStringSubmatch(name)
		if err != nil || m == nil {
			return err
		}
		s := Scenario{Name: m[1]}
		// A scenario that crashed has no file, and Verify says so.
		if data, err := fs.ReadFile(results, path.Join(name, "checks.json")); err == nil {
			if err := json.Unmarshal(data, &s.Checks); err != nil {
				return err
			}
		}
		report.Scenarios = append(report.Scenarios, s)
		return fs.SkipDir
	})
	if err != nil {
		t.Fatalf("reading the suite's results: %v", err)
	}
	if len(report.Scenarios) == 0 {
		t.Fatalf("the suite ran no scenario: %v\n%s", report.Err, report.Output)
	}
	return report
}
