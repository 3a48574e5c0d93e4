package main

import (
	"context"
	"fmt"
	"io/fs"
	"path"
)

const maxEntries = 1000

type listIn struct {
	Path   string `json:"path" jsonschema:"the folder, relative to the served one" maxLength:"4096" default:"."`
	Offset int    `json:"offset,omitempty" jsonschema:"how many entries to skip" minimum:"0"`
}

func (f *folder) list(ctx context.Context, in listIn) (string, error) {
	name, info, err := f.find(in.Path)
	if err != nil {
		return "", err
	} else if !info.IsDir() {
		return "", fmt.Errorf("%q is not a folder; use read_file for a file", in.Path)
	}
	entries, err := fs.ReadDir(anyNames{f.root}, name)
	switch {
	case err != nil:
		return "", cannotRead(in.Path, err)
	case len(entries) == 0:
		return report(nil, "The folder is empty."), nil
	case in.Offset >= len(entries):
		return "", fmt.Errorf("%q has %d entries, so offset %d is past its end", in.Path, len(entries), in.Offset)
	}

	var text []byte
	end := min(len(entries), in.Offset+maxEntries)
	for _, entry := range entries[in.Offset:end] {
		if err := ctx.Err(); err != nil {
			return "", err
		}
		text = fmt.Appendln(text, f.describe(name, entry))
	}
	if end < len(entries) {
		return report(text, fmt.Sprintf("Entries %d to %d of %d. For the rest, call list_directory again with offset %d.", in.Offset+1, end, len(entries), end)), nil
	}
	return report(text), nil
}

// describe marks a symbolic link as what it leads to, if that is within reach.
func (f *folder) describe(dir string, entry fs.DirEntry) string {
	name, kind := showName(entry.Name()), entry.Type()
	if kind&fs.ModeSymlink != 0 {
		target, err := f.root.Stat(path.Join(dir, entry.Name()))
		if err != nil {
			return "[LINK] " + name + " (cannot be followed)"
		}
		kind = target.Mode()
	}
	switch {
	case kind.IsDir():
		return "[DIR] " + name
	case kind.IsRegular():
		return "[FILE] " + name
	}
	return "[OTHER] " + name + " (cannot be read)"
}
