package mirror

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon/tenon/internal/jsonx"
	"github.com/tenon/tenon/internal/schema/nesting"
	"github.com/tenon/tenon/jsonrpc"
	"github.com/tenon/tenon/protocol"
)

const headerKeyword = "x-mcp-header"

var headerToken = regexp.MustCompile("^[!#$%&'*+.^_`|~0-9A-Za-z-]+$")

// Bindings say which arguments of a tool are mirrored in Mcp-Param
// headers. The zero value has none.
type Bindings struct{ list []binding }

type binding struct {
	header string
	path   []string
}

// Bind reads the x-mcp-header keywords of an input schema. It fails if
// one breaks the specification's rules, which makes the tool invalid.
func Bind(inputSchema json.RawMessage) (Bindings, error) {
	var b Bindings
	err := b.walk(inputSchema, nil, true, 0)
	return b, err
}

// walk visits a schema, or an array of them. reachable holds while the path from
// the root is made of "properties" alone.
func (b *Bindings) walk(schema []byte, path []string, reachable bool, depth int) error {
	if !bytes.Contains(schema, []byte(headerKeyword)) {
		return nil
	}
	if depth > nesting.MaxDepth {
		return fmt.Errorf("%s is nested more than %d levels deep", headerKeyword, nesting.MaxDepth)
	}
	for _, item := range jsonx.Elements(schema) {
		if err := b.walk(item, path, false, depth+1); err != nil {
			return err
		}
	}
	for rawKeyword, value := range jsonx.Members(schema) {
		var err error
		switch keyword := string(rawKeyword); {
		case keyword == headerKeyword:
			err = b.add(schema, value, path, reachable)
		case nesting.HoldsData(keyword):
		case nesting.HoldsNamedSchemas(keyword):
			for name, sub := range jsonx.Members(value) {
				subPath := append(slices.Clip(path), string(name))
				if err = b.walk(sub, subPath, reachable && keyword == "properties", depth+1); err != nil {
					break
				}
			}
		default:
			err = b.walk(value, path, false, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *Bindings) add(schema, value []byte, path []string, reachable bool) error {
	name, _ := jsonx.String(value)
	header := http.CanonicalHeaderKey(protocol.HeaderParamPrefix + name)
	var fault string
	switch {
	case !reachable || len(path) == 0:
		fault = `must be on a property reached through "properties" alone`
	case !headerToken.MatchString(name):
		fault = "is not a valid header name"
	case !isPrimitive(jsonx.Member(schema, "type")):
		fault = "must be on a string, an integer or a boolean"
	case slices.ContainsFunc(b.list, func(other binding) bool { return other.header == header }):
		fault = "is used twice, ignoring case"
	default:
		b.list = append(b.list, binding{header, path})
		return nil
	}
	return fmt.Errorf("%s %.64q at %q %s", headerKeyword, name, strings.Join(path, "."), fault)
}

// isPrimitive allows null beside the type, since null is simply not mirrored.
func isPrimitive(rawType []byte) bool {
	name, _ := jsonx.String(rawType)
	types := []string{name}
	if name == "" && jsonx.Unmarshal(rawType, &types) != nil {
		return false
	}
	types = slices.DeleteFunc(types, func(t string) bool { return t == "null" })
	return len(types) == 1 && slices.Contains([]string{"string", "integer", "boolean"}, types[0])
}

// text returns the bound argument as header text.
func (b binding) text(args []byte) (text string, isNumber, present bool) {
	for _, key := range b.path {
		args = jsonx.Member(args, key)
	}
	if s, ok := jsonx.String(args); ok {
		return s, false, true
	}
	if jsonx.IsAbsent(args) || args[0] == '{' || args[0] == '[' {
		return "", false, false
	}
	return integerText(string(args)), true, true
}

// Set adds to h the headers that mirror a call's arguments.
func (b Bindings) Set(h http.Header, args json.RawMessage) {
	for _, bound := range b.list {
		if text, _, present := bound.text(args); present {
			h.Set(bound.header, protocol.EncodeHeader(text))
		}
	}
}

// Check compares the headers with a call's arguments. Headers that are there must
// match even when they are not required.
func (b Bindings) Check(h http.Header, args json.RawMessage, required bool) *jsonrpc.Error {
	for _, bound := range b.list {
		want, isNumber, present := bound.text(args)
		if !present && len(h[bound.header]) > 0 {
			return jsonrpc.Errorf(protocol.CodeHeaderMismatch, "header %s is sent, but the argument %q is not", bound.header, strings.Join(bound.path, "."))
		}
		if err := checkMirror(h, bound.header, want, isNumber, required && present); err != nil {
			return err
		}
	}
	return nil
}
