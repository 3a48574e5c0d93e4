package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A location is where a file lies. It tells whose the file is, and which project it is for.
// Links are not followed, since a project may link to a file that it shares with others.
type location struct{ dir, name string }

func locate(path string) (location, error) {
	if path = filepath.Clean(path); strings.HasPrefix(path, "..") {
		// The system takes ".." from the real folder, and Abs from $PWD, which may be a link.
		dir, err := os.Getwd()
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if err != nil {
			return location{}, err
		}
		path = filepath.Join(dir, path)
	}
	path, err := filepath.Abs(path)
	return location{filepath.Dir(path), filepath.Base(path)}, err
}

func (l location) path() string { return filepath.Join(l.dir, l.name) }

func (l location) isIn(folders ...string) bool { return slices.Contains(folders, filepath.Base(l.dir)) }

var (
	clientFolders = []string{".vscode", ".cursor", ".gemini", ".zed", ".claude", ".roo", ".kiro"}
	openCodeNames = []string{"opencode.json", "opencode.jsonc"}
)

func (l location) isGemini() bool {
	return l.isIn(".gemini", "gemini-cli", "GeminiCli") || l.name == "gemini-extension.json"
}

func (l location) isOpenCode() bool { return slices.Contains(openCodeNames, l.name) }

// project returns the file's folder, or the one above a client's own folder.
func (l location) project() string {
	if l.isIn(clientFolders...) {
		return filepath.Dir(l.dir)
	}
	return l.dir
}

// commandDir returns the folder in which the file's client runs its commands. It is empty for
// a file that serves whichever project is open, and for a file of no known client.
func (l location) commandDir() string {
	home, _ := os.UserHomeDir()
	switch parent := filepath.Dir(l.dir); {
	case l.isIn("User") && (l.name == "mcp.json" || l.name == "settings.json"): // VS Code's own, which has no project.
		return home
	case l.isIn(".vscode"):
		return parent
	case l.isIn(clientFolders...), l.isIn(".opencode"):
		if !sameFolder(parent, home) {
			return parent
		}
	case l.name == ".mcp.json", l.isOpenCode() && !sameFolder(l.dir, openCodeHome()):
		return l.dir
	}
	return ""
}

func sameFolder(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// geminiSwitches is the file in which "gemini mcp disable" turns a server off.
const geminiSwitches = "mcp-server-enablement.json"

// ruleFiles returns the other files whose rules a client applies to the servers of this
// one: those of the project, and those of the user. project is from projectSettings.
func (l location) ruleFiles(project Value) (paths []string) {
	home, _ := os.UserHomeDir()
	add := func(dir string, names ...string) {
		for _, name := range names {
			if path := filepath.Join(dir, name); dir != "" && path != l.path() && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	switch {
	case l.name == ".mcp.json" || l.name == ".claude.json":
		add(l.dir, ".claude/settings.json", ".claude/settings.local.json")
		if project.Exists() {
			add(project.key(), ".claude/settings.json", ".claude/settings.local.json")
		}
		add(home, ".claude/settings.json")
	case l.name == "mcp.json" && l.isIn(".cursor"):
		add(l.dir, "cli.json", "cli-config.json")
		add(home, ".cursor/cli-config.json")
	case l.name == "settings.json" && l.isIn(".gemini"):
		add(home, ".gemini/settings.json", ".gemini/"+geminiSwitches)
	}
	return paths
}

// openCodeHome returns the folder of the user's own OpenCode files, or "".
func openCodeHome() string {
	if dir := os.Getenv("XDG_CONFIG_HOME"); dir != "" {
		return filepath.Join(dir, "opencode")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".config", "opencode")
	}
	return ""
}

// openCodeFiles returns this file and those that OpenCode merges with it, in OpenCode's order:
// the user's, those in the project and above it, and then those in their .opencode folders.
func (l location) openCodeFiles() (paths []string) {
	if !l.isOpenCode() {
		return []string{l.path()}
	}
	var direct, nested []string
	if project := l.commandDir(); project != "" {
		for dir := project; !slices.Contains(direct, dir); dir = filepath.Dir(dir) {
			direct, nested = slices.Insert(direct, 0, dir), slices.Insert(nested, 0, filepath.Join(dir, ".opencode"))
		}
	}
	for _, dir := range slices.Concat([]string{cmp.Or(openCodeHome(), l.dir)}, direct, nested, []string{l.dir}) {
		for _, name := range openCodeNames {
			if path := filepath.Join(dir, name); !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}
