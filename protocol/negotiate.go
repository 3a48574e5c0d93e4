package protocol

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/tenon/tenon/jsonrpc"
)

// Served is the set of revisions that a server offers. It alone decides the
// answers to initialize, server/discover and the version header.
type Served struct{ versions []Version }

// NewServed returns the set of the given revisions, or of all if there are none.
func NewServed(versions ...Version) (Served, error) {
	for _, v := range versions {
		if v.row() < 0 {
			return Served{}, fmt.Errorf("unknown protocol version %q; the known ones are %v", v, Versions())
		}
	}
	return Served{slices.DeleteFunc(Versions(), func(v Version) bool {
		return len(versions) > 0 && !slices.Contains(versions, v)
	})}, nil
}

// Versions returns the set, newest first.
func (s Served) Versions() []Version { return slices.Clone(s.versions) }

// Newest returns the newest served revision that has the features, or "".
func (s Served) Newest(features Feature) Version {
	for _, v := range s.versions {
		if v.Has(features) {
			return v
		}
	}
	return ""
}

func (s Served) has(v Version) bool { return slices.Contains(s.versions, v) }

// Initialize answers the revision that an initialize request asks for: the same
// if it is a served legacy one, else the newest of those.
func (s Served) Initialize(requested Version) (Version, *jsonrpc.Error) {
	if requested.Has(Handshake) && s.has(requested) {
		return requested, nil
	}
	if v := s.Newest(Handshake); v != "" {
		return v, nil
	}
	return "", s.unsupported(requested, "")
}

// VersionClaims is what one message says of its revision.
type VersionClaims struct {
	Method string
	// Header is the version header, or "". NeedsHeader is set if the transport
	// has headers and the message is a request.
	Header      Version
	NeedsHeader bool
	// Meta is the version in _meta; HasMeta is set if the key is there at all.
	Meta    Version
	HasMeta bool
	// Session is the revision that the client's handshake settled on, or "".
	Session Version
}

// Choose picks the revision of a message. With an error, it returns the revision
// in which to report it.
func (s Served) Choose(c VersionClaims) (Version, *jsonrpc.Error) {
	newest := revisions[0].version
	switch {
	case c.Header != "" && !s.has(c.Header):
		if c.Header.Has(Handshake) {
			return c.Header, s.unsupported(c.Header, "")
		}
		return newest, s.unsupported(c.Header, "")
	case c.HasMeta:
		if err := s.checkMeta(c); err != nil {
			return newest, err
		}
		return c.Meta, nil
	case c.Header.Has(Stateless):
		return c.Header, nil
	case c.Session != "" && !s.has(c.Session):
		return c.Session, s.unsupported(c.Session, "")
	case c.Method == MethodDiscover && c.Header == "" && s.Newest(Stateless) != "":
		return s.Newest(Stateless), nil // To be told which _meta it lacks.
	case c.Session != "" || c.Header != "":
		return cmp.Or(c.Session, c.Header), nil
	case s.has(V20250326):
		return V20250326, nil
	case c.Method == MethodInitialize || c.Method == MethodPing && s.Newest(Handshake) != "":
		return cmp.Or(s.Newest(Handshake), V20250326), nil
	case c.NeedsHeader:
		return newest, jsonrpc.Errorf(CodeHeaderMismatch, "header %s is missing; this server speaks %v", HeaderVersion, s.versions)
	case s.Newest(Handshake) == "":
		return s.Newest(Stateless), nil
	}
	return newest, s.unsupported("", "the request names no version: send initialize first; ")
}

func (s Served) checkMeta(c VersionClaims) *jsonrpc.Error {
	switch {
	case c.Meta == "":
		return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "_meta[%q] must be a version string", MetaProtocolVersion)
	case c.Header == "" && c.NeedsHeader:
		return missingHeader(HeaderVersion)
	case c.Header != "" && c.Header != c.Meta:
		return mismatch(HeaderVersion, string(c.Header), string(c.Meta))
	case !s.has(c.Meta):
		return s.unsupported(c.Meta, "")
	case !c.Meta.Has(Stateless):
		return s.unsupported(c.Meta, "that version starts with initialize and is never named in _meta; ")
	}
	return nil
}

// unsupported echoes at most 64 characters of the version, and none of one that
// is not UTF-8.
func (s Served) unsupported(requested Version, hint string) *jsonrpc.Error {
	if !utf8.ValidString(string(requested)) {
		requested = ""
	}
	requested = Version(fmt.Sprintf("%.64s", requested))
	err := jsonrpc.Errorf(CodeUnsupportedVersion, "unsupported protocol version %q: %sthis server speaks %v", requested, hint, s.versions)
	return withData(err, UnsupportedVersionData{Supported: s.versions, Requested: requested})
}
