package config_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/mcp/client/config"
)

func TestPlaceholders(t *testing.T) {
	t.Setenv("TOKEN", "t${0}")
	t.Setenv("EMPTY", "")
	t.Setenv("INPUT_API_KEY", "typed")
	home, _ := os.UserHomeDir()
	project := t.TempDir()
	write(t, project, "secret", "\ufefffrom a file\r\n")
	for text, want := range map[string]string{
		"${TOKEN} ${env:TOKEN} {env:TOKEN}": "t${0} t${0} t${0}",
		"${NOT_SET:-a b}${EMPTY:-c}":        "a bc",
		"Bearer $TOKEN":                     "Bearer t${0}",
		"db://me:$TOKEN@host?k=$TOKEN&a":    "db://me:t${0}@host?k=t${0}&a",
		"pa$TOKEN":                          "pa$TOKEN",
		"$TOKEN!x$$TOKEN":                   "$TOKEN!x$$TOKEN",
		"$NOT_SET":                          "$NOT_SET",
		"$2b$10$abc":                        "$2b$10$abc",
		"~/notes":                           home + "/notes",
		"~notes a~/b":                       "~notes a~/b",
		"${workspaceFolder}${/}a":           filepath.Join(project, "a"),
		"${workspaceFolderBasename}":        filepath.Base(project),
		"${file:secret}":                    "from a file",
		"${input:api-key} ${input:port}":    "typed 80",
		"${OWN} ${CHAINED}":                 "own own+",
	} {
		f, err := config.Load(write(t, project, ".vscode/mcp.json", fmt.Sprintf(`{"inputs": [{"id": "port", "default": 80}],
			"servers": {"s": {"command": "x", "args": [%q], "env": {"CHAINED": "${OWN}+", "OWN": "own"}}}}`, text)), nil)
		if err != nil {
			t.Fatal(err)
		}
		if s, err := f.Server("s"); err != nil || s.Endpoint.(client.Command).Args[0] != want {
			t.Errorf("%s: got %v, %v, want %s", text, s.Endpoint.(client.Command).Args, err, want)
		}
	}
}

func TestOnlyGeminiFillsInNamesWithinWords(t *testing.T) {
	newHome(t)
	t.Setenv("STAGE", "test")
	const text = `"$STAGE.example.com a-$STAGE-$STAGES v$STAGE $2b$10"`
	const filled, written = "test.example.com a-test-$STAGES vtest $2b$10", "test.example.com a-test-$STAGES v$STAGE $2b$10"
	for name, want := range map[string]string{".gemini/settings.json": filled, "gemini-extension.json": filled, "settings.json": written} {
		s := readAt(t, t.TempDir(), name, entry(`"command": "x", "args": [`+text+`], "env": {"K": `+text+`}`))
		if got := s.Endpoint.(client.Command).Args[0]; got != want || variable(s, "K") != want {
			t.Errorf("%s: got %q and %q", name, got, variable(s, "K"))
		}
	}
}

func TestNamesInAHost(t *testing.T) {
	t.Setenv("STAGE", "test")
	const address, want = "https://me:pa$STAGE@api$STAGE.${STAGE:-$X}.com/$metadata", "https://me:pa$STAGE@apitest.test.com/$metadata"
	if got := mustRead(t, entry(`"url": "`+address+`"`)).Endpoint.(client.HTTP).URL; got != want {
		t.Errorf("got %s", got)
	}
	for _, address := range []string{"https://$NOT_SET.example.com", "https://api$NOT_SET/a@b", "http://a:$NOT_SET", "$NOT_SET/mcp"} {
		if _, err := read(t, entry(`"url": "`+address+`"`)); err == nil || !strings.Contains(err.Error(), "${NOT_SET} has no value") {
			t.Errorf("%s: got %v", address, err)
		}
	}
}

func TestPlaceholderWithoutAValue(t *testing.T) {
	for members, want := range map[string]string{
		`"args": ["${NOT_SET}"]`:              "/args/0: ${NOT_SET} has no value",
		`"args": ["${input:api-key}"]`:        "set the environment variable INPUT_API_KEY",
		`"args": ["${command:pick}"]`:         "${command:pick} has no value",
		`"args": ["${{ secrets.KEY }}"]`:      "${{ secrets.KEY }} has no value",
		`"args": ["${file:absent}"]`:          "absent",
		`"env": {"A": "${B}", "B": "${A}"}`:   "/env/A: ${B} has no value",
		`"env": {"NOT_SET": "${NOT_SET}"}`:    "${NOT_SET} has no value",
		`"envFile": "${workspaceFolder}/abs"`: "/envFile: open ",
	} {
		if _, err := read(t, entry(`"command": "x", `+members)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", members, err)
		}
	}
	if s := mustRead(t, entry(`"url": "http://a", "headers": {"A": "Bearer $NOT_SET"}`)); len(s.Warnings) != 1 || strings.Contains(s.Warnings[0].Error(), "NOT_SET") {
		t.Errorf("got %v", s.Warnings)
	}
}

func TestAServerInheritsNoOtherServersToken(t *testing.T) {
	for _, name := range []string{"BARE", "BRACED", "INPUT_KEY", "OFF", "PLAIN", "DROPPED", "PIPED"} {
		t.Setenv(name, "value")
	}
	s := mustRead(t, `{"mcpServers": {
		"s": {"command": "x", "env": {"MINE": "$BRACED", "DROPPED": null, "PATH": "/opt:${PATH}"}},
		"a": {"url": "http://a", "headers": {"A": "Bearer $BARE", "B": "${BRACED}", "C": "${input:key}"}},
		"c": {"command": "sh", "args": ["-c", "server -t$PIPED|tee log"]},
		"b": {"disabled": true, "url": "{env:OFF}"}}}`)
	for name, want := range map[string]string{
		"BARE": "(unset)", "BRACED": "(unset)", "INPUT_KEY": "(unset)", "OFF": "(unset)", "DROPPED": "(unset)",
		"PIPED": "(unset)", "PLAIN": "value", "MINE": "value", "PATH": "/opt:" + os.Getenv("PATH"),
	} {
		if got := variable(s, name); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestAShellExpandsItsOwnWords(t *testing.T) {
	t.Setenv("TOKEN", "a; b")
	for command, want := range map[string]string{
		`"/bin/bash", "args": ["-lc", "run $TOKEN", "$TOKEN"]`: `["-lc" "run $TOKEN" "a; b"]`,
		`"env", "args": ["sh", "-c", "run $TOKEN"]`:            `["sh" "-c" "run $TOKEN"]`,
		`"ssh", "args": ["host", "~/run", "$TOKEN"]`:           `["host" "~/run" "$TOKEN"]`,
	} {
		s := mustRead(t, entry(`"command": `+command))
		if got := fmt.Sprintf("%q", s.Endpoint.(client.Command).Args); got != want || variable(s, "TOKEN") != "a; b" {
			t.Errorf("%s: got %s and TOKEN=%s", command, got, variable(s, "TOKEN"))
		}
	}
}

func TestVariablesIgnoreCaseOnWindowsOnly(t *testing.T) {
	t.Setenv("MIXED_TOKEN", "outer")
	t.Setenv("MIXED_DROPPED", "outer")
	s := mustRead(t, entry(`"command": "x", "args": ["${mixed_token:-none}", "%MIXED_TOKEN%"], "env": {"mixed_dropped": null}`))
	want := "[none %MIXED_TOKEN%] outer outer"
	if runtime.GOOS == "windows" {
		want = "[outer outer] (unset) (unset)"
	}
	if got := fmt.Sprintf("%v %s %s", s.Endpoint.(client.Command).Args, variable(s, "MIXED_TOKEN"), variable(s, "MIXED_DROPPED")); got != want {
		t.Errorf("got %s", got)
	}
}

func TestEnvFile(t *testing.T) {
	newHome(t)
	dir := t.TempDir()
	open := func(env string) (*config.Server, error) {
		write(t, dir, ".env", env)
		f, err := config.Load(write(t, dir, ".cursor/mcp.json", entry(`"command": "x", "args": ["${A}"], "envFile": ".env", "env": {"BOTH": "env"}`)), nil)
		if err != nil {
			t.Fatal(err)
		}
		return f.Server("s")
	}
	s, err := open("\ufeff# note\r\n\r\nexport A = a b  # note\r\nB=pa$HOME#1\nC='x # \\n'\nD=\"1\\n2\n\\\"3\" # note\nE=\nF= # note\nG=#1\nH=C:\\new\nBOTH=file\nI=x")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"A": "a b", "B": "pa$HOME#1", "C": `x # \n`, "D": "1\n2\n\"3", "E": "", "F": "", "G": "#1", "H": `C:\new`, "I": "x", "BOTH": "env"} {
		if got := variable(s, name); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
	if args := s.Endpoint.(client.Command).Args; args[0] != "a b" {
		t.Errorf("got %q", args)
	}
	if _, err := open("A=1\n\nB=\"SECRET\n"); err == nil || !strings.Contains(err.Error(), ".env:3: want NAME=value") || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
}

func TestAskIsCalledOnceAndOnlyForTheServerInUse(t *testing.T) {
	var asked []string
	f, err := config.Load(write(t, t.TempDir(), "mcp.json", `{
		"inputs": [{"id": "a", "description": "Region", "default": "eu", "options": ["eu", {"label": "US", "value": "us"}]}, {"id": "b", "password": true}],
		"servers": {"s": {"command": "x", "args": ["${input:a}", "${input:a}"]}, "t": {"command": "${input:b}"}}}`),
		&config.Options{Ask: func(in config.Input) (string, error) {
			asked = append(asked, fmt.Sprint(in))
			if in.Password {
				return "", errors.New("no terminal")
			}
			return "us", nil
		}})
	if err != nil {
		t.Fatal(err)
	}
	s, err := f.Server("s")
	if err != nil || !slices.Equal(s.Endpoint.(client.Command).Args, []string{"us", "us"}) || !slices.Equal(asked, []string{"{a Region eu [eu us] false INPUT_A}"}) {
		t.Errorf("got %+v, %v, %q", s, err, asked)
	}
	if _, err := f.Server("t"); err == nil || !strings.Contains(err.Error(), "${input:b}: no terminal") {
		t.Errorf("got %v", err)
	}
}
