package skills

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A Folder is the skills that a server serves. It is safe for concurrent use.
type Folder struct {
	srv  *mcp.Server
	fsys fs.FS
	opts Options

	reloading sync.Mutex
	current   atomic.Pointer[snapshot]
}

// Install reads the skills of fsys and serves them. Each folder with a SKILL.md is a
// skill, at any depth, and so is fsys itself if it has one. opts may be nil.
//
// Files outside a skill are not served, nor are files and folders whose names start
// with a dot. A symbolic link is followed only if it is relative, and leads to something
// in fsys that is not hidden.
//
// mcp.Options.Visible is asked about the URI of each file. Hiding a SKILL.md hides its
// whole folder, and hiding a file hides the links to it. A skill is left out, with a warning,
// while another resource or template of srv serves the URI of one of its files.
//
// Front matter that hosts load from disk but the extension forbids, such as an unquoted
// colon, is served in a valid form, with a warning. Warnings go to the server's log.
//
// The error names each bad skill's file and cause, and srv is then unchanged. A server
// has one folder of skills, so a second Install fails.
func Install(srv *mcp.Server, fsys fs.FS, opts *Options) (*Folder, error) {
	f := &Folder{srv: srv, fsys: fsys, opts: cmp.Or(opts, &Options{}).withDefaults()}
	if err := f.install(); err != nil {
		return nil, fmt.Errorf("skills: %w", err)
	}
	return f, nil
}

func (f *Folder) install() error {
	if f.fsys == nil {
		return errors.New("the file system is nil")
	}
	if err := f.opts.check(); err != nil {
		return err
	}
	first, err := f.read()
	if err != nil {
		return err
	}
	f.current.Store(first)
	if err := f.addMethods(); err != nil {
		return err
	}
	f.srv.AddResourceSource(source{f})
	f.srv.AddExtension(extension, protocol.Fields{"directoryRead": []byte("true")})
	return nil
}

func (f *Folder) read() (*snapshot, error) {
	s, err := scan(f.fsys, &f.opts, f.srv.Logger())
	if err != nil {
		return nil, err
	}
	// A misspelt key, or a folder that was renamed, would leave a skill open to all.
	for _, dir := range slices.Sorted(maps.Keys(f.opts.FolderScopes)) {
		if n := s.byPath[dir]; n == nil || n.file != nil {
			return nil, fmt.Errorf("Options.FolderScopes names %q, but no such folder is served", dir)
		}
	}
	return s, nil
}

func (f *Folder) addMethods() (err error) {
	defer func() {
		if taken := recover(); taken != nil { // The server has no other way to tell.
			err = fmt.Errorf("the server already serves skills: %v", taken)
		}
	}()
	f.srv.AddMethod(mcp.MethodInfo{Name: methodList}, f.list)
	f.srv.AddMethod(mcp.MethodInfo{Name: methodGet, Target: "uri"}, f.get)
	f.srv.AddMethod(mcp.MethodInfo{Name: methodDirectory, Target: "uri"}, f.readDirectory)
	return nil
}

// Reload reads the file system again, replaces all the skills at once, and tells clients
// what has changed. It fails as [Install] does, and the earlier skills then stay. It
// changes this replica only.
func (f *Folder) Reload() error {
	f.reloading.Lock()
	defer f.reloading.Unlock()
	next, err := f.read()
	if err != nil {
		return fmt.Errorf("skills: %w", err)
	}
	previous := f.current.Swap(next)
	changed := len(previous.files) != len(next.files)
	for _, was := range previous.files {
		if now := next.byPath[was.path]; now == nil || now.file == nil || now.file.digest != was.file.digest {
			changed = true
			f.srv.ResourceUpdated(was.info.URI)
		}
	}
	if changed {
		f.srv.ListChanged(mcp.KindResource)
	}
	return nil
}
