package shape

import (
	"strconv"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

func addCacheHint(o *jsonx.Object, hint *protocol.CacheHint, private bool) {
	var ttl int64
	if hint.TTLMs != nil {
		ttl = max(0, *hint.TTLMs)
	}
	o.Key("ttlMs")
	o.Buf = strconv.AppendInt(o.Buf, ttl, 10)
	scope := protocol.CachePrivate
	if hint.CacheScope == protocol.CachePublic && !private {
		scope = protocol.CachePublic
	}
	o.String("cacheScope", string(scope))
}

// IsPublic reports whether a result asks to be shared between callers.
func IsPublic(r protocol.Result) bool {
	if hint := protocol.CacheHintOf(r); hint != nil {
		return hint.CacheScope == protocol.CachePublic
	}
	scope, _ := jsonx.String(protocol.BaseOf(r).Extra["cacheScope"])
	return scope == string(protocol.CachePublic)
}

// HasNextPage reports whether a result has a nextCursor.
func HasNextPage(r protocol.Result) bool {
	switch r := r.(type) {
	case *protocol.ListToolsResult:
		return r.NextCursor != ""
	case *protocol.ListResourcesResult:
		return r.NextCursor != ""
	case *protocol.ListTemplatesResult:
		return r.NextCursor != ""
	case *protocol.ListPromptsResult:
		return r.NextCursor != ""
	case *protocol.ReadResourceResult:
		return false
	}
	encoded, _ := jsonx.Marshal(r) // AppendResult reports the error.
	cursor, _ := jsonx.String(jsonx.Member(encoded, "nextCursor"))
	return cursor != ""
}
