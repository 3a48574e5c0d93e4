package replicas

import (
	"bytes"
	"encoding/json"
	"os"
	"time"
)

// TokenPrefix and a name make the token of that caller of the program steps.
const TokenPrefix = "token-of-"

// Work is the argument of that program's tools. Steps count from 1.
type Work struct {
	Steps  int `json:"steps"`
	StepMs int `json:"stepMs"`
	// HoldAt is a step that does not end until the journal has a Released entry.
	HoldAt int `json:"holdAt"`
	// CrashAt is a step that kills its process.
	CrashAt int `json:"crashAt"`
}

// An Outcome is the result of those tools, as the last run saw it.
type Outcome struct {
	Task   string   `json:"task"`
	Origin string   `json:"origin"`
	Values []string `json:"values"`
}

// An Event is a kind of Entry.
type Event string

// The program writes these.
const (
	RunBegan     Event = "run"
	StepBegan    Event = "began"
	StepEnded    Event = "ended"
	OnceReturned Event = "returned"
)

// A test writes these.
const (
	Killed   Event = "kill"
	Paused   Event = "pause"
	Deployed Event = "deploy"
	Released Event = "release"
)

// An Entry is a line of a Journal.
type Entry struct {
	Event Event
	Time  time.Time
	PID   int
	Task  string `json:",omitzero"`
	Run   string `json:",omitzero"`
	Step  int    `json:",omitzero"`
	// Value is a run's origin (its caller, revision and capabilities), the idempotency key of a
	// step that began, and otherwise the step's result.
	Value string `json:",omitzero"`
}

// A Journal is the path of a file that several processes append to. Each entry is one write, so
// the file has them in the order in which they happened.
type Journal string

// Add appends e, with the present time.
func (j Journal) Add(e Entry) error {
	e.Time = time.Now()
	line, err := json.Marshal(e)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(string(j), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	// A kill can cut a write short, so the newline comes first.
	_, err = file.Write(append([]byte("\n"), line...))
	return err
}

// Read returns the entries that are whole.
func (j Journal) Read() (entries []Entry, err error) {
	data, err := os.ReadFile(string(j))
	for line := range bytes.Lines(data) {
		var e Entry
		if json.Unmarshal(line, &e) == nil {
			entries = append(entries, e)
		}
	}
	return entries, err
}
