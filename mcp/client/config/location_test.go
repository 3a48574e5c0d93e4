package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

func TestWhereACommandRuns(t *testing.T) {
	home, project, elsewhere := newHome(t), t.TempDir(), t.TempDir()
	for _, c := range []struct{ dir, name, want string }{
		{project, ".vscode/mcp.json", project},
		{project, "opencode.json", project},
		{project, ".opencode/opencode.jsonc", project},
		{project, ".mcp.json", project},
		{project, ".cursor/mcp.json", project},
		{project, ".gemini/settings.json", project},
		{project, ".zed/settings.json", project},
		{project, "servers.json", ""},
		{home, ".cursor/mcp.json", ""},
		{home, ".config/opencode/opencode.json", ""},
		{home, ".config/Code/User/mcp.json", home},
	} {
		for cwd, want := range map[string]string{"": c.want, "sub": filepath.Join(c.want, "sub"), elsewhere: elsewhere} {
			s := readAt(t, c.dir, c.name, entry(`"command": "x", "cwd": "`+filepath.ToSlash(cwd)+`"`))
			if got := filepath.FromSlash(s.Endpoint.(client.Command).Dir); got != want {
				t.Errorf("%s with %q: got %q, want %q", c.name, cwd, got, want)
			}
			if runtime.GOOS != "windows" && filepath.IsAbs(want) && variable(s, "PWD") != want {
				t.Errorf("%s with %q: PWD is %q", c.name, cwd, variable(s, "PWD"))
			}
		}
	}
}

func TestALinkedFileBelongsToTheProjectOfTheLink(t *testing.T) {
	newHome(t)
	project, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	shared, shortcut := write(t, t.TempDir(), "shared.json", entry(`"command": "x"`)), filepath.Join(t.TempDir(), "src")
	if os.Symlink(shared, filepath.Join(project, ".mcp.json")) != nil || os.Symlink(filepath.Dir(write(t, project, "src/a", "")), shortcut) != nil || runtime.GOOS == "windows" {
		t.Skip("the test needs the links of Unix")
	}
	t.Chdir(shortcut)
	f, err := config.Load("../.mcp.json", nil)
	if err != nil {
		t.Fatal(err)
	}
	if s, err := f.Server("s"); err != nil || s.Endpoint.(client.Command).Dir != project {
		t.Errorf("got %+v, %v", s, err)
	}
}
