// Package loose decodes the MCP results that servers write a little wrongly, where
// the meaning is certain. A malformed block of content becomes text.
package loose

import (
	"bytes"
	"encoding/base64"
	"reflect"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
)

// Unmarshal decodes a result or a list's entry into the pointer into. If that
// fails, it reads a result part by part, or tries once more with the JSON mended.
// The error is the first one.
func Unmarshal(data []byte, into any, unmarshal func([]byte, any) error) error {
	err := unmarshal(data, into)
	target := reflect.ValueOf(into)
	if err == nil && isWhole(into) || target.Kind() != reflect.Pointer || target.IsNil() {
		return err
	}
	if salvage(data, into) {
		return nil
	}
	mended := mend(jsonx.AsObject(data), 0)
	if bytes.Equal(mended, data) {
		return err
	}
	target.Elem().SetZero()
	if unmarshal(mended, into) != nil {
		return err
	}
	return nil
}

// maxDepth is deeper than any structure of the protocol.
const maxDepth = 8

// mend walks the structures of the protocol, and leaves the server's own data alone.
func mend(value []byte, depth int) []byte {
	if depth > maxDepth {
		return value
	}
	if elements := jsonx.Elements(value); elements != nil {
		for i, element := range elements {
			elements[i] = mend(element, depth+1)
		}
		return jsonx.Array(elements)
	}
	return jsonx.Rewrite(value, func(key string, value []byte) []byte {
		switch key {
		case "_meta", "annotations", "inputRequests":
			return jsonx.AsObject(value)
		case "capabilities":
			return jsonx.Rewrite(jsonx.AsObject(value), capability)
		case "version", "nextCursor":
			if value[0] >= '0' && value[0] <= '9' {
				return jsonx.AppendString(nil, value)
			}
		case "data", "blob":
			return standardBase64(value)
		case "serverInfo", "content", "contents", "resource", "messages":
			return mend(value, depth+1)
		}
		return value
	})
}

// capability reads true as present, and anything else that is no object as absent.
func capability(name string, value []byte) []byte {
	switch value = jsonx.AsObject(value); {
	case string(value) == "true":
		return []byte("{}")
	case !jsonx.IsObject(value):
		return nil
	case name == "extensions":
		return jsonx.Rewrite(value, func(_ string, settings []byte) []byte { return capability("", settings) })
	case name == "tools", name == "prompts", name == "resources":
		return jsonx.Rewrite(value, func(_ string, flag []byte) []byte {
			if string(flag) != "true" {
				return nil
			}
			return flag
		})
	}
	return value
}

// standardBase64 rewrites base64 that is unpadded, URL-safe or broken into lines.
func standardBase64(value []byte) []byte {
	text, ok := jsonx.String(value)
	data, err := base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", " ", "").Replace(strings.TrimRight(text, "= \r\n")))
	if !ok || err != nil {
		return value
	}
	return jsonx.AppendString(nil, base64.StdEncoding.EncodeToString(data))
}
