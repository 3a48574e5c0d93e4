package clientcmd

import (
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tenon/tenon/cmd/tenon/internal/command"
)

// parseArguments makes a tool's arguments from the words of the command.
func parseArguments(words []string, fields []field, stdin io.Reader) (json.RawMessage, error) {
	if len(words) == 1 && (words[0] == "-" || strings.HasPrefix(strings.TrimSpace(words[0]), "{")) {
		data := []byte(words[0])
		if words[0] == "-" {
			var err error
			if data, err = io.ReadAll(transform.NewReader(stdin, unicode.BOMOverride(transform.Nop))); err != nil {
				return nil, err
			}
		}
		if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
			return nil, command.Usagef("the arguments are not JSON: %w", err)
		} else if data = bytes.TrimSpace(data); data[0] != '{' {
			return nil, command.Usagef("the arguments must be one JSON object")
		}
		return data, nil
	}
	arguments := map[string]json.RawMessage{}
	for _, word := range words {
		name, text, ok := strings.Cut(word, "=")
		name, raw := strings.CutSuffix(name, ":")
		value, err := json.RawMessage(text), error(nil)
		switch i := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); {
		case !ok || name == "":
			return nil, command.Usagef("write the argument %q as name=value", word)
		case arguments[name] != nil:
			return nil, command.Usagef("the argument %q is given twice; write a list as JSON", name)
		case raw && !json.Valid(value):
			return nil, command.Usagef("the value of %q is not JSON", name)
		case raw:
		case i < 0:
			value = quote(text)
		default:
			value, err = fields[i].parse(text)
		}
		if err != nil {
			return nil, command.Usagef("%s: %w", name, err)
		}
		arguments[name] = value
	}
	return json.Marshal(arguments)
}
