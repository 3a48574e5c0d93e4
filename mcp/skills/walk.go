package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxEntries bounds a walk of the wrong folder, or of links that multiply.
	maxEntries = 100_000
	// maxVia ends a loop. It allows 40 links in one path, each with its start and its end.
	maxVia = 80
)

var errTooManyEntries = fmt.Errorf("the folder has more than %d files and folders", maxEntries)

// A place is a regular file or a folder.
type place struct {
	path string // As reached from the root, through any links.
	real string // With no link in it.
	// via has the other paths that its links pass through. If there are any, the last is real.
	via    []string
	isDir  bool
	parent *place
}

// A walker lists folders without hidden files, and follows only the links that stay
// in the file system.
type walker struct {
	fsys    fs.FS
	log     *slog.Logger
	entries int
	listed  map[string][]fs.DirEntry // By real path.
}

func (w *walker) list(dir string) (entries []fs.DirEntry, err error) {
	entries, ok := w.listed[dir]
	if !ok {
		if entries, err = fs.ReadDir(w.fsys, dir); err == nil {
			w.listed[dir] = entries
		}
	}
	return entries, err
}

// typeOf looks a name up in its folder's listing. A disk may also answer to another case
// or a short name, under which no access rule would know the file.
func (w *walker) typeOf(dir, name string) (fs.FileMode, error) {
	entries, err := w.list(dir)
	if err != nil {
		return 0, err
	}
	if name == "" || name == "." || name == ".." {
		return fs.ModeDir, nil
	}
	i, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
	if !found {
		return 0, fmt.Errorf("%s: %w", path.Join(dir, name), fs.ErrNotExist)
	}
	return entries[i].Type(), nil
}

func (w *walker) children(dir *place) ([]*place, error) {
	entries, err := w.list(dir.real)
	if err != nil {
		return nil, err
	}
	if w.entries += len(entries); w.entries > maxEntries {
		return nil, errTooManyEntries
	}
	var children []*place
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		child, err := w.child(dir, entry)
		if err != nil {
			w.log.Warn("skills: a file is not served", "path", path.Join(dir.path, entry.Name()), "cause", err)
			continue
		}
		children = append(children, child)
	}
	return children, nil
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") }

func (w *walker) child(dir *place, entry fs.DirEntry) (_ *place, err error) {
	if !utf8.ValidString(entry.Name()) {
		return nil, errors.New("its name is not UTF-8")
	}
	p := &place{path: path.Join(dir.path, entry.Name()), real: path.Join(dir.real, entry.Name()), parent: dir}
	for _, other := range dir.via {
		p.via = append(p.via, path.Join(other, entry.Name()))
	}
	mode := entry.Type()
	if mode&fs.ModeSymlink != 0 {
		if mode, err = w.resolve(p); err != nil {
			return nil, err
		}
	}
	if !mode.IsDir() && !mode.IsRegular() { // Opening a FIFO could block.
		return nil, errors.New("it is not a regular file")
	}
	for above := dir; above != nil; above = above.parent {
		if above.real == p.real {
			return nil, errors.New("it links to a folder that contains it")
		}
	}
	p.isDir = mode.IsDir()
	return p, nil
}

var errLinkOut = errors.New("it links to an absolute path, or out of the folder")

// resolve moves a place to where its link leads. It goes one segment at a time, since
// os.DirFS would follow the link anywhere.
func (w *walker) resolve(p *place) (mode fs.FileMode, err error) {
	target, pending := path.Dir(p.real), []string{path.Base(p.real)}
	for len(pending) > 0 {
		segment := pending[0]
		pending = pending[1:]
		switch {
		case segment == ".." && target == ".":
			return 0, errLinkOut
		case segment != "." && segment != ".." && isHidden(segment):
			return 0, errors.New("it links to a hidden file or folder")
		}
		if mode, err = w.typeOf(target, segment); err != nil {
			return 0, err
		}
		next := path.Join(target, segment)
		if mode&fs.ModeSymlink == 0 {
			target = next
			continue
		}
		if p.via = append(p.via, path.Join(next, path.Join(pending...))); len(p.via) > maxVia {
			return 0, errors.New("its links form a loop")
		}
		link, err := fs.ReadLink(w.fsys, next)
		if err != nil {
			return 0, err
		}
		if link = filepath.ToSlash(link); path.IsAbs(link) || filepath.VolumeName(link) != "" {
			return 0, errLinkOut
		}
		pending = slices.Concat(strings.Split(link, "/"), pending)
	}
	p.real, p.via = target, append(p.via, target)
	return mode, nil
}
