//go:build linux

package main

import (
	"strings"
	"testing"
	"time"

	"github.com/tenon/tenon/internal/test/interop/harness"
)

// Every server must give the right reply to every workload. Times are not judged.
func TestEveryWorkloadRuns(t *testing.T) {
	harness.Node(t)
	var out strings.Builder
	if err := (plan{rounds: 1, length: 20 * time.Millisecond}).run(&out); err != nil {
		t.Fatal(err)
	}
	if got := strings.Count(out.String(), "| Tenon"); got != len(workloads()) {
		t.Errorf("got %d rows for Tenon, want %d:\n%s", got, len(workloads()), &out)
	}
}

func TestWrongRepliesAreCaught(t *testing.T) {
	c := &checker{workload: workloads()[0], passed: map[string]int{}}
	for reply, right := range map[string]bool{
		`{"id":1,"result":{"content":[{"text":"{\"sum\":6912}"}],"structuredContent":{"sum":6912}}}`: true,
		`{"id":1,"result":{"content":[{"text":"{\"sum\":6912}"}],"structuredContent":{"sum":6913}}}`: false,
		`{"id":1,"result":{"content":[],"structuredContent":{"sum":6912}}}`:                          false,
		`{"id":1,"error":{"code":-32603,"message":"no"}}`:                                            false,
	} {
		if _, err := c.check([]byte(reply)); (err == nil) != right {
			t.Errorf("check(%s) = %v", reply, err)
		}
	}
}
