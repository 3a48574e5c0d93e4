package protocol

// A Result is the result of a request: a pointer to a struct that embeds
// [ResultBase].
type Result interface{ base() *ResultBase }

// A ResultType tells the kinds of modern result apart.
type ResultType string

// The result types. A result with none is complete.
const (
	ResultComplete      ResultType = "complete"
	ResultInputRequired ResultType = "input_required"
	ResultTask          ResultType = "task"
)

// ResultBase holds what every result may carry. A server sets ResultType itself.
type ResultBase struct {
	ResultType ResultType `json:"resultType,omitzero"`
	Meta       Fields     `json:"_meta,omitzero"`
	Extra      Fields     `json:",embed"` //nolint:staticcheck // JSON v2 has this option.
}

func (b *ResultBase) base() *ResultBase { return b }

// BaseOf returns the [ResultBase] that a result embeds, for code that handles any result.
func BaseOf(r Result) *ResultBase { return r.base() }

// An OpenResult has no fields of its own: it is the empty result, or any result
// with its fields in Extra.
type OpenResult struct{ ResultBase }

// A CacheScope says who may share a cached result.
type CacheScope string

// The cache scopes.
const (
	CachePrivate CacheScope = "private"
	CachePublic  CacheScope = "public"
)

// CacheHint tells a modern client how long a result stays fresh. The zero value
// goes out as 0 ms and private.
type CacheHint struct {
	TTLMs      *int64     `json:"ttlMs,omitzero"`
	CacheScope CacheScope `json:"cacheScope,omitzero"`
}

func (h *CacheHint) hint() *CacheHint { return h }

// CacheHintOf returns the [CacheHint] that a result embeds, or nil if it has none.
func CacheHintOf(r Result) *CacheHint {
	if cacheable, ok := r.(interface{ hint() *CacheHint }); ok {
		return cacheable.hint()
	}
	return nil
}

// RequestParams are the params of a request that has only _meta.
type RequestParams struct {
	Meta Fields `json:"_meta,omitzero"`
}

// ListParams are the params of the four list requests.
type ListParams struct {
	Meta   Fields `json:"_meta,omitzero"`
	Cursor string `json:"cursor,omitzero"`
}
