package skills

import (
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
}

var errFolderTooLarge = errors.New("the skills have more bytes than Options.MaxBytes")

func scan(fsys fs.FS, opts *Options, log *slog.Logger) (*snapshot, error) {
	s := &scanner{walker: walker{fsys: fsys, log: log}, opts: opts, disk: openDisk(fsys)}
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
	return newSnapshot(s.nodes, opts), nil
}

// search looks for skills in a folder that is within none. It returns only the errors
// that end the scan.
func (s *scanner) search(dir *place, children []*place) error {
	if i := slices.IndexFunc(children, isInstructions); i >= 0 {
		return s.note(s.addSkill(dir, children[i], children))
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
	nodes, room, prefix := []*node{{path: dir.path, real: dir.real}}, int64(maxSkillBytes), ""
	var nestedFaults []error
	for _, p := range found.places {
		n := &node{path: p.path, real: p.real}
		nodes = append(nodes, n)
		if p.isDir {
			continue
		}
		data, err := s.read(p, room)
		if err != nil {
			return fmt.Errorf("%s: %w", main.path, err)
		}
		if isInstructions(p) {
			text, front, err := readInstructions(p.path, data)
			switch {
			case err == nil:
				data, n.front = text, &front
			case p == main:
				return fmt.Errorf("%s: %w", p.path, err)
			default: // It is still a file of the enclosing skill.
				nestedFaults = append(nestedFaults, fmt.Errorf("%s: %w", p.path, err))
			}
			if p.path == instructions { // The file system is one skill, whose folder has no name.
				prefix = front.name
			}
		}
		if room -= int64(len(data)); room < 0 {
			return fmt.Errorf("%s: %w", main.path, errTooManyBytes)
		}
		n.file = s.newFile(p, data)
	}
	if s.bytes += maxSkillBytes - room; s.opts.MaxBytes >= 0 && s.bytes > int64(s.opts.MaxBytes) {
		return fmt.Errorf("%w, which is %d", errFolderTooLarge, s.opts.MaxBytes)
	}
	for _, n := range nodes {
		n.path = path.Join(prefix, n.path)
	}
	for above := dir.parent; above != nil && above.parent != nil; above = above.parent {
		nodes = append(nodes, &node{path: above.path, real: above.real}) // Another skill may add it too.
	}
	s.nodes, s.invalid = append(s.nodes, nodes...), append(s.invalid, nestedFaults...)
	return nil
}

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

// readInstructions returns a SKILL.md as it is served. That is byte for byte, unless
// the file is UTF-16, which hosts do not read.
func readInstructions(name string, data []byte) ([]byte, frontmatter, error) {
	text, err := decodeText(data)
	if err != nil {
		return nil, frontmatter{}, err
	}
	front, err := readFrontmatter(text)
	if folder := path.Base(path.Dir(name)); err == nil && folder != "." && folder != front.name {
		err = fmt.Errorf("the name is %q but the folder is %q; they must be the same", front.name, folder)
	}
	if !isText(data) {
		data = text
	}
	return data, front, err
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
// mime, it types source files the same on every host.
func (s *scanner) typeByName(p *place) string {
	r, err := mcp.NewFS(s.fsys, nil).Find(context.Background(), "file:///"+escapePath(p.path))
	if err != nil {
		return ""
	}
	return r.Info().MIMEType
}
