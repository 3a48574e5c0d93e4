package files

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// maxLinks ends a loop of symbolic links.
const maxLinks = 40

// Resolve returns the real path of a regular file, with no symbolic link in it. It
// follows a link only if that is relative, stays in the tree, and leads to nothing
// hidden. Opening any other kind of file, such as a FIFO, could block.
func (t *Tree) Resolve(name string) (real string, ok bool) {
	if !t.Allows(name) {
		return "", false
	}
	real, kind, links := ".", fs.ModeDir, 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		next := path.Join(real, rest[0])
		rest = rest[1:]
		if !kind.IsDir() || next != "." && !t.Allows(next) {
			return "", false
		}
		nextKind, exists := t.kindOf(next)
		if !exists {
			return "", false
		}
		if nextKind != fs.ModeSymlink {
			real, kind = next, nextKind
			continue
		}
		target, err := fs.ReadLink(t.FS, next)
		if links++; err != nil || links > maxLinks || filepath.VolumeName(target) != "" || path.IsAbs(filepath.ToSlash(target)) {
			return "", false
		}
		rest = append(strings.Split(filepath.ToSlash(target), "/"), rest...)
	}
	return real, kind.IsRegular()
}

// mayBeAlias matches what Windows can take for another file's name: a short name such
// as ENV~1 for .env (a letter may follow the ~), a stream, a backslash, or a trailing dot
// or space. Other systems do the same on a Windows share or a FAT disk.
var mayBeAlias = regexp.MustCompile(`~\w|[:\\]|[. ]$`)

// kindOf returns the type bits of a path, without following a link at its end. A folder's
// listing has only real names, and shows links even if the file system has no Lstat.
func (t *Tree) kindOf(name string) (kind fs.FileMode, exists bool) {
	if name == "." {
		return fs.ModeDir, true
	}
	base := path.Base(name)
	if t.lstatShowsLinks() && !mayBeAlias.MatchString(base) {
		info, err := fs.Lstat(t.FS, name)
		if err != nil {
			return 0, false
		}
		return info.Mode().Type(), true
	}
	entries, _ := fs.ReadDir(t.FS, path.Dir(name))
	i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() == base })
	if i < 0 {
		return 0, false
	}
	return entries[i].Type(), true
}

// lstatShowsLinks is false where fs.Lstat would fall back to Stat, also behind a wrapper such
// as that of fs.Sub. fs.ReadLink then fails with fs.ErrInvalid, which no system call gives.
func (t *Tree) lstatShowsLinks() bool {
	t.probed.Do(func() {
		_, err := fs.ReadLink(t.FS, ".")
		t.hasLstat = !errors.Is(err, fs.ErrInvalid)
	})
	return t.hasLstat
}

// Open opens a path that Resolve has returned. In an os.DirFS it opens through an
// os.Root, so that a link which is made in between cannot lead outside either.
func (t *Tree) Open(real string) (fs.File, error) {
	if dir := reflect.ValueOf(t.FS); dir.Type() == reflect.TypeOf(os.DirFS("")) && dir.Kind() == reflect.String {
		return os.OpenInRoot(dir.String(), real)
	}
	return t.FS.Open(real)
}
