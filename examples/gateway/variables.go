package main

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var variable = regexp.MustCompile(`\$\{[^{}]*\}`)

// variables fills in the placeholders that editors allow, and keeps the first error.
type variables struct {
	file *file
	err  error
}

func (v *variables) expand(place jsontext.Pointer, t text) string {
	return variable.ReplaceAllStringFunc(string(t), func(placeholder string) string {
		name, fallback, optional := parse(placeholder)
		value, known := v.lookUp(name)
		if !known && !optional && v.err == nil {
			v.err = v.file.errorf(place, "%s has no value; set an environment variable, and name it as ${NAME}", placeholder)
		}
		return cmp.Or(value, fallback)
	})
}

func (v *variables) lookUp(name string) (string, bool) {
	switch name {
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "workspaceFolder":
		dir, err := filepath.Abs(filepath.Dir(v.file.path))
		if base := filepath.Base(dir); base == ".vscode" || base == ".cursor" {
			dir = filepath.Dir(dir)
		}
		return dir, err == nil
	}
	return os.LookupEnv(name)
}

func parse(placeholder string) (name, fallback string, optional bool) {
	return strings.Cut(strings.TrimPrefix(placeholder[2:len(placeholder)-1], "env:"), ":-")
}

// everyday matches the variables that programs need and that hold no secret.
var everyday = regexp.MustCompile(`^(?i:PATH|HOME|USER|USERNAME|USERPROFILE|(LOCAL)?APPDATA|PWD|SHELL|LANG|TMPDIR|TEMP|TMP)$`)

// inherited returns the environment without the variables that the file names. They
// hold keys and tokens, which no server but the one they are given to should see.
func inherited(f *file) []string {
	env := os.Environ()
	for _, placeholder := range variable.FindAllString(string(f.data), -1) {
		if name, _, _ := parse(placeholder); !everyday.MatchString(name) {
			env = without(env, name)
		}
	}
	return env
}

func without(env []string, name string) []string {
	return slices.DeleteFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") })
}
