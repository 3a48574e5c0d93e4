package command

import (
	"runtime/debug"
	"testing"
)

func TestVersionIsThatOfTheCodeThatWasBuilt(t *testing.T) {
	for _, c := range []struct {
		module debug.Module
		want   string
	}{
		{debug.Module{Version: "v0.1.0"}, "v0.1.0"},
		{debug.Module{}, "devel"},
		{debug.Module{Version: "(devel)"}, "devel"},
		{debug.Module{Version: "v0.1.0", Replace: &debug.Module{Path: "../tenon", Version: "(devel)"}}, "devel"},
		{debug.Module{Version: "v0.1.0", Replace: &debug.Module{Path: "example.com/fork", Version: "v0.2.0"}}, "v0.2.0"},
	} {
		if got := versionOf(&c.module); got != c.want {
			t.Errorf("%+v: got %q, want %q", c.module, got, c.want)
		}
	}
}
