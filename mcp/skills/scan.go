package skills

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A scanner reads the skills of a file system.
type scanner struct {
	walker
	opts *Options
	disk *os.Root // Nil unless fsys is a folder on disk.

	nodes   []*node
	bytes   int64
	invalid []error
	skipped map[string][]string // As in a rulebook.
	renames renames
	types   map[string]string // Media types, by extension or else by name.
}

var errFolderTooLarge = errors.New("the skills have more bytes than Options.MaxBytes")

func scan(fsys fs.FS, opts *Options, log *slog.Logger) (*snapshot, error) {
	s := &scanner{
		walker: walker{fsys: fsys, log: log, listed: map[string][]fs.DirEntry{}},
		opts:   opts, disk: openDisk(fsys), skipped: map[string][]string{}, types: map[string]string{},
		renames: renames{to: map[string]string{}, taken: map[string]bool{}},
	}
	if s.disk != nil {
		defer s.disk.Close()
	}
	root := &place{path: ".", real: ".", isDir: true}
	children, err := s.children(root)
	if errors.Is(err, fs.ErrNotExist) { // The error of an fs.FS names only ".".
		return nil, fmt.Errorf("reading the folder of skills: it does not exist (a relative path starts at the working directory, "+
			"which a desktop client chooses): %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the folder of skills: %w", err)
	}
	if err := s.search(root, children); err != nil {
		return nil, err
	}
	if len(s.nodes) == 0 && len(s.invalid) == 0 {
		s.invalid = append(s.invalid, errors.New("no folder has a SKILL.md; those whose names start with a dot are not searched"))
	}
	if !opts.SkipInvalid && len(s.invalid) > 0 {
		if len(s.nodes) > 0 {
			s.invalid = append(s.invalid, errors.New("to serve the other skills, set Options.SkipInvalid"))
		}
		return nil, errors.Join(s.invalid...)
	}
	for _, err := range s.invalid {
		s.log.Warn("skills: left out", "cause", err)
	}
	s.addUnread()
	skipped := s.renames.applyAll(s.nodes, s.skipped)
	return newSnapshot(s.nodes, skipped, opts), nil
}

// search looks for skills in a folder that is within none. It returns only the errors
// that end the scan.
func (s *scanner) search(dir *place, children []*place) error {
	if i := slices.IndexFunc(children, isInstructions); i >= 0 {
		err := s.addSkill(dir, children[i], children)
		if err != nil {
			s.skipped[children[i].path] = append([]string{children[i].path}, children[i].via...)
		}
		return s.note(err)
	}
	for _, child := range children {
		if !child.isDir {
			if strings.EqualFold(path.Base(child.path), instructions) {
				s.invalid = append(s.invalid, fmt.Errorf("%s: the file must be named SKILL.md, in that case", child.path))
			}
			continue
		}
		below, err := s.children(child)
		if err == nil {
			err = s.search(child, below)
		}
		if err := s.note(err); err != nil {
			return err
		}
	}
	return nil
}

// addUnread adds each other SKILL.md that was seen to the skipped ones: links may lead into a
// folder whose file has the wrong case, or that lies in a skipped skill.
func (s *scanner) addUnread() {
	for dir, entries := range s.listed {
		name := path.Join(dir, instructions)
		if s.skipped[name] == nil && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() && strings.EqualFold(e.Name(), instructions) }) {
			s.skipped[name] = []string{name}
		}
	}
}

// note records the fault of one skill, and returns a fault of the whole folder.
func (s *scanner) note(err error) error {
	if err == nil || errors.Is(err, errTooManyEntries) || errors.Is(err, errFolderTooLarge) {
		return err
	}
	s.invalid = append(s.invalid, err)
	return nil
}

func isInstructions(p *place) bool { return !p.isDir && path.Base(p.path) == instructions }

// addSkill adds an outermost skill with all that is in it, or nothing.
func (s *scanner) addSkill(dir, main *place, children []*place) error {
	var found contents
	if err := s.collect(&found, children); err != nil {
		return fmt.Errorf("%s: %w", main.path, err)
	}
	nodes, room, name := []*node{newNode(dir)}, int64(maxSkillBytes), ""
	for _, p := range found.places {
		n := newNode(p)
		nodes = append(nodes, n)
		if p.isDir {
			continue
		}
		data, err := s.read(p, room)
		if err != nil {
			return fmt.Errorf("%s: %w", main.path, err)
		}
		if isInstructions(p) {
			served, front, err := s.readInstructions(p, data, p == main)
			switch {
			case err == nil:
				data, n.front = served, &front
			case p == main:
				return fmt.Errorf("%s: %w", p.path, err)
			default:
				s.log.Warn("skills: a nested SKILL.md is served only as a file", "path", p.path, "cause", err)
			}
			if p == main {
				name = front.name
			}
		}
		if room -= int64(len(data)); room < 0 {
			return fmt.Errorf("%s: %w", main.path, errTooManyBytes)
		}
		n.file = s.newFile(p, data)
	}
	prefix := ""
	if dir.parent == nil { // The file system is one skill, whose folder has no name.
		prefix = name
	} else if name != path.Base(dir.path) {
		if err := s.renames.add(&s.walker, dir, name); err != nil {
			return fmt.Errorf("%s: %w", main.path, err)
		}
	}
	if s.bytes += maxSkillBytes - room; s.opts.MaxBytes >= 0 && s.bytes > int64(s.opts.MaxBytes) {
		return fmt.Errorf("%w, which is %d", errFolderTooLarge, s.opts.MaxBytes)
	}
	for _, n := range nodes {
		n.path = path.Join(prefix, n.path)
		for i, other := range n.via {
			n.via[i] = path.Join(prefix, other)
		}
	}
	for above := dir.parent; above != nil && above.parent != nil; above = above.parent {
		nodes = append(nodes, newNode(above)) // Another skill may add it too.
	}
	s.nodes = append(s.nodes, nodes...)
	return nil
}

func newNode(p *place) *node { return &node{path: p.path, via: p.via} }

// contents is what a skill's folder holds, at any depth.
type contents struct {
	places []*place
	files  int
}

func (s *scanner) collect(into *contents, children []*place) error {
	for _, child := range children {
		into.places = append(into.places, child)
		if !child.isDir {
			if into.files++; into.files > maxSkillFiles {
				return errTooManyFiles
			}
			continue
		}
		below, err := s.children(child)
		if err == nil {
			err = s.collect(into, below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read stops one byte past room, which is enough to show that the file does not fit.
func (s *scanner) read(p *place, room int64) ([]byte, error) {
	f, err := openWithin(s.disk, s.fsys, p.real)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, room+1))
	if err == nil && int64(len(data)) > room {
		return nil, fmt.Errorf("with %s, %w", p.path, errTooManyBytes)
	}
	return data, err
}

// readInstructions returns a SKILL.md as it is served. That is byte for byte, unless the
// file is UTF-16 or its front matter needs mending.
func (s *scanner) readInstructions(p *place, data []byte, outermost bool) ([]byte, frontmatter, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, frontmatter{}, err
	}
	folder, forcedName := path.Base(path.Dir(p.path)), ""
	if outermost { // A nested file with another name may be a template.
		forcedName = nameFor(folder)
	}
	mended, notes, err := mend(text, forcedName)
	if err != nil {
		return nil, frontmatter{}, err
	}
	front, err := readFrontmatter(mended)
	switch {
	case err != nil:
		return nil, front, err
	case !outermost && folder != front.name:
		return nil, front, fmt.Errorf("the name is %q but the folder is %q; they must be the same", front.name, folder)
	case len(notes) > 0:
		s.log.Warn("skills: a skill is served despite a fault", "path", p.path, "cause", strings.Join(notes, "; "))
	}
	if !isText(data) || !bytes.Equal(mended, text) {
		data = mended
	}
	return data, front, nil
}

func (s *scanner) newFile(p *place, data []byte) *file {
	f := &file{digest: digestOf(data), size: int64(len(data))}
	mediaType := s.typeByName(p)
	if !isText(data) {
		f.contents = protocol.ResourceContents{Blob: data, MIMEType: cmp.Or(mediaType, "application/octet-stream")}
		return f
	}
	if kind, _, _ := strings.Cut(mediaType, "/"); kind == "" || kind == "audio" || kind == "video" {
		mediaType = "text/plain"
	}
	f.contents = protocol.ResourceContents{Text: string(data), MIMEType: mediaType}
	return f
}

// typeByName returns the media type that mcp.NewFS gives a file, or "". Unlike package
// mime, it types source files the same on every host. One look-up may list whole folders,
// so each type is looked up once.
func (s *scanner) typeByName(p *place) string {
	key := cmp.Or(path.Ext(p.real), path.Base(p.real))
	if _, known := s.types[key]; !known {
		r, err := mcp.NewFS(s.fsys, nil).Find(context.Background(), "file:///"+escapePath(p.real))
		if err != nil {
			return ""
		}
		s.types[key] = r.Info().MIMEType
	}
	return s.types[key]
}
