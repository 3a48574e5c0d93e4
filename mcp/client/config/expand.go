package config

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// An expander is a reader that fills in placeholders.
type expander struct {
	*reader
	workspace *workspace
	// own holds the variables of the server that is being read, by envKey.
	own map[string]string
	// inWords fills in $NAME wherever it stands, as Gemini CLI does.
	inWords bool
}

func newExpander(w *workspace) *expander {
	return &expander{reader: new(reader), workspace: w, own: map[string]string{}, inWords: w.at.isGemini()}
}

// expand returns a string with its placeholders filled in.
func (r *expander) expand(v Value) string { return r.fill(v, r.text(v), true) }

// path is expand for a string that may start with "~".
func (r *expander) path(v Value) string { return r.fill(v, withHome(r.text(v)), true) }

// names returns a list of names. One string counts as names with commas between them.
func (r *expander) names(v Value) (names []string) {
	items := []Value{v}
	if v.kind() != '"' {
		items = r.list(v)
	}
	for _, item := range items {
		for name := range strings.SplitSeq(r.expand(item), ",") {
			names = append(names, strings.TrimSpace(name))
		}
	}
	return names
}

// maxValueBytes bounds a filled-in string, since variables can multiply each other.
const maxValueBytes = 1 << 20

// fill fills in the placeholders of text, which stands at v. What it fills in is not
// read again.
func (r *expander) fill(v Value, text string, bareWords bool) string {
	var out strings.Builder
	done := 0
	for _, p := range placeholders(text, r.inWords) {
		if p.bare && !bareWords {
			continue
		}
		value, known := r.lookUp(v, p)
		switch written := text[p.start:p.end]; {
		case known || p.optional:
		case p.bare:
			if p.name == strings.ToUpper(p.name) {
				r.warn(v, "a word here looks like a variable, but none of that name is set; it is used as it is written")
			}
			continue
		case p.source == "input":
			r.fail(v, "%s has no value; set the environment variable %s", written, inputVariable(p.name))
		default:
			r.fail(v, "%s has no value; set an environment variable, and name it as ${NAME}", written)
		}
		out.WriteString(text[done:p.start] + cmp.Or(value, p.fallback))
		done = p.end
		if out.Len() > maxValueBytes {
			r.fail(v, "the value is longer than 1 MiB once it is filled in")
			return ""
		}
	}
	return out.String() + text[done:]
}

func (r *expander) lookUp(v Value, p placeholder) (string, bool) {
	switch p.source {
	case "env":
		return r.lookUpVariable(p.name)
	case "input":
		return r.input(v, p.name)
	case "file":
		data, err := readText(r.workspace.inProject(r.fill(v, withHome(p.name), false)))
		if err != nil && !p.optional {
			r.fail(v, "%v", err)
		}
		return strings.TrimSpace(string(data)), true
	case "":
	default:
		return "", false
	}
	switch p.name {
	case "userHome":
		home, err := os.UserHomeDir()
		return home, err == nil
	case "workspaceFolder", "workspaceRoot":
		return r.workspace.project, true
	case "workspaceFolderBasename":
		return filepath.Base(r.workspace.project), true
	case "pathSeparator", "/":
		return string(filepath.Separator), true
	}
	return r.lookUpVariable(p.name)
}

func (r *expander) lookUpVariable(name string) (string, bool) {
	if value, ok := r.own[envKey(name)]; ok {
		return value, true
	}
	return os.LookupEnv(name)
}

func (r *expander) input(at Value, id string) (string, bool) {
	w, in := r.workspace, Input{ID: id, Variable: inputVariable(id)}
	if value, ok := r.lookUpVariable(in.Variable); ok {
		return value, true
	}
	if value, ok := w.answers[id]; ok {
		return value, true
	}
	root, hasDefault := rootOf(w.doc, w), false
	for _, v := range append(r.list(root.Get("inputs")), r.list(root.Get("mcp", "inputs"))...) {
		if r.text(v.Get("id")) != id {
			continue
		}
		in.Description, in.Password = r.text(v.Get("description")), read[bool](r.reader, v.Get("password"))
		in.Default, hasDefault = r.text(v.Get("default")), v.Get("default").isSet()
		if strings.Contains(in.Default, "${input:") {
			r.fail(v.Get("default"), "a default cannot use an input")
			return "", true
		}
		in.Default = r.fill(v.Get("default"), in.Default, false)
		for _, option := range r.list(v.Get("options")) {
			if option.kind() == '{' {
				option = option.Get("value")
			}
			in.Options = append(in.Options, r.text(option))
		}
	}
	if w.ask == nil {
		return in.Default, hasDefault
	}
	value, err := w.ask(in)
	if err != nil {
		r.fail(at, "${input:%s}: %v", id, err)
	} else {
		w.answers[id] = value
	}
	return value, true
}
