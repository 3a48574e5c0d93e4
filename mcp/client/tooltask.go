package client

import (
	"slices"
	"strings"
	"sync"

	"github.com/tenon/tenon/mcp/internal/interim"
)

// A toolTask is a task that is reached through a server's wait tool and cancel tool, in place
// of the tasks extension.
type toolTask struct {
	ID string `json:"id"`
	// These are empty for a task that is known only by its id.
	Called string            `json:"called,omitzero"` // The tool that started it.
	Named  map[string]string `json:"named,omitzero"`  // By role, the tools that its notice named.
}

func noticedTask(called string, n *interim.Notice) toolTask {
	return toolTask{n.Task.TaskID, called, map[string]string{interim.WaitTool: n.WaitTool, interim.CancelTool: n.CancelTool}}
}

// choose returns those of the tools marked for a role that may take the task. taken says that
// the name in the notice is another tool's.
func (t toolTask) choose(role string, marked []string, taken bool) []string {
	named := t.Named[role]
	if named == "" { // A scoped gateway that has tasks of its own has two such tools.
		return slices.DeleteFunc(marked, func(tool string) bool { return interim.Prefix(tool) != interim.Prefix(t.ID) })
	}
	if slices.Contains(marked, named) {
		return []string{named}
	}
	// A proxy has put a prefix of its own before the tools' names, and has left the notice alone.
	for _, tool := range marked {
		if prefix, ok := strings.CutSuffix(tool, named); ok && strings.HasPrefix(t.Called, prefix) {
			return []string{tool}
		}
	}
	// Middleware may filter a list, and a gateway leaves out an upstream that is restarting.
	if _, usual := interim.Split(named, role); usual && !taken {
		return []string{named}
	}
	return nil
}

// followedTasks holds the tasks that calls in flight have become. Ending the session would
// leave them running.
type followedTasks struct {
	cancels sync.Map // Its keys are *func().
}

func (f *followedTasks) add(cancel *func()) { f.cancels.Store(cancel, nil) }

// remove reports false if cancelAll has taken the task.
func (f *followedTasks) remove(cancel *func()) bool {
	_, held := f.cancels.LoadAndDelete(cancel)
	return held
}

func (f *followedTasks) cancelAll() {
	var all sync.WaitGroup
	for key := range f.cancels.Range {
		if cancel := key.(*func()); f.remove(cancel) {
			all.Go(*cancel)
		}
	}
	all.Wait()
}
