package schema

import (
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
)

// A publisher writes the schemas of inferred nodes.
type publisher struct{ use Use }

// publish writes the schema of an inferred node.
func (pub publisher) publish(n *node, defs []property) []byte {
	o := jsonx.Begin(nil)
	for _, k := range n.keywords {
		if defs == nil || k.name != "$defs" {
			o.Member([]byte(k.name), k.value)
		}
	}
	if !n.written && n.items != nil {
		o.Encoded("items", pub.publishElement(n.items))
	}
	if !n.written && n.kinds == kindObject {
		pub.publishObject(&o, n)
	}
	if defs != nil {
		o.Encoded("$defs", pub.publishAll(defs))
	}
	raw, _ := o.End() // Every part is encoded already.
	return raw
}

func (pub publisher) publishObject(o *jsonx.Object, n *node) {
	o.Encoded("properties", pub.publishAll(n.properties))
	var required [][]byte
	for _, p := range n.properties {
		if p.required {
			required = append(required, jsonx.AppendString(nil, p.name))
		}
	}
	if required != nil {
		o.Encoded("required", jsonx.Array(required))
	}
	if n.others != nil && !n.others.isBlank() {
		o.Encoded("additionalProperties", pub.publishElement(n.others))
	} else if n.closed && pub.use == Input {
		o.Encoded("additionalProperties", []byte("false"))
	}
}

func (pub publisher) publishAll(list []property) []byte {
	o := jsonx.Begin(nil)
	for _, p := range list {
		o.Member([]byte(p.name), pub.publishProperty(p.node))
	}
	raw, _ := o.End()
	return raw
}

// publishProperty keeps what describes a property outside its "this or null".
func (pub publisher) publishProperty(n *node) []byte {
	if !n.orNull {
		return pub.publish(n, nil)
	}
	inner, outer := *n, newNode()
	inner.keywords = nil
	for _, k := range n.keywords {
		if slices.Contains([]string{"title", "description", "default", "deprecated", "readOnly", "writeOnly"}, k.name) {
			outer.record(k.name, k.value)
		} else {
			inner.record(k.name, k.value)
		}
	}
	outer.record("anyOf", jsonx.Member(pub.publishElement(&inner), "anyOf"))
	return outer.source()
}

func (pub publisher) publishElement(n *node) []byte {
	if n.orNull {
		return slices.Concat([]byte(`{"anyOf":[`), pub.publish(n, nil), []byte(`,{"type":"null"}]}`))
	}
	return pub.publish(n, nil)
}
