package loose

import "github.com/tenon/tenon/internal/jsonx"

// WithLastKeys returns a message whose blocks keep the last value of each duplicate key, as
// JavaScript and Python read them. Duplicates elsewhere stay, and are refused.
func WithLastKeys(message []byte) []byte {
	return jsonx.Rewrite(message, func(name string, value []byte) []byte {
		if name != "result" {
			return value
		}
		return jsonx.Rewrite(value, func(name string, value []byte) []byte {
			if name == "result" { // A task's.
				return jsonx.Rewrite(value, lastKeysOfParts)
			}
			return lastKeysOfParts(name, value)
		})
	})
}

func lastKeysOfParts(name string, value []byte) []byte {
	if name == "content" || name == "contents" || name == "messages" {
		return lastKeys(value, 0)
	}
	return value
}

func lastKeys(value []byte, depth int) []byte {
	if depth > maxDepth {
		return value
	}
	if elements := jsonx.Elements(value); elements != nil {
		for i, element := range elements {
			elements[i] = lastKeys(element, depth+1)
		}
		return jsonx.Array(elements)
	}
	left := map[string]int{}
	for name := range jsonx.Members(value) {
		left[string(name)]++
	}
	return jsonx.Rewrite(value, func(name string, member []byte) []byte {
		if left[name]--; left[name] > 0 {
			return nil
		}
		return lastKeys(member, depth+1)
	})
}
