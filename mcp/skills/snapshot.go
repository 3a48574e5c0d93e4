package skills

import (
	"context"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/tenon/tenon/mcp"
	"github.com/tenon/tenon/protocol"
)

// A snapshot is the skills as one scan found them. It never changes.
type snapshot struct {
	byPath map[string]*node
	// Both are sorted by path. A skill is its SKILL.md.
	files, skills []*node
	scoped        bool // Some node needs scopes.
	// hosts has the names of the top folders, by those names in lower case.
	hosts map[string][]string
}

// A node is a served file or folder. A file is an mcp.Resource.
type node struct {
	path string
	via  []string // As in a place.
	info mcp.ResourceInfo
	// guards must all be visible for this node to be: the SKILL.md of each skill that holds
	// it, the innermost first, and the same for whatever it links to.
	guards []*node
	// scoped says that this node, or one below it, needs scopes.
	scoped bool

	file     *file        // Nil for a folder.
	front    *frontmatter // Set for a valid SKILL.md.
	children []*node      // Of a folder, sorted by path.
}

type file struct {
	contents protocol.ResourceContents
	digest   string
	size     int64
	// warnShadowed logs that another resource serves the file's URI.
	warnShadowed sync.Once
}

// standIn returns a resource that cannot be read, to ask the server's rules about a URI.
func standIn(uri string) *node { return &node{info: mcp.ResourceInfo{URI: uri, Name: "file"}} }

func (n *node) paths() []string { return append([]string{n.path}, n.via...) }

func (n *node) Info() mcp.ResourceInfo { return n.info }

func (n *node) Read(context.Context, string, map[string]string) (*protocol.ReadResourceResult, error) {
	if n.file == nil {
		return nil, mcp.ErrNotFound
	}
	return &protocol.ReadResourceResult{Contents: []protocol.ResourceContents{n.file.contents}}, nil
}

func newSnapshot(nodes []*node, skipped map[string][]string, opts *Options) *snapshot {
	s := &snapshot{byPath: map[string]*node{}, hosts: map[string][]string{}}
	for _, n := range nodes {
		s.byPath[n.path] = n
	}
	nodes = slices.SortedFunc(maps.Values(s.byPath), func(a, b *node) int { return strings.Compare(a.path, b.path) })
	rules := newRulebook(s.byPath, skipped, opts)
	for _, n := range nodes {
		n.info = describe(n, opts.Cache)
		s.guard(n, rules)
		if parent := s.byPath[path.Dir(n.path)]; parent != nil {
			parent.children = append(parent.children, n)
		}
		if !strings.Contains(n.path, "/") {
			key := strings.ToLower(n.path)
			s.hosts[key] = append(s.hosts[key], n.path)
		}
		if n.file != nil {
			s.files = append(s.files, n)
		}
		if n.front != nil {
			s.skills = append(s.skills, n)
		}
	}
	return s
}

func describe(n *node, cache mcp.Cache) mcp.ResourceInfo {
	info := mcp.ResourceInfo{URI: uriOf(n.path), Name: path.Base(n.path), MIMEType: "inode/directory"}
	if n.file == nil {
		return info
	}
	info.MIMEType, info.Size, info.Cache = n.file.contents.MIMEType, &n.file.size, cache
	if n.front != nil {
		info.Name, info.Description = n.front.name, n.front.description
	}
	return info
}

// guard gives a node its scopes and its guards.
func (s *snapshot) guard(n *node, rules *rulebook) {
	scopes, names := rules.of(n)
	for _, name := range names {
		guard := s.byPath[name]
		if guard == nil {
			guard = standIn(uriOf(name))
		}
		n.guards = append(n.guards, guard)
	}
	if len(scopes) > 0 {
		n.info.Scopes, n.scoped, s.scoped = scopes, true, true
		for dir := range foldersAbove(n.path) {
			s.byPath[dir].scoped = true
		}
	}
}

// after returns the nodes of a sorted list whose paths come after name.
func after(nodes []*node, name string) []*node {
	i, found := slices.BinarySearchFunc(nodes, name, func(n *node, name string) int { return strings.Compare(n.path, name) })
	if found {
		i++
	}
	return nodes[i:]
}

// filesIn returns the files below a folder, at any depth.
func (s *snapshot) filesIn(dir string) []*node {
	files := after(s.files, dir+"/")
	return files[:sort.Search(len(files), func(i int) bool { return !strings.HasPrefix(files[i].path, dir+"/") })]
}
