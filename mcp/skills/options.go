package skills

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tenon/tenon/mcp"
)

// Options configure [Install]. The zero value is safe.
type Options struct {
	// Scopes are all needed to see or read any skill.
	Scopes []string
	// FolderScopes are also needed for all that is in a folder, even through a link from
	// another. A key is the folder's path in its URI, such as "billing" or
	// "billing/refunds". A key that names no served folder is an error.
	FolderScopes map[string][]string
	// Cache is the hint on the extension's results and on the files.
	Cache mcp.Cache
	// SkipInvalid logs each bad skill and serves the others. By default one bad skill,
	// or a folder with no skill, is an error.
	SkipInvalid bool
	// PageSize is the most entries in a page of skills or of a folder. The default is 100.
	// A page of skills also ends once it passes about 1 MiB.
	PageSize int
	// MaxBytes bounds the files of all skills together, which are held in memory. The
	// default is 256 MiB, and a negative value lifts the limit.
	MaxBytes int
}

func (o Options) withDefaults() Options {
	o.PageSize, o.MaxBytes = cmp.Or(o.PageSize, 100), cmp.Or(o.MaxBytes, 256<<20)
	o.Scopes, o.FolderScopes = slices.Clone(o.Scopes), maps.Clone(o.FolderScopes)
	for dir, scopes := range o.FolderScopes {
		o.FolderScopes[dir] = slices.Clone(scopes)
	}
	return o
}

func (o Options) check() error {
	if o.PageSize < 0 {
		return errors.New("Options.PageSize is negative")
	}
	for _, scope := range slices.Concat(append(slices.Collect(maps.Values(o.FolderScopes)), o.Scopes)...) {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }) {
			return fmt.Errorf("scope %q must be printable ASCII with no space, quote or backslash", scope)
		}
	}
	return nil
}
