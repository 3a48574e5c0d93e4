//go:build unix

package main

import (
	"os/exec"
	"testing"
)

func TestLoadStaysWithinItsLimits(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "run", ".").CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}
