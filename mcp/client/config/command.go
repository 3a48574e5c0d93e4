package config

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp/client"
)

var (
	// commandLine matches a program and its arguments in one string, as Cursor allows.
	commandLine = regexp.MustCompile(`^[\w.-]+( +[^\s"']+)+$`)
	shell       = regexp.MustCompile(`(?i)^((ba|z|da|k|fi|a|pw)?sh|powershell)(\.exe)?$`)
	scriptFlag  = regexp.MustCompile(`^(-[a-z]*c|(?i:-Command))$`)
	// remoteShell matches the programs that give their arguments to a shell elsewhere.
	remoteShell = regexp.MustCompile(`(?i)^(ssh|wsl)(\.exe)?$`)
)

func readCommand(r *expander, entry, command Value) client.Command {
	words := []Value{command}
	switch command.kind() {
	case '{': // Zed's earlier form.
		entry, words[0] = command, command.Get("path")
	case '[': // OpenCode.
		words = command.children()
	}
	if len(words) == 0 || !isGiven(words[0]) {
		r.fail(command, "want a program to run")
		return client.Command{}
	}
	words = append(words, r.list(r.one(entry, "args"))...)
	set := readVariables(r, entry)
	dir := r.workspace.runIn(r.path(r.one(entry, "cwd", "working_directory")))
	env := r.workspace.inherited()
	if filepath.IsAbs(dir) && runtime.GOOS != "windows" { // Programs trust it to name their folder.
		env = append(without(env, "PWD"), "PWD="+dir)
	}
	var argv []string
	var inShell, inRemoteShell bool
	for _, v := range words {
		texts := []string{r.text(v)}
		if len(words) == 1 && commandLine.MatchString(texts[0]) && !exists(filepath.Join(dir, texts[0])) {
			texts = strings.Fields(texts[0])
		}
		for _, text := range texts {
			if inRemoteShell || inShell && scriptFlag.MatchString(argv[len(argv)-1]) {
				// The shell expands its own words. A value pasted into a script would be run as code.
				argv, env = append(argv, r.fill(v, text, false)), append(env, variablesOf(text)...)
				continue
			}
			word := r.fill(v, withHome(text), true)
			inShell = inShell || shell.MatchString(filepath.Base(word))
			inRemoteShell = len(argv) == 0 && remoteShell.MatchString(filepath.Base(word))
			argv = append(argv, word)
		}
	}
	for _, variable := range set {
		if env = without(env, variable.name); !variable.unset {
			env = append(env, variable.name+"="+variable.value)
		}
	}
	if slices.ContainsFunc(slices.Concat(argv, env, []string{dir}), func(s string) bool { return strings.Contains(s, "\x00") }) {
		r.fail(entry, "a command, its arguments and its variables cannot hold a NUL character")
	}
	return client.Command{Path: argv[0], Args: argv[1:], Env: env, Dir: dir}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
