// Package blocktext writes a block of content that a peer cannot take as JSON that a model may read.
package blocktext

import (
	"fmt"

	"github.com/tenon/tenon/internal/jsonx"
)

// maxBinary is the longest string of binary data that is put in a text.
const maxBinary = 1 << 10

// Shown returns a block or a resource's contents without its _meta and its long binary data.
func Shown(part []byte) []byte {
	return jsonx.Rewrite(own(part), func(name string, value []byte) []byte {
		if name == "resource" || name == "source" {
			return own(value)
		}
		return value
	})
}

// own is Shown for an object's own members.
func own(object []byte) []byte {
	isBinary := jsonx.Member(object, "mimeType") != nil || jsonx.Member(object, "media_type") != nil
	return jsonx.Rewrite(object, func(name string, value []byte) []byte {
		switch {
		case name == "_meta":
			return nil
		case (name == "blob" || name == "data" && isBinary) && value[0] == '"' && len(value) > maxBinary:
			return fmt.Appendf(nil, `"(%d bytes left out)"`, len(value)-len(`""`))
		}
		return value
	})
}
