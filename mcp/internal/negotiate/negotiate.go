// Package negotiate chooses the revision of each message.
package negotiate

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/internal/httpx/mirror"
	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

// Served is the set of revisions that a server offers. It alone decides the
// answers to initialize, server/discover and the version header.
type Served struct {
	versions    []protocol.Version
	newestKnown protocol.Version // Errors are reported in it, when a message has no usable revision.
}

// NewServed returns the set of the given revisions, or of all if there are none.
func NewServed(versions ...protocol.Version) (Served, error) {
	for _, v := range versions {
		if !slices.Contains(protocol.Versions(), v) {
			return Served{}, fmt.Errorf("unknown protocol version %q; the known ones are %v", v, protocol.Versions())
		}
	}
	return Served{slices.DeleteFunc(protocol.Versions(), func(v protocol.Version) bool {
		return len(versions) > 0 && !slices.Contains(versions, v)
	}), protocol.Versions()[0]}, nil
}

// Versions returns the set, newest first.
func (s Served) Versions() []protocol.Version { return slices.Clone(s.versions) }

// Newest returns the newest served revision that has the features, or "".
func (s Served) Newest(features protocol.Feature) protocol.Version {
	for _, v := range s.versions {
		if v.Has(features) {
			return v
		}
	}
	return ""
}

func (s Served) has(v protocol.Version) bool { return slices.Contains(s.versions, v) }

// Initialize answers the revision that an initialize request asks for: the same
// if it is a served legacy one, else the newest of those.
func (s Served) Initialize(requested protocol.Version) (protocol.Version, *jsonrpc.Error) {
	if requested.Has(protocol.Handshake) && s.has(requested) {
		return requested, nil
	}
	if v := s.Newest(protocol.Handshake); v != "" {
		return v, nil
	}
	return "", s.unsupported(requested, "")
}

// Claims are what one message says of its revision.
type Claims struct {
	Method string
	// Header is the version header, or "". NeedsHeader is set if the transport
	// has headers and the message is a request.
	Header      protocol.Version
	NeedsHeader bool
	// Meta is the version in _meta; HasMeta is set if the key is there at all.
	Meta    protocol.Version
	HasMeta bool
	// Session is the revision that the client's handshake settled on, or "".
	Session protocol.Version
}

// Choose picks the revision of a message. With an error, it returns the revision
// in which to report it.
func (s Served) Choose(c Claims) (protocol.Version, *jsonrpc.Error) {
	newest := s.newestKnown
	switch {
	case c.Header != "" && !s.has(c.Header):
		if c.Header.Has(protocol.Handshake) {
			return c.Header, s.unsupported(c.Header, "")
		}
		return newest, s.unsupported(c.Header, "")
	case c.HasMeta:
		if err := s.checkMeta(c); err != nil {
			return newest, err
		}
		return c.Meta, nil
	case c.Header.Has(protocol.Stateless):
		return c.Header, nil
	case c.Session != "" && !s.has(c.Session):
		return c.Session, s.unsupported(c.Session, "")
	case c.Method == protocol.MethodDiscover && c.Header == "" && s.Newest(protocol.Stateless) != "":
		return s.Newest(protocol.Stateless), nil // To be told which _meta it lacks.
	case c.Session != "" || c.Header != "":
		return cmp.Or(c.Session, c.Header), nil
	case s.has(protocol.V20250326):
		return protocol.V20250326, nil
	case c.Method == protocol.MethodInitialize || c.Method == protocol.MethodPing && s.Newest(protocol.Handshake) != "":
		return cmp.Or(s.Newest(protocol.Handshake), protocol.V20250326), nil
	case c.NeedsHeader:
		return newest, jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s is missing; this server speaks %v", protocol.HeaderVersion, s.versions)
	case s.Newest(protocol.Handshake) == "":
		return s.Newest(protocol.Stateless), nil
	}
	return newest, s.unsupported("", "the request names no version: send initialize first; ")
}

func (s Served) checkMeta(c Claims) *jsonrpc.Error {
	switch {
	case c.Meta == "":
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta[%q] must be a version string", protocol.MetaProtocolVersion)
	case c.Header == "" && c.NeedsHeader:
		return mirror.Missing(protocol.HeaderVersion)
	case c.Header != "" && c.Header != c.Meta:
		return mirror.Mismatch(protocol.HeaderVersion, string(c.Header), string(c.Meta))
	case !s.has(c.Meta):
		return s.unsupported(c.Meta, "")
	case !c.Meta.Has(protocol.Stateless):
		return s.unsupported(c.Meta, "that version starts with initialize and is never named in _meta; ")
	}
	return nil
}

// unsupported echoes at most 64 characters of the version, and none of one that
// is not UTF-8.
func (s Served) unsupported(requested protocol.Version, hint string) *jsonrpc.Error {
	if !utf8.ValidString(string(requested)) {
		requested = ""
	}
	requested = protocol.Version(fmt.Sprintf("%.64s", requested))
	err := jsonrpc.Errorf(protocol.CodeUnsupportedVersion, "unsupported protocol version %q: %sthis server speaks %v", requested, hint, s.versions)
	err.Data, _ = jsonx.Marshal(protocol.UnsupportedVersionData{Supported: s.versions, Requested: requested}) // Strings always encode.
	return err
}
