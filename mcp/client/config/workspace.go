package config

import "path/filepath"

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
	doc     *document // The file, which defines the inputs.
	at      location
	project string                      // The folder that ${workspaceFolder} stands for.
	dir     string                      // Where commands run. Empty is the working directory.
	ask     func(Input) (string, error) // May be nil.
	answers map[string]string           // By the input's id.
	named   map[string]bool             // The variables that commands do not inherit, by envKey.
}

func newWorkspace(doc *document, ask func(Input) (string, error)) (*workspace, error) {
	at, err := locate(doc.path)
	return &workspace{doc: doc, at: at, project: at.project(), dir: at.commandDir(), ask: ask, answers: map[string]string{}}, err
}

func (w *workspace) inProject(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(w.project, path)
}

// runIn returns the folder of a command whose entry has this cwd, which may be empty.
func (w *workspace) runIn(cwd string) string {
	if w.dir == "" || filepath.IsAbs(cwd) {
		return cwd
	}
	return filepath.Join(w.dir, cwd)
}
