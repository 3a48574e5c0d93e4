package taskstore

import (
	"maps"
	"slices"
	"time"
)

// Work is what a task has handed to an outside system.
type Work struct {
	Tool  string    `json:"tool"` // The one that can check it.
	Ref   string    `json:"ref"`
	Since time.Time `json:"since"`
	Until time.Time `json:"until"` // The task fails if the work is not done by then.
	Done  bool      `json:"done,omitzero"`
}

// Outside is all of a task's Work, by the handler's keys.
type Outside map[string]Work

// Pending returns the keys of the work that is not done, in order.
func (o Outside) Pending() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o)), func(key string) bool { return o[key].Done })
}

// With returns a copy that has work under the key.
func (o Outside) With(key string, work Work) Outside {
	with := Outside{}
	maps.Copy(with, o)
	with[key] = work
	return with
}
