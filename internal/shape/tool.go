package shape

import (
	"encoding/json"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema/nesting"
	"github.com/tenon/tenon/protocol"
)

// wrapperKey holds structured output that is not an object, for the revisions
// that allow only objects.
const wrapperKey = "result"

func addToolResult(o *jsonx.Object, r *protocol.CallToolResult, opts Options) {
	v, content, structured := opts.Version, r.Content, r.StructuredContent
	if len(content) == 0 && len(structured) > 0 && !v.Has(protocol.StructuredOutput) {
		content = []protocol.Content{protocol.Text(string(structured))}
	}
	addArray(o, "content", content, func(c *protocol.Content, dst []byte) ([]byte, error) { return fitContent(c, v).Append(dst) })
	if len(structured) > 0 && !v.Has(protocol.AnySchema) && (wrapsOutput(opts.Tool) || !jsonx.IsObject(structured)) {
		o.Key("structuredContent")
		wrapper := jsonx.Begin(o.Buf)
		addStructured(&wrapper, wrapperKey, structured, opts)
		buf, err := wrapper.End()
		o.Keep("structuredContent", buf, err)
	} else {
		addStructured(o, "structuredContent", structured, opts)
	}
	if r.IsError {
		o.Encoded("isError", []byte("true"))
	}
}

func addStructured(o *jsonx.Object, name string, structured []byte, opts Options) {
	if len(structured) > 0 && len(structured) == len(opts.Encoded) && &structured[0] == &opts.Encoded[0] {
		o.Encoded(name, structured)
	} else {
		o.Raw(name, structured)
	}
}

func wrapsOutput(t *protocol.Tool) bool {
	return t != nil && len(t.OutputSchema) > 0 && string(jsonx.Member(t.OutputSchema, "type")) != `"object"`
}

// ObjectOutputSchema returns the output schema as legacy revisions list it. One that is
// not of an object is wrapped, as the schema of {"result": value}.
func ObjectOutputSchema(t *protocol.Tool) json.RawMessage {
	if wrapsOutput(t) {
		return wrapSchema(t.OutputSchema)
	}
	return t.OutputSchema
}

func encodeTool(t *protocol.Tool, v protocol.Version) ([]byte, error) {
	shaped := *t
	if !v.Has(protocol.AnySchema) {
		shaped.InputSchema = spellOutBooleans(shaped.InputSchema)
		shaped.OutputSchema = spellOutBooleans(ObjectOutputSchema(t))
	}
	return jsonx.Marshal(shaped)
}

// spellOutBooleans writes the schemas true and false as objects where legacy
// revisions demand one: directly under the root's "properties".
func spellOutBooleans(schema []byte) []byte {
	return jsonx.Rewrite(schema, func(keyword string, value []byte) []byte {
		if keyword != "properties" {
			return value
		}
		return jsonx.Rewrite(value, func(_ string, property []byte) []byte {
			switch string(property) {
			case "true":
				return []byte(`{}`)
			case "false":
				return []byte(`{"not":{}}`)
			}
			return property
		})
	})
}

// wrapSchema returns the schema of an object that holds a value of the given one.
func wrapSchema(schema []byte) []byte {
	o := jsonx.Begin(nil)
	inner := jsonx.Rewrite(moveRefs(schema, 0), func(keyword string, value []byte) []byte {
		if keyword == "$schema" {
			o.Encoded(keyword, value)
			return nil
		}
		return value
	})
	o.String("type", "object")
	o.Encoded("properties", []byte(`{"`+wrapperKey+`":`+string(inner)+`}`))
	o.Encoded("required", []byte(`["`+wrapperKey+`"]`))
	wrapped, _ := o.End() // Encoded cannot fail.
	return wrapped
}

// moveRefs points the local references of a schema at its place in the wrapper.
// Those under an $id are relative to it, and stay.
func moveRefs(schema []byte, depth int) []byte {
	if _, hasID := jsonx.String(jsonx.Member(schema, "$id")); hasID || depth > nesting.MaxDepth {
		return schema
	}
	if items := jsonx.Elements(schema); items != nil {
		for i, item := range items {
			items[i] = moveRefs(item, depth+1)
		}
		return jsonx.Array(items)
	}
	return jsonx.Rewrite(schema, func(keyword string, value []byte) []byte {
		ref, _ := jsonx.String(value)
		switch {
		case keyword == "$ref" && (ref == "#" || strings.HasPrefix(ref, "#/")):
			return jsonx.AppendString(nil, "#/properties/"+wrapperKey+ref[1:])
		case nesting.HoldsData(keyword):
			return value
		case nesting.HoldsNamedSchemas(keyword):
			return jsonx.Rewrite(value, func(_ string, sub []byte) []byte { return moveRefs(sub, depth+1) })
		}
		return moveRefs(value, depth+1)
	})
}
