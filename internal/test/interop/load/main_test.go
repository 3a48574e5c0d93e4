//go:build linux

package main

import (
	"os/exec"
	"testing"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

func TestLoadStaysWithinItsLimits(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "run", ".", "-redis", harness.StartRedis(t).URL()).CombinedOutput()
	t.Logf("%s", out)
	if err != nil {
		t.Fatal(err)
	}
}
