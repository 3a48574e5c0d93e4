// Package shape fits results and questions to a revision, and checks answers.
package shape

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// A Shaper encodes a server's results for a revision. Modern results get their
// resultType, the server's name and cache hints. Legacy results get none of
// those, and what their revision cannot express is replaced by something that it
// can. A Shaper never changes a result, and is safe for concurrent use.
type Shaper struct {
	serverInfo []byte
	versions   []protocol.Version

	mu       sync.RWMutex
	prepared map[Entry]encodings
}

// An Entry is a pointer to a tool, a resource, a template or a prompt of package protocol.
type Entry interface{ json.Marshaler }

// encodings holds an entry's JSON for each revision, in the order of protocol.Versions.
type encodings [][]byte

func encodeEntry(e Entry, v protocol.Version) ([]byte, error) {
	if tool, ok := e.(*protocol.Tool); ok {
		return encodeTool(tool, v)
	}
	return jsonx.Marshal(e)
}

// NewShaper returns a Shaper for the named server.
func NewShaper(server protocol.Implementation) *Shaper {
	info, _ := jsonx.Marshal(server) // Strings always encode.
	return &Shaper{serverInfo: info, versions: protocol.Versions(), prepared: map[Entry]encodings{}}
}

// Prepare encodes an entry ahead, so that lists that hold this very pointer only
// copy bytes. The entry must not change until it is forgotten.
func (s *Shaper) Prepare(e Entry) error {
	all := make(encodings, len(s.versions))
	for i, v := range s.versions {
		encoded, err := encodeEntry(e, v)
		if err != nil {
			return err
		}
		if i > 0 && slices.Equal(encoded, all[i-1]) {
			encoded = all[i-1]
		}
		all[i] = encoded
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.prepared[e] = all
	return nil
}

// Forget undoes Prepare.
func (s *Shaper) Forget(e Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.prepared, e)
}

// Options say how to encode one result.
type Options struct {
	Version protocol.Version
	// Tool is the tool that was called, if any: its output schema decides
	// whether legacy structured content is wrapped.
	Tool *protocol.Tool
	// Private overrides a public cache scope.
	Private bool
	// Encoded is JSON on one line that an encoder has just written. Structured
	// content that is this very slice is copied, and not parsed again.
	Encoded json.RawMessage
}

// AppendResult appends the JSON of r, on one line, to dst.
func (s *Shaper) AppendResult(dst []byte, r protocol.Result, opts Options) ([]byte, error) {
	v, base := opts.Version, protocol.BaseOf(r)
	o := jsonx.Begin(dst)
	if v.Has(protocol.Stateless) {
		o.String("resultType", string(TypeOf(r)))
		if hint := protocol.CacheHintOf(r); hint != nil {
			addCacheHint(&o, hint, opts.Private)
		}
	}
	s.addBody(&o, r, opts)
	if v.Has(protocol.Stateless) || len(base.Meta) > 0 {
		o.Key("_meta")
		meta := jsonx.Begin(o.Buf)
		if v.Has(protocol.Stateless) {
			meta.Encoded(protocol.MetaServerInfo, s.serverInfo)
		}
		meta.Fields(base.Meta, protocol.MetaServerInfo)
		buf, err := meta.End()
		o.Keep("_meta", buf, err)
	}
	return o.End()
}

// TypeOf returns the type that a result has on the wire.
func TypeOf(r protocol.Result) protocol.ResultType {
	if _, ok := r.(*protocol.InputRequiredResult); ok {
		return protocol.ResultInputRequired
	}
	return cmp.Or(protocol.BaseOf(r).ResultType, protocol.ResultComplete)
}

// addBody adds the members that are the result's own.
func (s *Shaper) addBody(o *jsonx.Object, r protocol.Result, opts Options) {
	v, extra := opts.Version, protocol.BaseOf(r).Extra
	switch r := r.(type) {
	case *protocol.CallToolResult:
		addToolResult(o, r, opts)
		if r.IsError && extra["isError"] != nil { // Decoding keeps a written false there.
			extra = maps.Clone(extra)
			delete(extra, "isError")
		}
	case *protocol.ReadResourceResult:
		addArray(o, "contents", r.Contents, (*protocol.ResourceContents).Append)
	case *protocol.GetPromptResult:
		o.Optional("description", r.Description)
		addArray(o, "messages", r.Messages, func(m *protocol.PromptMessage, dst []byte) ([]byte, error) {
			role := cmp.Or(m.Role, protocol.RoleUser)
			encoded, err := jsonx.Marshal(protocol.PromptMessage{Role: role, Content: *fitContent(&m.Content, v), Extra: m.Extra})
			return append(dst, encoded...), cmp.Or(checkRole(role), err)
		})
	case *protocol.ListToolsResult:
		addList(s, o, v, "tools", r.Tools, r.NextCursor)
	case *protocol.ListResourcesResult:
		addList(s, o, v, "resources", r.Resources, r.NextCursor)
	case *protocol.ListTemplatesResult:
		addList(s, o, v, "resourceTemplates", r.ResourceTemplates, r.NextCursor)
	case *protocol.ListPromptsResult:
		addList(s, o, v, "prompts", r.Prompts, r.NextCursor)
	default:
		addEncoded(o, r, opts.Private)
		return
	}
	o.Fields(extra, "resultType", "_meta", "ttlMs", "cacheScope")
}

// addEncoded adds the members of any result, but for those that the Shaper sets.
func addEncoded(o *jsonx.Object, r protocol.Result, private bool) {
	encoded, err := jsonx.Marshal(r)
	o.Keep("result", o.Buf, err)
	cacheable := protocol.CacheHintOf(r) != nil
	for name, value := range jsonx.Members(encoded) {
		switch string(name) {
		case "resultType", "_meta":
		case "ttlMs", "cacheScope":
			if private && string(name) == "cacheScope" {
				value = jsonx.AppendString(nil, protocol.CachePrivate)
			}
			if !cacheable {
				o.Member(name, value)
			}
		default:
			o.Member(name, value)
		}
	}
}

func addList[E Entry](s *Shaper, o *jsonx.Object, v protocol.Version, name string, entries []E, cursor string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	row := slices.Index(s.versions, v)
	addArray(o, name, entries, func(e *E, dst []byte) ([]byte, error) {
		if all := s.prepared[*e]; all != nil && row >= 0 {
			return append(dst, all[row]...), nil
		}
		encoded, err := encodeEntry(*e, v)
		return append(dst, encoded...), err
	})
	o.Optional("nextCursor", cursor)
}

func addArray[T any](o *jsonx.Object, name string, items []T, appendItem func(*T, []byte) ([]byte, error)) {
	o.Key(name)
	o.Buf = append(o.Buf, '[')
	for i := range items {
		if i > 0 {
			o.Buf = append(o.Buf, ',')
		}
		buf, err := appendItem(&items[i], o.Buf)
		o.Keep(name, buf, err)
	}
	o.Buf = append(o.Buf, ']')
}
