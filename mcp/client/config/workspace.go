package config

import (
	"path/filepath"
	"slices"
)

// An Input is a value that a file wants from its user, as VS Code's "inputs" define it.
type Input struct {
	ID, Description, Default string
	// Options are the values to choose from, if there is a choice.
	Options []string
	// Password says that the value must not be shown.
	Password bool
	// Variable is the environment variable that would have given the value.
	Variable string
}

// A workspace is what the placeholders of one file draw on, besides the environment.
type workspace struct {
	doc     *document                   // The file, which defines the inputs.
	project string                      // The folder that ${workspaceFolder} stands for.
	ask     func(Input) (string, error) // May be nil.
	answers map[string]string           // By the input's id.
	named   map[string]bool             // The variables that commands do not inherit, by envKey.
}

// projectOf returns the file's folder, or the one above a client's own folder.
func projectOf(path string) (string, error) {
	dir, err := filepath.Abs(filepath.Dir(path))
	if slices.Contains([]string{".vscode", ".cursor", ".gemini", ".zed", ".claude", ".roo", ".kiro"}, filepath.Base(dir)) {
		dir = filepath.Dir(dir)
	}
	return dir, err
}

func (w *workspace) inProject(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.project, path)
}
