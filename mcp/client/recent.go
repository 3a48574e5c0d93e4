package client

import (
	"slices"
	"sync"
)

// maxRecentTasks bounds the tasks that are remembered. Any other is known only by its id.
const maxRecentTasks = 1024

// recentTasks holds something of each of the latest tasks, by their ids.
type recentTasks[T any] struct {
	mu   sync.Mutex
	list []recentTask[T] // Oldest first.
}

type recentTask[T any] struct {
	id    string
	value T
}

func (r *recentTasks[T]) add(id string, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.list = append(r.list[max(0, len(r.list)+1-maxRecentTasks):], recentTask[T]{id, value})
}

func (r *recentTasks[T]) get(id string) (value T, known bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.list, func(t recentTask[T]) bool { return t.id == id }); i >= 0 {
		return r.list[i].value, true
	}
	return value, false
}
