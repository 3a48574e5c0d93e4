// Package files finds, lists and types the files that mcp.NewFS serves.
package files

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
)

// A Tree is the regular files of a file system. It is safe for concurrent use.
type Tree struct {
	FS fs.FS
	// Hidden includes files and folders whose names start with a dot.
	Hidden bool

	recent   listings
	probed   sync.Once
	hasLstat bool
}

// Allows reports whether a path is valid and not hidden. It reads nothing.
func (t *Tree) Allows(name string) bool {
	return fs.ValidPath(name) && (t.Hidden || !strings.Contains("/"+name, "/."))
}

// Walk yields the paths of the files that come after a path, in the order of
// fs.WalkDir, until yield returns false. That path need not exist, and "" starts.
func (t *Tree) Walk(ctx context.Context, after string, yield func(name string) bool) error {
	_, err := t.walk(ctx, ".", after, yield)
	return err
}

// walk takes after relative to dir.
func (t *Tree) walk(ctx context.Context, dir, after string, yield func(string) bool) (more bool, _ error) {
	entries, err := t.list(dir, after != "")
	if err != nil && dir == "." { // Any other folder that cannot be read has nothing to list.
		return false, err
	}
	first, rest, _ := strings.Cut(after, "/")
	start, _ := slices.BinarySearchFunc(entries, first, func(e entry, name string) int { return strings.Compare(e.name, name) })
	for _, e := range entries[start:] {
		if err := ctx.Err(); err != nil {
			return false, err
		}
		if e.name != first {
			rest = ""
		}
		switch name := path.Join(dir, e.name); {
		case e.isDir:
			if more, err := t.walk(ctx, name, rest, yield); !more {
				return false, err
			}
		case e.name != first && !yield(name):
			return false, nil
		}
	}
	return true, nil
}
