package loose

import (
	"cmp"
	"slices"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/protocol"
)

// salvage reads the parts of a result one by one, so that a malformed part costs no other. It
// reports false if into is no result that has parts.
func salvage(data []byte, into any) bool {
	if data = jsonx.AsObject(data); !jsonx.IsObject(data) || isDense(data) {
		return false
	}
	switch r := into.(type) {
	case *protocol.CallToolResult:
		*r = readable[protocol.CallToolResult](without(data, "content"))
		r.Content = blocks(jsonx.Member(data, "content"))
		r.IsError = isSet(jsonx.Member(data, "isError"))
	case *protocol.GetPromptResult:
		*r = readable[protocol.GetPromptResult](without(data, "messages"))
		for _, m := range parts(jsonx.Member(data, "messages"), 0) {
			r.Messages = append(r.Messages, messages(m)...)
		}
	case *protocol.ReadResourceResult:
		*r = readable[protocol.ReadResourceResult](without(data, "contents"))
		for _, part := range parts(jsonx.Member(data, "contents"), 0) {
			r.Contents = append(r.Contents, contents(part))
		}
	case *protocol.CompleteResult:
		completion := jsonx.Member(data, "completion")
		if !jsonx.IsObject(completion) {
			return false
		}
		*r = readable[protocol.CompleteResult](without(data, "completion"))
		r.Completion = readable[protocol.Completion](without(completion, "values"))
		for _, value := range parts(jsonx.Member(completion, "values"), 0) {
			r.Completion.Values = append(r.Completion.Values, textOf(value))
		}
	default:
		return false
	}
	return true
}

// isWhole reports false for a result that has decoded, but has a hollow block or a message with none.
func isWhole(result any) bool {
	switch r := result.(type) {
	case *protocol.CallToolResult:
		return r == nil || !slices.ContainsFunc(r.Content, isHollow)
	case *protocol.GetPromptResult:
		return r == nil || !slices.ContainsFunc(r.Messages, func(m protocol.PromptMessage) bool { return m.Content.Type == "" || isHollow(m.Content) })
	}
	return true
}

// isDense reports whether a result has a list of so many tiny parts that a block for each
// would take far more memory than a valid result of its size.
func isDense(result []byte) bool {
	const many, leastBlock = 1 << 12, len(`{"type":"a"},`)
	for _, key := range []string{"content", "contents", "messages"} {
		list, count := jsonx.Member(result, key), 0
		for _, part := range parts(list, 0) {
			if count++; key == "messages" {
				count += len(parts(jsonx.Member(part, "content"), 0))
			}
		}
		if count > max(many, len(list)/leastBlock) {
			return true
		}
	}
	return false
}

// parts returns the elements of a list and of the lists in it, less nulls. Any other value is
// a list of one.
func parts(list []byte, depth int) (all [][]byte) {
	if jsonx.IsAbsent(list) {
		return nil
	}
	if list[0] != '[' || depth == maxDepth {
		return [][]byte{list}
	}
	for _, element := range jsonx.Elements(list) {
		all = append(all, parts(element, depth+1)...)
	}
	return all
}

// readable decodes those members of an object that fit a T.
func readable[T any](object []byte) (value T) {
	if jsonx.Unmarshal(object, &value) == nil {
		return value
	}
	fitting := jsonx.Rewrite(object, func(name string, member []byte) []byte {
		alone := jsonx.Begin(nil)
		alone.Member([]byte(name), member)
		if probe, _ := alone.End(); jsonx.Unmarshal(probe, new(T)) != nil {
			return nil
		}
		return member
	})
	var rest T
	_ = jsonx.Unmarshal(fitting, &rest) // What is no object leaves it zero.
	return rest
}

func without(object []byte, keys ...string) []byte {
	return jsonx.Rewrite(object, func(name string, value []byte) []byte {
		if slices.Contains(keys, name) {
			return nil
		}
		return value
	})
}

// isSet reads a flag of any type. In doubt it is set, so that no failure passes for a success.
func isSet(flag []byte) bool {
	return !slices.Contains([]string{"", "null", "false", "False", "0", "[]", "{}"}, textOf(flag))
}

// messages reads one message of a prompt. Several blocks become several messages of its role.
func messages(message []byte) (all []protocol.PromptMessage) {
	m := readable[protocol.PromptMessage](without(message, "content"))
	m.Role = cmp.Or(m.Role, protocol.RoleUser)
	content := jsonx.Member(message, "content")
	if content == nil { // The message is written as its block.
		if content, m.Extra = without(message, "role"), nil; string(content) == "{}" {
			return nil
		}
	}
	for _, m.Content = range blocks(content) {
		all = append(all, m)
	}
	return all
}
