package config

import "github.com/tailscale/hujson"

// Decode stores v in what into points to, as JSON decoding does, after filling in the
// placeholders of its strings. Keys match fields as in [Value.Get], and a key with no
// field is an error. A [time.Duration] is written as "30s". If v does not exist, Decode
// changes nothing.
func (v Value) Decode(into any) error {
	if !v.Exists() {
		return nil
	}
	r, expanded := newExpander(v.workspace), v.node.Clone()
	v.node = &expanded
	var expand func(v Value)
	expand = func(v Value) {
		if v.kind() == '"' {
			v.node.Value = hujson.String(r.expand(v))
		}
		for _, child := range v.children() {
			expand(child)
		}
	}
	if expand(v); r.err() != nil {
		return r.err()
	}
	return v.decode(into)
}
