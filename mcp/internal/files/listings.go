package files

import (
	"io/fs"
	"sync"
	"time"
)

const (
	// minKept is the fewest entries of a folder that is worth keeping.
	minKept = 128
	// maxKeptBytes bounds the kept listings. One that is larger is kept alone.
	maxKeptBytes = 32 << 20
	entryBytes   = 32 // Besides its name.
	keepFor      = time.Minute
)

// An entry is a regular file or a folder.
type entry struct {
	name  string
	isDir bool
}

// A listing is a folder's entries, sorted by name. It never changes.
type listing struct {
	entries  []entry
	modified time.Time // Zero if the file system does not say.
	bytes    int
}

// list returns the entries of a folder. An fs.FS cannot resume a folder at a name, so
// a walk that resumes takes a large one's listing from the walk before it. Otherwise
// each page would read and sort the whole folder.
func (t *Tree) list(dir string, resuming bool) ([]entry, error) {
	if resuming {
		if l, ok := t.recent.get(dir); ok && (l.modified.IsZero() || l.modified.Equal(t.modified(dir))) {
			return l.entries, nil
		}
	}
	var l listing
	if resuming { // Before the read, so that a change during it shows.
		l.modified = t.modified(dir)
	}
	all, err := fs.ReadDir(t.FS, dir)
	for _, e := range all {
		if (e.IsDir() || e.Type().IsRegular()) && t.Allows(e.Name()) {
			l.entries = append(l.entries, entry{e.Name(), e.IsDir()})
			l.bytes += len(e.Name()) + entryBytes
		}
	}
	if !resuming || err != nil || len(all) < minKept {
		t.recent.forget(dir) // A walk must not resume with a listing that is older than its start.
	} else {
		t.recent.put(dir, l)
	}
	return l.entries, err
}

func (t *Tree) modified(dir string) time.Time {
	info, err := fs.Stat(t.FS, dir)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// listings holds recent listings by folder. It is emptied when it is full, and
// keepFor after it was first filled.
type listings struct {
	mu    sync.Mutex
	byDir map[string]listing
	bytes int
}

func (c *listings) get(dir string) (listing, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, ok := c.byDir[dir]
	return l, ok
}

func (c *listings) forget(dir string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes -= c.byDir[dir].bytes
	delete(c.byDir, dir)
}

func (c *listings) put(dir string, l listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byDir == nil {
		c.byDir = map[string]listing{}
		time.AfterFunc(keepFor, c.expire)
	}
	c.bytes += l.bytes - c.byDir[dir].bytes
	if c.bytes > maxKeptBytes {
		clear(c.byDir)
		c.bytes = l.bytes
	}
	c.byDir[dir] = l
}

func (c *listings) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byDir, c.bytes = nil, 0
}
