package config

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// A variable is one that an entry sets or unsets.
type variable struct {
	name, value string
	unset       bool
}

// envKey gives the names of one variable the same form.
func envKey(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

// everyday matches the variables that programs need and that hold no secret.
var everyday = regexp.MustCompile(`^(?i:PATH|PATHEXT|HOME|HOMEDRIVE|HOMEPATH|USER|USERNAME|LOGNAME|USERPROFILE|(LOCAL)?APPDATA|PWD|SHELL|LANG|TMPDIR|TEMP|TMP|` +
	`SYSTEMROOT|SYSTEMDRIVE|WINDIR|COMSPEC|PROGRAMFILES|PROGRAMDATA|XDG_\w+)$`)

// inherited returns the environment without the variables that the file names. They
// hold keys and tokens, which no server but the one they are given to should see.
func (w *workspace) inherited() []string {
	if w.named == nil {
		w.named = map[string]bool{}
		text := string(w.doc.data)
		names := namesIn(text, false)
		for _, match := range shellWord.FindAllStringSubmatch(text, -1) { // A script need not set a name apart.
			names = append(names, match[1])
		}
		for _, name := range names {
			w.named[envKey(name)] = !everyday.MatchString(name)
		}
	}
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return w.named[envKey(name)]
	})
}

var shellWord = regexp.MustCompile(`\$(?:env:)?([A-Za-z_]\w*)`)

// variablesOf returns the variables of this process that a shell script names.
func variablesOf(script string) (env []string) {
	for _, match := range shellWord.FindAllStringSubmatch(script, -1) {
		if value, ok := os.LookupEnv(match[1]); ok {
			env = append(env, match[1]+"="+value)
		}
	}
	return env
}

func without(env []string, name string) []string {
	return slices.DeleteFunc(env, func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return envKey(key) == envKey(name)
	})
}
