package gateway

import (
	"maps"
	"time"

	"github.com/tenon/tenon/protocol"
)

const (
	// maxUnread bounds the tasks noted for one connection. The noted ones keep it open.
	maxUnread = 1024
	// maxTaskIDBytes and longestTask bound what an upstream says of a task.
	maxTaskIDBytes = 512
	longestTask    = 7 * 24 * time.Hour
)

// unreadTasks holds the tasks of interim results whose end no caller has read, with the time at
// which each expires.
type unreadTasks map[string]time.Time

func (u unreadTasks) add(key string, task *protocol.Task) {
	life := longestTask
	if task.TTLMs != nil {
		life = time.Duration(min(*task.TTLMs, longestTask.Milliseconds())) * time.Millisecond
	}
	if u.count() < maxUnread && len(task.TaskID) <= maxTaskIDBytes {
		u[key] = time.Now().Add(life)
	}
}

// count forgets the tasks that have expired, and counts the others.
func (u unreadTasks) count() int {
	now := time.Now()
	maps.DeleteFunc(u, func(_ string, expires time.Time) bool { return !now.Before(expires) })
	return len(u)
}
