package schema

import "github.com/tenon/tenon/internal/jsonx"

// applicators lists the keywords that hold subschemas.
var applicators = map[string]struct {
	named   bool // The value is an object of subschemas.
	listed  bool // The value is an array of them. That of items may also be one.
	inPlace bool // They judge the same value as their parent.
}{
	"properties": {named: true}, "patternProperties": {named: true},
	"$defs": {named: true}, "definitions": {named: true},
	"dependentSchemas": {named: true, inPlace: true}, "dependencies": {named: true, inPlace: true},
	"allOf": {listed: true, inPlace: true}, "anyOf": {listed: true, inPlace: true}, "oneOf": {listed: true, inPlace: true},
	"not": {inPlace: true}, "if": {inPlace: true}, "then": {inPlace: true}, "else": {inPlace: true},
	"items": {listed: true}, "prefixItems": {listed: true}, "additionalItems": {}, "unevaluatedItems": {}, "contains": {},
	"additionalProperties": {}, "unevaluatedProperties": {}, "propertyNames": {}, "contentSchema": {},
}

// rewrite passes each keyword of a schema and its subschemas through f, which
// returns nil to remove it. The schema true becomes {}, which more clients read.
func rewrite(raw []byte, f func(keyword) []byte) []byte {
	if string(raw) != "true" && !jsonx.IsObject(raw) {
		return raw
	}
	o := jsonx.Begin(nil)
	for name, value := range jsonx.Members(raw) {
		switch holds, ok := applicators[string(name)]; {
		case !ok, string(name) == "additionalProperties" && !jsonx.IsObject(value):
		case holds.named && jsonx.IsObject(value):
			named := jsonx.Begin(nil)
			for key, sub := range jsonx.Members(value) {
				named.Member(key, rewrite(sub, f))
			}
			value, _ = named.End()
		case value[0] == '[':
			subs := jsonx.Elements(value)
			for i, sub := range subs {
				subs[i] = rewrite(sub, f)
			}
			value = jsonx.Array(subs)
		default:
			value = rewrite(value, f)
		}
		if value := f(keyword{string(name), value}); value != nil {
			o.Member(name, value)
		}
	}
	raw, _ = o.End()
	return raw
}
