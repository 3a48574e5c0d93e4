package openapi

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// These bound what one document reads from its folder.
const (
	maxFiles     = 20_000
	maxFileBytes = 128 << 20 // Of all files together.
	maxLinks     = 40        // In the name of one file.
)

var errOutside = errors.New("it is outside the document's folder")

// A folder reads the files of a document that is split.
type folder struct {
	fsys         fs.FS
	files, bytes int // Read so far.
}

func (f *folder) read(name string) ([]byte, error) {
	name, err := f.followLinks(name)
	if err != nil {
		return nil, err
	}
	info, err := fs.Stat(f.fsys, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular(): // Opening a pipe would block.
		return nil, errors.New("it is not a regular file")
	case f.files == maxFiles:
		return nil, fmt.Errorf("the document has over %d files", maxFiles)
	case info.Size() > int64(maxFileBytes-f.bytes):
		return nil, fmt.Errorf("the document's files have over %d MiB", maxFileBytes>>20)
	}
	file, err := f.fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := io.ReadAll(io.LimitReader(file, info.Size()))
	f.files, f.bytes = f.files+1, f.bytes+len(source)
	return source, err
}

// followLinks returns the name that a file has without symbolic links, since os.DirFS
// would follow one out of the folder.
func (f *folder) followLinks(name string) (string, error) {
	done := "."
	for links := 0; name != ""; {
		var next string
		next, name, _ = strings.Cut(name, "/")
		if next = path.Join(done, next); !fs.ValidPath(next) || strings.Contains(next, `\`) {
			return "", errOutside
		}
		info, err := fs.Lstat(f.fsys, next)
		if errors.Is(err, fs.ErrNotExist) {
			return "", fs.ErrNotExist
		} else if err != nil {
			return "", err
		}
		if info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) == 0 { // A junction of Windows is irregular.
			done = next
			continue
		}
		target, err := fs.ReadLink(f.fsys, next)
		target = filepath.ToSlash(target)
		switch links++; {
		case err != nil:
			return "", err
		case links > maxLinks:
			return "", errors.New("it has too many symbolic links")
		case path.IsAbs(target) || filepath.VolumeName(target) != "":
			return "", errOutside
		}
		name = target + "/" + name
	}
	return done, nil
}
