package skills

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// openDisk returns the folder on disk that fsys stands for, or nil if there is none.
func openDisk(fsys fs.FS) *os.Root {
	top, err := fsys.Open(".")
	if err != nil {
		return nil
	}
	defer top.Close()
	dir, ok := top.(*os.File)
	if !ok {
		return nil
	}
	disk, err := os.OpenRoot(dir.Name())
	if err != nil {
		return nil
	}
	want, _ := dir.Stat()
	if got, _ := disk.Stat("."); !os.SameFile(got, want) { // The FS of an os.Root outlasts its folder's name.
		disk.Close()
		return nil
	}
	return disk
}

// openWithin opens a file of fsys without leaving disk, which may be nil. The walk has
// checked the links, but whoever can write to the folder may have added one since, and
// os.DirFS follows it anywhere. fsys still chooses the file, since it may be a filter.
func openWithin(disk *os.Root, fsys fs.FS, name string) (fs.File, error) {
	f, err := fsys.Open(name)
	onDisk, ok := f.(*os.File)
	if err != nil || !ok || disk == nil {
		return f, err
	}
	within, err := filepath.Rel(disk.Name(), onDisk.Name())
	if err != nil || !filepath.IsLocal(within) { // fsys joins several folders.
		return f, nil
	}
	f.Close()
	return openUnlinked(disk, within)
}

// openUnlinked opens a file that has no link in its path. A link that stays on disk could
// still lead to a hidden file, or into a skill with other rules.
func openUnlinked(disk *os.Root, name string) (fs.File, error) {
	f, err := disk.Open(name)
	if err != nil {
		return nil, err
	}
	opened, _ := f.Stat()
	named, _ := disk.Lstat(name)
	same := os.SameFile(opened, named)
	for dir := filepath.Dir(name); same && dir != "."; dir = filepath.Dir(dir) {
		info, err := disk.Lstat(dir)
		same = err == nil && info.IsDir()
	}
	if !same {
		f.Close()
		return nil, fmt.Errorf("%s was replaced while the skills were read", filepath.ToSlash(name))
	}
	return f, nil
}
