package skills

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"reflect"
	"slices"

	"github.com/tenon/tenon/mcp/client"
	"github.com/tenon/tenon/protocol"
)

var (
	// ErrNotSupported means that the server does not declare the extension.
	ErrNotSupported = errors.New("the server does not serve skills")
	// ErrMismatch means that a file is not what its Skill describes, or is not among its
	// files. The skill may have changed: [Get] it again, and have it approved again.
	ErrMismatch = errors.New("the file does not match the skill's entry")
)

// List lists a server's skills, asking for each page when it is reached. It fetches no
// file. An error is the last thing yielded. An invalid entry is left out, with a
// warning in the client's log. A server may have skills that it does not list.
func List(ctx context.Context, c *client.Client) iter.Seq2[*Skill, error] {
	return func(yield func(*Skill, error) bool) {
		if err := checkSupport(c); err != nil {
			yield(nil, err)
			return
		}
		for entry, err := range client.List[received](ctx, c, methodList, "skills", nil) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yield(entry.from(c), nil) {
				return
			}
		}
	}
}

// Get returns the skill whose SKILL.md is at a URI. It fetches no file.
func Get(ctx context.Context, c *client.Client, uri string) (*Skill, error) {
	if err := checkSupport(c); err != nil {
		return nil, err
	}
	var result protocol.Fields
	if err := c.Call(ctx, methodGet, map[string]string{"uri": uri}, &result, nil); err != nil {
		return nil, err
	}
	var entry received
	if err := entry.UnmarshalJSON(result["skill"]); err != nil {
		return nil, fmt.Errorf("malformed result of %s: %w", methodGet, err)
	}
	if unescape(entry.URI) != unescape(uri) {
		return nil, fmt.Errorf("asked for the skill %q, and got %.200q", uri, entry.URI)
	}
	return entry.from(c), nil
}

func checkSupport(c *client.Client) error {
	if _, ok := c.Server().Capabilities.Extensions[extension]; !ok {
		return ErrNotSupported
	}
	return nil
}

// Load fetches the skill's SKILL.md and returns its text, front matter included. The error is
// [ErrMismatch] unless its size, digest and front matter are the Skill's. Load refuses a
// Dynamic skill, and one past the extension's limits of 512 files and 16 MiB.
//
// A match shows only that the server is consistent. The text is as untrusted as the server.
func (s *Skill) Load(ctx context.Context) (string, error) {
	data, err := s.ReadFile(ctx, instructions)
	if err != nil {
		return "", err
	}
	text, err := decodeText(data)
	if err == nil {
		err = s.compareFrontmatter(text)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w: %w", s.URI, ErrMismatch, err)
	}
	return string(text), nil
}

func (s *Skill) compareFrontmatter(text []byte) error {
	source, err := cutFrontmatter(text)
	if err != nil {
		return err
	}
	err = compareFields(source, s.Frontmatter)
	// Many servers cut off the last line break before they parse. Their parser may then
	// leave it out of a final block of text.
	if err != nil && compareFields(bytes.TrimRight(source, "\r\n"), s.Frontmatter) == nil {
		return nil
	}
	return err
}

// compareFields compares numbers as float64, which is all that many servers keep.
func compareFields(source []byte, listed protocol.Fields) error {
	d, err := parseLeniently(string(source)) // Another server may serve it unmended.
	if err != nil {
		return err
	}
	var fields map[string]any
	if err := json.Unmarshal(d.json, &fields); err != nil {
		return err
	}
	for _, key := range slices.Concat(slices.Sorted(maps.Keys(fields)), slices.Sorted(maps.Keys(listed))) {
		var want any
		got, present := fields[key]
		if !present || json.Unmarshal(listed[key], &want) != nil || !reflect.DeepEqual(got, want) {
			return fmt.Errorf("the field %.60q of its front matter differs", key)
		}
	}
	return nil
}

// ReadFile fetches one of the skill's files, by a path such as "references/forms.md" or
// "./references/forms.md". The error is [ErrMismatch] if its size or digest is not the
// File's, or if it is not among Files, in which case nothing is fetched. It refuses the
// skills that [Skill.Load] does.
func (s *Skill) ReadFile(ctx context.Context, name string) ([]byte, error) {
	if err := s.checkLoadable(); err != nil {
		return nil, fmt.Errorf("%s: %w", s.URI, err)
	}
	name = path.Clean(name)
	i := slices.IndexFunc(s.Files, func(f File) bool { return f.Path == name })
	if i < 0 {
		return nil, fmt.Errorf("%s: %w: it lists no %.200q", s.URI, ErrMismatch, name)
	}
	read, err := s.origin.ReadResource(ctx, s.Files[i].URI, nil)
	if err != nil {
		return nil, err
	}
	data, err := s.Files[i].verify(read.Contents)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %w", s.Files[i].URI, ErrMismatch, err)
	}
	return data, nil
}

func (s *Skill) checkLoadable() error {
	switch {
	case s.origin == nil:
		return errors.New("the Skill did not come from List or Get")
	case s.Dynamic:
		return errors.New("the skill is dynamic, so it has no digests to verify")
	case len(s.Files) > maxSkillFiles:
		return errTooManyFiles
	}
	room := int64(maxSkillBytes)
	for _, f := range s.Files {
		if room -= f.Size; room < 0 {
			return errTooManyBytes
		}
	}
	return nil
}

func (f File) verify(contents []protocol.ResourceContents) ([]byte, error) {
	if len(contents) == 0 {
		return nil, errors.New("the server sent no contents")
	}
	// The digest decides, so a server may spell the URI in its own way.
	own := contents[max(0, slices.IndexFunc(contents, func(c protocol.ResourceContents) bool { return c.URI == f.URI }))]
	data := own.Blob
	if data == nil {
		data = []byte(own.Text)
	}
	if int64(len(data)) != f.Size {
		return nil, fmt.Errorf("its size is %d bytes, not %d", len(data), f.Size)
	}
	if digest := digestOf(data); digest != f.Digest {
		return nil, fmt.Errorf("its digest is %s, not %s", digest, f.Digest)
	}
	return data, nil
}
